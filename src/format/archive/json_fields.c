#include "format/archive/json_fields.h"

#include "base/type.h"
#include "format/archive/json_keys.h"

/* A key may hold dots itself. */
static bool find_path(md_json object, char *path, md_json *value) {
    for (char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        md_json inner;
        *dot = '\0';
        bool has_part = md_json_find(object, path, &inner);
        *dot = '.';
        if (has_part && find_path(inner, dot + 1, value))
            return true;
    }
    return md_json_find(object, path, value);
}

static md_value read_number(md_json json, md_type type) {
    int64_t integer;
    double real;
    if (type == MD_TYPE_BOOL)
        return json.kind == MD_JSON_TRUE || json.kind == MD_JSON_FALSE
                   ? md_value_integer(json.kind == MD_JSON_TRUE)
                   : md_value_bad("it is not true or false, as it is in most samples");
    if (type == MD_TYPE_INT64)
        return md_json_integer(json, &integer)
                   ? md_value_integer(integer)
                   : md_value_bad("it is not a 64-bit integer, as it is in most samples");
    return md_json_real(json, &real) ? md_value_real(real)
                                     : md_value_bad("it is not a number, as it is in most samples");
}

static md_status read_list(md_json list, md_type type, md_arena *arena, md_value *value,
                           md_error *error) {
    size_t count = 0, size = md_type_size(type);
    md_json item;
    for (md_json_walk walk = md_json_items(list); md_json_next(&walk, NULL, &item);)
        count++;
    uint8_t *packed = md_arena_alloc(arena, count * size), *at = packed;
    if (!packed)
        return md_fail_memory(error);
    for (md_json_walk walk = md_json_items(list); md_json_next(&walk, NULL, &item); at += size) {
        *value = read_number(item, type);
        if (value->state == MD_VALUE_BAD)
            return MD_OK;
        memcpy(at, &value->integer, size); /* the union's low bytes, whichever member is set */
    }
    *value = md_value_bytes(packed, count * size);
    return MD_OK;
}

md_status md_json_field_read(md_json document, const char *path, const md_field *field,
                             md_arena *arena, md_value *value, md_error *error) {
    char parts[MD_JSON_MAX_NAME + 1];
    size_t size = strlen(path);
    md_json json;
    *value = (md_value){0};
    if (size >= sizeof parts || !find_path(document, memcpy(parts, path, size + 1), &json) ||
        json.kind == MD_JSON_NULL)
        return MD_OK;
    if (field->is_list && json.kind == MD_JSON_ARRAY)
        return read_list(json, field->type, arena, value, error);
    if (field->is_list) {
        *value = md_value_bad("it is not a list, as it is in most samples");
    } else if (field->type != MD_TYPE_TEXT) {
        *value = read_number(json, field->type);
    } else if (json.kind != MD_JSON_STRING) {
        *value = md_value_bad("it is not text, as it is in most samples");
    } else {
        const char *text = md_json_text(json, arena, &size);
        if (!text)
            return md_fail_memory(error);
        *value = md_value_bytes(text, size);
    }
    return MD_OK;
}
