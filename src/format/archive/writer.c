#include "format/archive/writer.h"

#include "base/type.h"
#include "format/archive/contents.h"
#include "format/outline.h"
#include "format/value/npy.h"
#include "format/write/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_STEM = 64
};

/* The one by which the webdataset library decodes the field's members. */
static const char *usual_extension(const md_field *field) {
    return field->is_image                 ? MD_ANY_IMAGE
           : md_field_is_decimal(field)    ? "id"
           : field->type == MD_TYPE_TEXT   ? "txt"
           : field->type == MD_TYPE_BYTES  ? "bin"
           : field->type == MD_TYPE_NESTED ? "msgpack"
                                           : "npy";
}

/* Whether a name such as "json" or "mp3" already says what the field holds. */
static bool is_own_extension(const md_field *field, const char *stem) {
    const char *last = md_last_extension(stem);
    return !field->is_image && !md_extension_is_stored_image(last) &&
           strcmp(stem, MD_NULL_ENDING) != 0 && field->type != MD_TYPE_NESTED &&
           md_extension_type(last) == md_extension_type(usual_extension(field));
}

/* The first image is KEY.jpg and the label KEY.cls, as WebDataset has them. */
static const char *propose_ending(const md_field *field, bool is_first_image, md_arena *arena) {
    if (is_first_image)
        return MD_ANY_IMAGE;
    if (md_field_is_decimal(field) && strcmp(field->name, "label") == 0)
        return "cls";
    char stem[LONGEST_STEM + 1] = "";
    for (size_t i = 0; field->name[i] && i < LONGEST_STEM; i++) {
        char byte = field->name[i], lower = (char)(byte | ' ');
        bool is_kept = strchr("0123456789-", byte) || (byte == '.' && i > 0 && field->name[i + 1]);
        stem[i] = (char)(lower >= 'a' && lower <= 'z' ? lower : is_kept ? byte : '_');
    }
    return is_own_extension(field, stem)
               ? md_arena_printf(arena, "%s", stem)
               : md_arena_printf(arena, "%s.%s", stem, usual_extension(field));
}

md_status md_member_writer_open(md_member_writer *writer, md_member_put_fn *put, md_error *error) {
    const md_store *base = &writer->base;
    if (base->field_count > MD_MAX_ARCHIVE_FIELDS)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "a tar or zip holds at most %d fields, not %zu; use format=\"parquet\"",
                       MD_MAX_ARCHIVE_FIELDS, base->field_count);
    writer->put = put;
    writer->json = md_arena_zeroed(&writer->arena, base->field_count, sizeof *writer->json);
    if (!writer->json)
        return md_fail_memory(error);
    bool has_image = false;
    for (size_t i = 0; i < base->field_count; i++) {
        const md_field *field = &base->fields[i];
        const char *ending = propose_ending(field, field->is_image && !has_image, &writer->arena);
        has_image |= field->is_image;
        while (ending && md_names_find(&writer->endings, ending, strlen(ending)) >= 0)
            ending = md_arena_printf(&writer->arena, "%zu.%s", i, ending);
        if (!ending)
            return md_fail_memory(error);
        MD_TRY(md_names_add(&writer->endings, ending, strlen(ending), NULL, error));
    }
    return MD_OK;
}

/* Keys that are file names would otherwise give members such as "a%2Ejpg.jpg". */
static void choose_key_suffix(md_member_writer *writer, md_value key) {
    const uint8_t *dot = memrchr(key.data, '.', key.size);
    size_t size = dot ? (size_t)(key.data + key.size - dot) : 0;
    if (size == 0 || size > MD_MAX_KEY_SUFFIX)
        return;
    memcpy(writer->key_suffix, dot, size);
    if (!md_extension_is_image(writer->key_suffix + 1))
        writer->key_suffix[0] = '\0';
}

/* `writer->name` begins with the `stem_size` bytes of "KEY.". */
static md_status put_member(md_member_writer *writer, size_t stem_size, const char *ending,
                            md_value contents, md_error *error) {
    writer->name.bytes.count = stem_size;
    size_t size = strcspn(ending, MD_ANY_IMAGE);
    md_put_bytes(&writer->name, ending, size);
    if (ending[size])
        md_put_printf(&writer->name, "%s", md_image_extension(contents));
    const char *name = md_byte_writer_string(&writer->name);
    return name ? writer->put(writer, name, contents.data, contents.size, error)
                : md_fail_memory(error);
}

