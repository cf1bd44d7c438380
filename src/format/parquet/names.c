/* Which column names a sample, and which fields a file of our own was written with. */
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/parquet/metadata.h"

static int find_text(const md_pq_file *file, const char *name) {
    const md_field *field = md_pq_field_find(file, name);
    return field && field->type == MD_TYPE_TEXT ? (int)(field - file->fields.items)
                                                : MD_COLUMN_ABSENT;
}

/* The `path` beside `bytes` in a struct, of one that is known to be an image if there is any. */
static int find_image_path(const md_pq_file *file) {
    int found = MD_COLUMN_ABSENT;
    for (size_t i = 0; i < file->fields.count; i++) {
        const md_field *image = &file->fields.items[i];
        const char *dot = strrchr(image->name, '.');
        if (image->type != MD_TYPE_BYTES || !dot || strcmp(dot, ".bytes") != 0)
            continue;
        size_t stem = (size_t)(dot - image->name);
        for (size_t j = i ? i - 1 : 0; j < MD_MIN(i + 2, file->fields.count); j++) {
            const md_field *path = &file->fields.items[j];
            if (path->type != MD_TYPE_TEXT || strncmp(path->name, image->name, stem) != 0 ||
                strcmp(path->name + stem, ".path") != 0)
                continue;
            if (image->is_image)
                return (int)j;
            found = found < 0 ? (int)j : found;
        }
    }
    return found;
}

static int find_key(const md_pq_file *file) {
    static const char *const usual[] = {"key", "file_name", "filename", "path"};
    int found = find_text(file, MD_PQ_KEY_COLUMN);
    if (found < 0)
        found = find_image_path(file);
    for (size_t i = 0; found < 0 && i < MD_COUNT_OF(usual); i++)
        found = find_text(file, usual[i]);
    return found;
}

/* Gives each field the name that it was written with, or none. A file of a later layout is left to
 * be read as any other. */
static md_status restore_names(md_pq_file *file, md_cursor own, md_error *error) {
    md_json document, value, columns = {0}, column;
    int64_t layout;
    if (!md_json_parse(own.at, own.left, &document) || !md_json_find(document, "layout", &value) ||
        !md_json_integer(value, &layout))
        return md_fail(error, MD_ERROR_FORMAT, "the layout version in its footer is damaged");
    if (layout != MD_PQ_OWN_LAYOUT)
        return MD_OK;
    md_json_find(document, "columns", &columns);
    md_json_walk walk = md_json_items(columns);
    for (size_t i = 0; i < file->fields.count; i++) {
        md_field *field = &file->fields.items[i];
        if (!md_json_next(&walk, NULL, &column))
            return md_fail(error, MD_ERROR_FORMAT, "the list of fields in its footer is damaged");
        bool is_shown = md_json_find(column, "field", &value) && value.kind == MD_JSON_STRING;
        field->name = is_shown ? md_json_text(value, &file->arena, NULL) : NULL;
        field->exif_rotate = md_json_find(column, "exif_rotate", &value);
        if (field->type == MD_TYPE_BYTES && md_json_find(column, "type", &value) &&
            md_json_equals(value, "npy", strlen("npy")))
            field->type = MD_TYPE_NPY;
    }
    file->is_own = true;
    return md_texts_status(&file->arena, error);
}

md_status md_pq_names_resolve(md_pq_file *file, md_cursor own, md_error *error) {
    file->key = md_pq_origin_of(file, find_key(file));
    int key_column = find_text(file, MD_PQ_KEY_COLUMN);
    if (own.left)
        MD_TRY(restore_names(file, own, error));
    size_t kept = 0;
    for (size_t i = 0; i < file->fields.count; i++) {
        if (!file->fields.items[i].name || (int)i == key_column)
            continue;
        file->fields.items[kept] = file->fields.items[i];
        file->origins.items[kept++] = file->origins.items[i];
    }
    file->fields.count = file->origins.count = kept;
    return MD_OK;
}
