/* The `huggingface` metadata: {"info": {"features": {"label": {"_type": "ClassLabel", ...}}}}.
 *
 * Every shard of a dataset repeats it, with up to tens of thousands of class names, so shards that
 * are opened one after another share one parsed copy. */
#include "base/json.h"
#include "base/text.h"
#include "base/thread.h"
#include "format/parquet/metadata.h"

#include <stdlib.h>

enum {
    LONGEST_PATH = 4096
};

typedef struct md_pq_features {
    size_t refcount; /* under the lock of `latest` */
    md_cursor json;
    MD_VECTOR(md_field) notes; /* a name, with `is_image` or `classes` */
    md_arena arena;
} md_pq_features;

static md_pq_features *latest;

static bool has_type(md_json feature, const char *name) {
    md_json type;
    return md_json_find(feature, "_type", &type) && md_json_equals(type, name, strlen(name));
}

static md_status note_classes(md_pq_features *features, const char *path, md_json names,
                              md_error *error) {
    md_field note = {.name = path};
    md_json name;
    for (md_json_walk walk = md_json_items(names); md_json_next(&walk, NULL, &name);) {
        if (name.kind != MD_JSON_STRING)
            return MD_OK;
        note.class_count++;
    }
    const char **classes = md_arena_zeroed(&features->arena, note.class_count, sizeof *classes);
    if (!classes)
        return md_fail_memory(error);
    note.classes = classes;
    for (md_json_walk walk = md_json_items(names); md_json_next(&walk, NULL, &name);)
        *classes++ = md_json_text(name, &features->arena, NULL);
    return note.class_count ? md_vector_push(&features->notes, note, error) : MD_OK;
}

/* `members` describes a struct, or the whole row if `parent` is NULL. */
static md_status note_members(md_pq_features *features, const char *parent, md_json members,
                              md_error *error) {
    md_arena *arena = &features->arena;
    md_json key, feature, names;
    for (md_json_walk walk = md_json_items(members); md_json_next(&walk, &key, &feature);) {
        if (key.kind != MD_JSON_STRING || feature.kind != MD_JSON_OBJECT)
            continue;
        const char *name = md_text_or_empty(md_json_text(key, arena, NULL));
        const char *path = parent ? md_text(arena, "%s.%s", parent, name) : name;
        if (has_type(feature, "Image")) {
            md_field note = {.name = md_text(arena, "%s.bytes", path), .is_image = true};
            MD_TRY(md_vector_push(&features->notes, note, error));
        } else if (has_type(feature, "ClassLabel") && md_json_find(feature, "names", &names)) {
            MD_TRY(note_classes(features, path, names, error));
        } else if (strlen(path) < LONGEST_PATH) {
            MD_TRY(note_members(features, path, feature, error));
        }
    }
    return MD_OK;
}

static md_status parse_features(md_pq_features *features, md_cursor json, md_error *error) {
    features->json = md_cursor_over(md_arena_text(&features->arena, json.at, json.left), json.left);
    md_json value;
    if (md_json_parse(json.at, json.left, &value) && md_json_find(value, "info", &value) &&
        md_json_find(value, "features", &value))
        MD_TRY(note_members(features, NULL, value, error));
    return md_texts_status(&features->arena, error);
}

static md_status share_features(md_pq_file *file, md_cursor json, md_error *error) {
    md_lock(&latest);
    if (latest && latest->json.left == json.left &&
        memcmp(latest->json.at, json.at, json.left) == 0) {
        file->features = latest;
        latest->refcount++;
    }
    md_unlock(&latest);
    if (file->features)
        return MD_OK;

    md_pq_features *features = file->features = calloc(1, sizeof *features);
    if (!features)
        return md_fail_memory(error);
    features->refcount = 1;
    MD_TRY(parse_features(features, json, error));
    md_lock(&latest);
    latest = features;
    md_unlock(&latest);
    return MD_OK;
}

md_status md_pq_features_apply(md_pq_file *file, md_cursor json, md_error *error) {
    MD_TRY(share_features(file, json, error));
    for (size_t i = 0; i < file->features->notes.count; i++) {
        const md_field *note = &file->features->notes.items[i];
        md_field *field = md_pq_field_find(file, note->name);
        if (field && field->type == MD_TYPE_BYTES) {
            /* `datasets` turns an image upright when it decodes it. */
            field->exif_rotate = field->is_image = note->is_image;
        } else if (field && md_type_is_integer(field->type) && !field->is_list) {
            field->classes = note->classes;
            field->class_count = note->class_count;
        }
    }
    return MD_OK;
}

void md_pq_features_release(md_pq_features *features) {
    if (!features)
        return;
    md_lock(&latest);
    bool is_last = --features->refcount == 0;
    if (is_last && latest == features)
        latest = NULL;
    md_unlock(&latest);
    if (!is_last)
        return;
    free(features->notes.items);
    md_arena_free(&features->arena);
    free(features);
}