static md_status put_value(md_member_writer *writer, size_t stem_size, size_t column,
                           md_value value, md_error *error) {
    const md_field *field = &writer->base.fields[column];
    char digits[24];
    MD_SCOPED_ARENA arena = {0};
    if (md_field_is_decimal(field)) {
        int size = snprintf(digits, sizeof digits, "%" PRId64, value.integer);
        value = md_value_bytes(digits, (size_t)size);
    } else if (md_type_is_number(field->type)) {
        md_array array = field->is_list
                             ? md_array_of(field->type, value.data, value.size)
                             : (md_array){.type = MD_TYPE_FLOAT64, .data = &value.real, .size = 8};
        MD_TRY(md_npy_make(&array, &arena, &value, error));
    } else if (md_field_holds_json(field)) {
        MD_TRY(md_json_keys_add(&writer->json[column], field->name, value, error));
    }
    writer->base.keys_hash = md_identity_add_part(writer->base.keys_hash, value.size);
    return put_member(writer, stem_size, writer->endings.texts.items[column], value, error);
}

md_status md_member_writer_write(md_store *base, md_value key, const md_value *values,
                                 md_error *error) {
    md_member_writer *writer = (md_member_writer *)base;
    if (base->rows == 0)
        choose_key_suffix(writer, key);
    base->keys_hash = md_identity_add_sample(base->keys_hash, key.data, key.size, 0);
    bool is_new, has_members = false;
    MD_TRY(md_seen_add(&writer->keys, key.data, key.size, &is_new, error));
    writer->name.bytes.count = 0;
    md_member_key_encode(&writer->name, key, writer->key_suffix);
    if (!is_new)
        md_put_printf(&writer->name, "%s%" PRId64, MD_REPEAT_MARK, base->rows);
    md_put_bytes(&writer->name, ".", 1);
    size_t stem_size = writer->name.bytes.count;
    for (size_t i = 0; i < base->field_count; i++) {
        if (values[i].state == MD_VALUE_PRESENT)
            MD_TRY(put_value(writer, stem_size, i, values[i], error));
        has_members |= values[i].state == MD_VALUE_PRESENT;
    }
    return has_members
               ? MD_OK
               : put_member(writer, stem_size, MD_NULL_ENDING, md_value_bytes("", 0), error);
}

static md_status put_field_list(md_member_writer *writer, const char *name, md_field_list list,
                                md_error *error) {
    MD_SCOPED md_byte_writer text = {0};
    md_field_list_encode(&list, &text);
    MD_TRY(md_byte_writer_status(&text, error));
    return writer->put(writer, name, text.bytes.items, text.bytes.count, error);
}

md_status md_member_writer_finish(md_member_writer *writer, md_error *error) {
    md_store *base = &writer->base;
    /* Each field that holds JSON, and then its keys. */
    MD_SCOPED_BY(md_index_schema_free) md_index_schema json = {0};
    for (size_t i = 0; i < base->field_count; i++) {
        if (!md_field_holds_json(&base->fields[i]))
            continue;
        MD_TRY(md_index_schema_add(&json, base->fields[i], (md_origin){0}, error));
        MD_TRY(md_json_keys_to_fields(&writer->json[i], &json, i, &writer->arena, error));
    }
    if (json.fields.count)
        MD_TRY(md_fields_hash(json.fields.items, json.fields.count, &base->fields_hash, error));
    md_field_list keys = {json.fields.items, NULL, json.fields.count, ""};
    if (keys.count && keys.count <= MD_MAX_ARCHIVE_FIELDS)
        MD_TRY(put_field_list(writer, MD_JSON_MEMBER, keys, error));
    md_field_list fields = {base->fields, writer->endings.texts.items, base->field_count,
                            writer->key_suffix};
    return put_field_list(writer, MD_FIELDS_MEMBER, fields, error);
}

void md_member_writer_close(md_member_writer *writer) {
    for (size_t i = 0; writer->json && i < writer->base.field_count; i++)
        md_json_keys_free(&writer->json[i]);
    md_names_free(&writer->endings);
    free(writer->keys.slots);
    free(writer->name.bytes.items);
    md_arena_free(&writer->arena);
}
