#include "format/members/json_fields.h"

#include "base/names.h"
#include "base/type.h"

#include <stdlib.h>

enum {
    /* Of one member. Keys that are data, such as ids, would otherwise have no end. */
    MAX_KEYS = 1024,
    MAX_NAME = 256,
    /* What the examples of a key have been. */
    SEEN_BOOL = 1 << 0,
    SEEN_INTEGER = 1 << 1,
    SEEN_REAL = 1 << 2,
    SEEN_TEXT = 1 << 3,
    SEEN_NESTED = 1 << 4,
    SEEN_ALONE = 1 << 5,
    SEEN_IN_LIST = 1 << 6,
};

typedef struct keys {
    md_names names;
    uint8_t seen[MAX_KEYS];
    md_arena scratch;
} keys;

static unsigned seen_of(md_json value) {
    switch (value.kind) {
    case MD_JSON_FALSE:
    case MD_JSON_TRUE:
        return SEEN_BOOL;
    case MD_JSON_INTEGER:
        return SEEN_INTEGER;
    case MD_JSON_REAL:
        return SEEN_REAL;
    case MD_JSON_STRING:
        return SEEN_TEXT;
    default:
        return SEEN_NESTED;
    }
}

static md_status note_value(keys *found, const char *name, md_json value, md_error *error) {
    if (found->names.texts.count < MAX_KEYS)
        MD_TRY(md_names_add(&found->names, name, strlen(name), NULL, error));
    int64_t number = md_names_find(&found->names, name, strlen(name));
    if (number < 0)
        return MD_OK;
    unsigned seen = value.kind == MD_JSON_ARRAY ? SEEN_IN_LIST : SEEN_ALONE | seen_of(value);
    md_json item;
    for (md_json_walk walk = md_json_items(value); md_json_next(&walk, NULL, &item);)
        seen |= seen_of(item);
    found->seen[number] |= seen;
    return MD_OK;
}

/* Notes the values that lie `depth` objects down. Sets `goes_deeper` if there are more below. */
static md_status note_level(keys *found, const char *prefix, md_json object, size_t depth,
                            bool *goes_deeper, md_error *error) {
    md_json key, value;
    for (md_json_walk walk = md_json_items(object); md_json_next(&walk, &key, &value);) {
        bool is_object = value.kind == MD_JSON_OBJECT;
        if (value.kind == MD_JSON_NULL || key.size + strlen(prefix) >= MAX_NAME ||
            (depth > 0 && !is_object))
            continue;
        const char *text = md_json_text(key, &found->scratch, NULL);
        const char *name = text ? md_arena_printf(&found->scratch, "%s.%s", prefix, text) : NULL;
        if (!name)
            return md_fail_memory(error);
        if (depth > 0)
            MD_TRY(note_level(found, name, value, depth - 1, goes_deeper, error));
        else if (is_object)
            *goes_deeper = true;
        else
            MD_TRY(note_value(found, name, value, error));
    }
    return MD_OK;
}

static md_field field_of(unsigned seen) {
    bool is_list = seen & SEEN_IN_LIST;
    unsigned kinds = seen & ~(unsigned)(SEEN_ALONE | SEEN_IN_LIST);
    if (is_list && (seen & SEEN_ALONE))
        return (md_field){.reason = "a JSON list in some samples and a single value in others"};
    if (kinds == SEEN_BOOL)
        return (md_field){.type = MD_TYPE_BOOL, .is_list = is_list};
    if (!(kinds & ~(unsigned)(SEEN_INTEGER | SEEN_REAL)))
        return (md_field){.type = kinds & SEEN_REAL ? MD_TYPE_FLOAT64 : MD_TYPE_INT64,
                          .is_list = is_list};
    if (is_list)
        return (md_field){.reason = "a JSON list that holds more than numbers"};
    return kinds == SEEN_TEXT ? (md_field){.type = MD_TYPE_TEXT}
                              : (md_field){.reason = "JSON values of several types"};
}

static md_status add_fields(md_schema *schema, size_t parent, const keys *found, md_arena *arena,
                            md_error *error) {
    size_t existing = schema->fields.count;
    for (size_t i = 0; i < found->names.texts.count; i++) {
        const char *name = found->names.texts.items[i];
        size_t same = 0;
        while (same < existing && strcmp(schema->fields.items[same].name, name) != 0)
            same++;
        if (same < existing)
            continue;
        md_field field = field_of(found->seen[i]);
        field.name = md_arena_text(arena, name, strlen(name));
        if (!field.name)
            return md_fail_memory(error);
        MD_TRY(md_schema_add(schema, field, (md_origin){MD_ORIGIN_JSON, parent}, error));
    }
    return MD_OK;
}

md_status md_json_fields_add(md_schema *schema, size_t parent, const md_value *examples,
                             size_t count, md_arena *arena, md_error *error) {
    keys found = {0};
    md_status status = MD_OK;
    /* Level by level, so that a large nested object cannot crowd out the keys at the top. */
    bool goes_deeper = true;
    for (size_t depth = 0; goes_deeper && found.names.texts.count < MAX_KEYS; depth++) {
        goes_deeper = false;
        for (size_t i = 0; i < count && status == MD_OK; i++) {
            md_json document;
            if (md_json_parse(examples[i].data, examples[i].size, &document) &&
                document.kind == MD_JSON_OBJECT)
                status = note_level(&found, schema->fields.items[parent].name, document, depth,
                                    &goes_deeper, error);
            md_arena_free(&found.scratch);
        }
    }
    if (status == MD_OK)
        status = add_fields(schema, parent, &found, arena, error);
    md_names_free(&found.names);
    return status;
}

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
        return seen_of(json) == SEEN_BOOL
                   ? md_value_integer(json.kind == MD_JSON_TRUE)
                   : md_value_bad("it is not true or false, as it is in the first samples");
    if (type == MD_TYPE_INT64)
        return md_json_integer(json, &integer)
                   ? md_value_integer(integer)
                   : md_value_bad("it is not a 64-bit integer, as it is in the first samples");
    return md_json_real(json, &real)
               ? md_value_real(real)
               : md_value_bad("it is not a number, as it is in the first samples");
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
    char parts[MAX_NAME + 1];
    size_t size = strlen(path);
    md_json json;
    *value = (md_value){0};
    if (size >= sizeof parts || !find_path(document, memcpy(parts, path, size + 1), &json) ||
        json.kind == MD_JSON_NULL)
        return MD_OK;
    if (field->is_list && json.kind == MD_JSON_ARRAY)
        return read_list(json, field->type, arena, value, error);
    if (field->is_list) {
        *value = md_value_bad("it is not a list, as it is in the first samples");
    } else if (field->type != MD_TYPE_TEXT) {
        *value = read_number(json, field->type);
    } else if (json.kind != MD_JSON_STRING) {
        *value = md_value_bad("it is not text, as it is in the first samples");
    } else {
        const char *text = md_json_text(json, arena, &size);
        if (!text)
            return md_fail_memory(error);
        *value = md_value_bytes(text, size);
    }
    return MD_OK;
}
