/* The `huggingface` metadata: {"info": {"features": {"label": {"_type": "ClassLabel", ...}}}}.
 *
 * Every shard of a dataset repeats it, with up to tens of thousands of class names, so shards that
 * are opened one after another share one parsed copy. */
#include "format/columnar/huggingface.h"

#include "base/text.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>

struct md_features {
    size_t refcount; /* under the lock of `latest` */
    md_cursor json;
    MD_VECTOR(md_field) notes; /* a name, with `is_image`, `classes` or `shape` */
    md_arena arena;
};

static md_features *latest;

static bool has_type(md_json feature, const char *name) {
    md_json type;
    return md_json_find(feature, "_type", &type) && md_json_equals(type, name, strlen(name));
}

static md_status note_classes(md_features *features, const char *path, md_json names,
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

void md_shape_from_json(md_json owner, md_arena *arena, md_field *field) {
    int64_t *shape = md_arena_zeroed(arena, MD_MAX_DIMS, sizeof *shape);
    md_json sides = {0}, side;
    size_t dims = 0;
    md_json_find(owner, "shape", &sides);
    for (md_json_walk walk = md_json_items(sides); shape && md_json_next(&walk, NULL, &side);
         dims++) {
        if (dims == 0 && side.kind == MD_JSON_NULL)
            shape[dims] = -1;
        else if (dims == MD_MAX_DIMS || !md_json_integer(side, &shape[dims]) || shape[dims] < 0)
            return;
    }
    field->shape = shape;
    field->dims = dims;
}

/* A feature is a type, a list of one feature, or a struct. `path` is NULL for the whole row. */
static md_status note_feature(md_features *features, const char *path, md_json feature,
                              bool is_in_list, md_error *error) {
    md_arena *arena = &features->arena;
    md_field note = {.name = path, .is_image = has_type(feature, "Image")};
    md_json key, member;
    if (path && md_json_find(feature, "_type", &member) && member.kind == MD_JSON_STRING) {
        if (md_json_find(feature, "feature", &member))
            return note_feature(features, path, member, true, error);
        if (has_type(feature, "ClassLabel") && md_json_find(feature, "names", &member))
            return note_classes(features, path, member, error);
        if (!is_in_list && md_json_find(feature, "shape", &member))
            md_shape_from_json(feature, arena, &note);
        return note.is_image || note.dims ? md_vector_push(&features->notes, note, error) : MD_OK;
    }
    if (path && strlen(path) >= MD_LONGEST_FIELD_NAME)
        return MD_OK;
    for (md_json_walk walk = md_json_items(feature); md_json_next(&walk, &key, &member);) {
        const char *name = md_json_text(key, arena, NULL);
        name = !name ? path : path ? md_text(arena, "%s.%s", path, name) : name;
        MD_TRY(note_feature(features, name, member, is_in_list || feature.kind == MD_JSON_ARRAY,
                            error));
    }
    return MD_OK;
}

static md_status parse_features(md_features *features, md_cursor json, md_error *error) {
    features->json = md_cursor_over(md_arena_text(&features->arena, json.at, json.left), json.left);
    md_json value;
    if (md_json_parse(json.at, json.left, &value) && md_json_find(value, "info", &value) &&
        md_json_find(value, "features", &value))
        MD_TRY(note_feature(features, NULL, value, false, error));
    return md_texts_status(&features->arena, error);
}

static md_status share_features(md_features **shared, md_cursor json, md_error *error) {
    md_lock(&latest);
    if (latest && latest->json.left == json.left &&
        memcmp(latest->json.at, json.at, json.left) == 0) {
        *shared = latest;
        latest->refcount++;
    }
    md_unlock(&latest);
    if (*shared)
        return MD_OK;

    md_features *features = *shared = calloc(1, sizeof *features);
    if (!features)
        return md_fail_memory(error);
    features->refcount = 1;
    MD_TRY(parse_features(features, json, error));
    md_lock(&latest);
    latest = features;
    md_unlock(&latest);
    return MD_OK;
}

static void apply_note(const md_field *note, md_field *fields, size_t count) {
    char name[2 * MD_LONGEST_FIELD_NAME];
    snprintf(name, sizeof name, "%s.bytes", note->name);
    int bytes = note->is_image ? md_fields_find(fields, count, name) : MD_COLUMN_ABSENT;
    int found = bytes >= 0 && fields[bytes].type == MD_TYPE_BYTES
                    ? bytes
                    : md_fields_find(fields, count, note->name);
    md_field *field = found < 0 ? NULL : &fields[found];
    if (field && bytes >= 0 && field->type >= MD_TYPE_BYTES) {
        /* `datasets` turns an image upright when it decodes it. */
        field->exif_rotate = field->is_image = true;
    } else if (field && md_type_is_integer(field->type) && note->class_count) {
        field->classes = note->classes;
        field->class_count = note->class_count;
    } else if (field) {
        md_field_set_shape(field, note->shape, note->dims);
    }
}

md_status md_features_apply(md_cursor json, md_field *fields, size_t count, md_features **features,
                            md_error *error) {
    if (!json.left)
        return MD_OK;
    MD_TRY(share_features(features, json, error));
    for (size_t i = 0; i < (*features)->notes.count; i++)
        apply_note(&(*features)->notes.items[i], fields, count);
    return MD_OK;
}

void md_features_release(md_features *features) {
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
