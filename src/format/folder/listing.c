#include "format/folder/listing.h"

#include "base/json.h"
#include "base/names.h"
#include "format/archive/class_tree.h"
#include "format/archive/field_list.h"
#include "format/sources/manifest.h"

#include <inttypes.h>

md_status md_listing_find(md_storage *storage, const char *root, md_arena *arena, const char **url,
                          md_error *error) {
    MD_SCOPED_BY(md_manifest_free) md_manifest manifest = {0};
    MD_TRY(md_manifest_read(storage, root, &manifest, error));
    *url = NULL;
    for (size_t i = 0; i < manifest.files.count; i++) {
        const md_manifest_file *file = &manifest.files.items[i];
        if (!file->is_folder && strncmp(file->name, MD_LISTING_NAME, strlen(MD_LISTING_NAME)) == 0)
            *url = md_arena_printf(arena, "%s%s", root, file->name);
    }
    return arena->ran_short ? md_fail_memory(error) : MD_OK;
}

typedef struct listing_reader {
    md_buffer *text;
    bool is_scanned;
    md_class_tree tree;
    md_names present, classes; /* the first has the tree's images, in its order */
    const char *renumbered;    /* an image that the tree would label otherwise, or NULL */
    md_field label;
    md_sample_index_builder builder;
    md_index_schema schema;
    int64_t missing;
    const char *first_missing;
    md_arena arena;
} listing_reader;

static bool parse_label(listing_reader *list, md_json item, int64_t *label) {
    if (list->label.type != MD_TYPE_TEXT)
        return md_json_integer(item, label);
    size_t size;
    const char *name = md_json_text(item, &list->arena, &size);
    *label = name ? md_names_find(&list->classes, name, size) : -1;
    return *label >= 0;
}

static bool stays_inside(const char *path, size_t size) {
    const char *slash = strchr(path, '/');
    return size < MD_MAX_PATH && strlen(path) == size && slash && slash > path && path[0] != '.' &&
           slash[1] != '.' && !strchr(slash + 1, '/');
}

/* [path, size] or [path, size, label] */
static bool add_sample(listing_reader *list, md_cursor line) {
    md_json row, item;
    if (!md_json_parse(line.at, line.left, &row))
        return false;
    md_json_walk walk = md_json_items(row);
    size_t path_size;
    int64_t size, label = 0;
    const char *path =
        md_json_next(&walk, NULL, &item) ? md_json_text(item, &list->arena, &path_size) : NULL;
    if (!path || !stays_inside(path, path_size) || !md_json_next(&walk, NULL, &item) ||
        !md_json_integer(item, &size) || size < 0)
        return false;
    if (list->label.type != MD_TYPE_UNSUPPORTED &&
        !(md_json_next(&walk, NULL, &item) && parse_label(list, item, &label)))
        return false;
    int64_t found = md_names_find(&list->present, path, path_size);
    if (list->is_scanned && found < 0) {
        list->first_missing = list->missing++ ? list->first_missing : path;
        return true;
    }
    if (found >= 0 && list->label.type != MD_TYPE_UNSUPPORTED &&
        list->tree.images.items[found].label != label)
        list->renumbered = path;
    md_class_tree_add_image(&list->builder, path, label,
                            &(md_extent){.kind = MD_EXTENT_FILE, .size = (uint64_t)size});
    return true;
}

/* The fields come last, since a writer learns text labels as it goes. Leaves the lines before. */
static md_status take_fields(listing_reader *list, md_cursor *text, md_error *error) {
    const uint8_t *end = text->left ? memrchr(text->at, '\n', text->left - 1) : NULL;
    size_t size = end ? (size_t)(end + 1 - text->at) : 0;
    md_field_list field_list;
    MD_TRY(
        md_field_list_decode(text->at + size, text->left - size, &list->arena, &field_list, error));
    text->left = size;
    if (field_list.count > MD_CLASS_TREE_LABEL) {
        list->label = field_list.fields[MD_CLASS_TREE_LABEL];
        if (!md_class_tree_takes_label(&list->label))
            return md_fail(error, MD_ERROR_FORMAT, "damaged: its label is no integer or text");
    }
    for (size_t i = 0; list->label.type == MD_TYPE_TEXT && i < list->label.class_count; i++) {
        const char *name = list->label.classes[i];
        MD_TRY(md_names_add(&list->classes, name, strlen(name), NULL, error));
    }
    MD_TRY(md_class_tree_schema(&list->schema, list->label, error));
    list->schema.fields.items[MD_CLASS_TREE_IMAGE].exif_rotate = field_list.fields[0].exif_rotate;
    return MD_OK;
}

static md_status make_index(listing_reader *list, md_cursor text, md_byte_writer *blob,
                            bool *is_outdated, md_error *error) {
    MD_TRY(take_fields(list, &text, error));
    for (int64_t number = 1; text.left > 0; number++) {
        const uint8_t *end = memchr(text.at, '\n', text.left);
        if (!add_sample(list, md_cursor_split(&text, (uint64_t)(end + 1 - text.at))))
            return md_fail(error, MD_ERROR_FORMAT, "its line %" PRId64 " is damaged", number);
    }
    *is_outdated = list->is_scanned && (size_t)list->builder.rows < list->present.texts.count;
    if (*is_outdated && list->renumbered)
        return md_fail(error, MD_ERROR_FORMAT,
                       "images were added after it was packed, and as a plain image folder it "
                       "would give %s another label; remove them, or delete " MD_MANIFEST_NAME
                       " to number the classes by their folders' names",
                       list->renumbered);
    if (*is_outdated)
        return MD_OK;
    if (list->missing)
        list->schema.notice = md_arena_printf(
            &list->arena, "%" PRId64 " of the images that were packed are gone, such as %s",
            list->missing, list->first_missing);
    return md_sample_index_save(&list->builder, &list->schema, blob, error);
}

static void free_reader(listing_reader *list) {
    md_sample_index_builder_free(&list->builder);
    md_class_tree_free(&list->tree);
    md_index_schema_free(&list->schema);
    md_names_free(&list->present);
    md_names_free(&list->classes);
    md_arena_free(&list->arena);
    md_buffer_release(list->text);
}

md_status md_listing_index(md_storage *storage, const char *url, const md_members *present,
                           md_byte_writer *blob, bool *is_outdated, md_error *error) {
    MD_SCOPED_BY(free_reader) listing_reader list = {.is_scanned = present};
    md_object *object;
    MD_TRY(md_object_open(storage, url, &object, error));
    md_status status = md_object_fetch(object, 0, object->size, &list.text, error);
    md_object_close(object);
    MD_TRY(status);
    if (present)
        MD_TRY(md_class_tree_arrange(&list.tree, present, false, error));
    for (size_t i = 0; i < list.tree.images.count; i++) {
        const char *path = list.tree.images.items[i].key;
        MD_TRY(md_names_add(&list.present, path, strlen(path), NULL, error));
    }
    status = make_index(&list, md_cursor_over(list.text->data, list.text->size), blob, is_outdated,
                        error);
    if (status == MD_ERROR_FORMAT)
        md_error_locate(error, "%s", url);
    return list.arena.ran_short ? md_fail_memory(error) : status;
}
