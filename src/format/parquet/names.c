/* Which column names a sample, and which fields a file of our own was written with. */
#include "base/text.h"
#include "format/parquet/metadata.h"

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
        field->name = field->is_redundant ? NULL : field->name; /* an image's struct */
        if (!field->name)
            continue;
        if (!md_json_next(&walk, NULL, &column))
            return md_fail(error, MD_ERROR_FORMAT, "the list of fields in its footer is damaged");
        bool is_shown = md_json_find(column, "field", &value) && value.kind == MD_JSON_STRING;
        field->name = is_shown ? md_json_text(value, &file->arena, NULL) : NULL;
        field->exif_rotate = md_json_find(column, "exif_rotate", &value);
        for (md_type type = MD_TYPE_NPY; type <= MD_TYPE_NESTED; type++)
            if (field->type == MD_TYPE_BYTES && md_json_find(column, "type", &value) &&
                md_json_equals(value, md_type_name(type), strlen(md_type_name(type))))
                field->type = type;
    }
    file->is_own = true;
    return md_texts_status(&file->arena, error);
}

md_status md_pq_names_resolve(md_pq_file *file, md_cursor own, md_error *error) {
    int key = md_fields_find_key(file->fields.items, file->fields.count);
    int key_column =
        key >= 0 && strcmp(file->fields.items[key].name, MD_KEY_COLUMN) == 0 ? key : -1;
    file->key = md_pq_origin_of(file, key);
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
