/* A dataset as a folder for each class and a file for each image, with their listing. */
#include "format/writer.h"
#include "base/numbers.h"
#include "format/archive/class_tree.h"
#include "format/archive/contents.h"
#include "format/archive/field_list.h"
#include "format/folder/listing.h"
#include "format/write/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    LONGEST_STEM = 200 /* leaves room in 255 bytes for a number, a tag and an extension */
};

typedef struct tree_store {
    md_store base;
    size_t image, label;             /* numbers of fields; `label` is `image` where there is none */
    md_names labels;                 /* as they are spelt in the listing */
    MD_VECTOR(const char *) folders; /* of each of those */
    md_seen names;                   /* of folders and files, in lower case */
    char listing_name[64];
    md_sink *listing;
    md_byte_writer path, spelling, line;
} tree_store;

static const md_field *label_field(const tree_store *work) {
    return work->label == work->image ? NULL : &work->base.fields[work->label];
}

static md_status tree_open(md_store *store, md_error *error) {
    tree_store *work = (tree_store *)store;
    work->image = store->field_count > 1 && !store->fields[0].is_image;
    work->label = store->field_count > 1 && work->image == 0;
    const md_field *label = label_field(work);
    if (store->field_count > 2 || !store->fields[work->image].is_image ||
        (label && !md_class_tree_takes_label(label)))
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "a folder holds an image and an integer or text label, and has no place for "
                       "\"%s\"; choose those two fields, or another format",
                       store->fields[store->field_count - 1].name);
    snprintf(work->listing_name, sizeof work->listing_name, MD_LISTING_NAME "%s",
             store->publication->tag);
    return md_store_create(store, work->listing_name, &work->listing, error);
}

static md_status tree_check(const md_store *store, const md_value *values, md_error *error) {
    for (size_t i = 0; i < store->field_count; i++) {
        const md_field *field = &store->fields[i];
        if (values[i].state != MD_VALUE_PRESENT)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "it has no \"%s\", which a folder cannot do without", field->name);
        if (field->type == MD_TYPE_TEXT && memchr(values[i].data, 0, values[i].size))
            return md_fail(error, MD_ERROR_ARGUMENT, "its \"%s\" holds a zero byte", field->name);
    }
    return MD_OK;
}

static bool is_taken_at_top(const tree_store *work, const char *name) {
    return md_path_is_ignored(name, true) || strcasecmp(name, MD_MANIFEST_NAME) == 0 ||
           strcasecmp(name, MD_INCOMPLETE_MARKER) == 0 || strcasecmp(name, work->listing_name) == 0;
}

/* Sets `is_new` if the path is free. Some file systems do not tell cases apart. */
static md_status claim_name(tree_store *work, bool *is_new, md_error *error) {
    char lower[MD_MAX_PATH];
    const md_bytes *path = &work->path.bytes;
    const char *name = md_byte_writer_string(&work->path);
    if (!name)
        return md_fail_memory(error);
    if (!strchr(name, '/') && is_taken_at_top(work, name))
        return MD_OK;
    for (size_t i = 0; i < path->count; i++)
        lower[i] = (char)(path->items[i] >= 'A' && path->items[i] <= 'Z' ? path->items[i] | ' '
                                                                         : path->items[i]);
    return md_seen_add(&work->names, lower, path->count, is_new, error);
}

/* Appends to the path a safe name like `stem`, with which it is unlike any before. */
static md_status add_name(tree_store *work, md_cursor stem, const char *ending, md_error *error) {
    md_byte_writer *path = &work->path;
    size_t start = path->bytes.count;
    md_put_path_part(path, stem.at, stem.left, "");
    MD_TRY(md_byte_writer_status(path, error));
    size_t end = MD_MIN(path->bytes.count, start + LONGEST_STEM);
    while (end < path->bytes.count && (path->bytes.items[end] & 0xc0) == 0x80)
        end--;
    bool is_new = false;
    for (int64_t tries = 0; !is_new; tries++) {
        path->bytes.count = end;
        if (tries)
            md_put_printf(path, "~%" PRId64, work->base.rows + tries - 1);
        md_put_printf(path, "%s", ending);
        MD_TRY(claim_name(work, &is_new, error));
    }
    return MD_OK;
}

/* Leaves the label in `spelling`, and its folder in `path`. */
static md_status find_folder(tree_store *work, md_value label, bool *is_new, md_error *error) {
    const md_field *field = label_field(work);
    md_byte_writer *spelling = &work->spelling;
    spelling->bytes.count = work->path.bytes.count = 0;
    if (!field)
        md_put_printf(spelling, "images");
    else if (field->type == MD_TYPE_TEXT)
        md_put_bytes(spelling, label.data, label.size);
    else
        md_put_printf(spelling, "%" PRId64, label.integer);
    const char *name = md_byte_writer_string(spelling);
    if (!name)
        return md_fail_memory(error);
    int64_t number;
    MD_TRY(md_names_add(&work->labels, name, spelling->bytes.count, &number, error));
    *is_new = (size_t)number >= work->folders.count;
    if (!*is_new) {
        md_put_printf(&work->path, "%s", work->folders.items[number]);
        return MD_OK;
    }
    if (field && (uint64_t)label.integer < field->class_count)
        name = field->classes[label.integer];
    MD_TRY(add_name(work, md_cursor_over(name, strlen(name)), "", error));
    md_manifest *manifest = work->base.manifest;
    md_manifest_file folder = {.name = (char *)work->path.bytes.items, .is_folder = true};
    MD_TRY(md_manifest_add(manifest, folder, error));
    return md_vector_push(&work->folders, manifest->files.items[manifest->files.count - 1].name,
                          error);
}

static md_status put_file(tree_store *work, md_value contents, md_error *error) {
    const char *name = md_byte_writer_string(&work->path);
    return name ? md_store_put(&work->base, name, contents.data, contents.size, error)
                : md_fail_memory(error);
}

/* The key's last part, with an extension that readers of image folders take. */
static md_status name_image(tree_store *work, md_value key, md_value image, md_error *error) {
    const uint8_t *slash = memrchr(key.data, '/', key.size), *base = slash ? slash + 1 : key.data;
    md_cursor stem = md_cursor_over(base, key.size - (size_t)(base - key.data));
    const uint8_t *dot = memrchr(stem.at, '.', stem.left);
    size_t size = dot ? (size_t)(stem.at + stem.left - dot) - 1 : 0;
    char own[MD_MAX_KEY_SUFFIX] = "", ending[128];
    if (size > 0 && size < sizeof own)
        memcpy(own, dot + 1, size);
    const char *extension = md_image_extension(image);
    if (md_extension_suits_torchvision(own)) {
        extension = own;
        stem.left -= size + 1;
    }
    snprintf(ending, sizeof ending, "%s.%s", work->base.publication->tag,
             md_extension_suits_torchvision(extension) ? extension : "jpg");
    md_put_bytes(&work->path, "/", 1);
    return add_name(work, stem, ending, error);
}

static md_status tree_write(md_store *store, md_value key, const md_value *values,
                            md_error *error) {
    tree_store *work = (tree_store *)store;
    const md_field *label = label_field(work);
    md_value image = values[work->image];
    bool is_new;
    MD_TRY(find_folder(work, values[work->label], &is_new, error));
    MD_TRY(name_image(work, key, image, error));
    MD_TRY(put_file(work, image, error));
    md_byte_writer *line = &work->line;
    md_put_printf(line, "[");
    md_put_json(line, work->path.bytes.items, work->path.bytes.count);
    md_put_printf(line, ", %" PRIu32 "%s", image.size, label ? ", " : "");
    if (label)
        (label->type == MD_TYPE_TEXT ? md_put_json : md_put_bytes)(line, work->spelling.bytes.items,
                                                                   work->spelling.bytes.count);
    md_put_printf(line, "]\n");
    return md_sink_drain(work->listing, &work->line, error);
}

/* Other readers number the classes by their folders, so a class with no image needs one too. */
static md_status add_empty_classes(tree_store *work, size_t count, md_error *error) {
    for (size_t i = 0; i < count; i++) {
        bool is_new;
        MD_TRY(find_folder(work, md_value_integer((int64_t)i), &is_new, error));
        md_put_printf(&work->path, "/.keep");
        if (is_new)
            MD_TRY(put_file(work, md_value_bytes("", 0), error));
    }
    return MD_OK;
}

static md_status tree_finish(md_store *store, md_error *error) {
    tree_store *work = (tree_store *)store;
    md_field fields[] = {store->fields[work->image], store->fields[work->label]};
    MD_TRY(add_empty_classes(work, fields[1].class_count, error));
    if (fields[1].type == MD_TYPE_TEXT) {
        fields[1].classes = md_names_sorted(&work->labels, &work->labels.arena);
        fields[1].class_count = work->labels.texts.count;
        if (!fields[1].classes)
            return md_fail_memory(error);
    }
    md_field_list_encode(&(md_field_list){fields, NULL, store->field_count, ""}, &work->line);
    MD_TRY(md_sink_drain(work->listing, &work->line, error));
    return md_store_keep(store, work->listing_name, &work->listing, error);
}

static void tree_close(md_store *store) {
    tree_store *work = (tree_store *)store;
    md_sink_close(work->listing);
    md_names_free(&work->labels);
    free(work->folders.items);
    free(work->names.slots);
    free(work->path.bytes.items);
    free(work->spelling.bytes.items);
    free(work->line.bytes.items);
}

const md_writer_format md_folder_writer = {
    .size = sizeof(tree_store),
    .open = tree_open,
    .check = tree_check,
    .write = tree_write,
    .finish = tree_finish,
    .close = tree_close,
};
