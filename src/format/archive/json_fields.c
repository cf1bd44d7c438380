#include "format/archive/json_fields.h"

#include "base/type.h"
#include "format/archive/contents.h"
#include "format/value/packer.h"

#include <stdlib.h>

enum {
    /* Of one field. Keys that are data, such as ids, would otherwise have no end. */
    MAX_KEYS = 1024,
    LONGEST_NAME = 256,
};

bool md_field_holds_json(const md_field *field) {
    return field->type == MD_TYPE_TEXT && md_extension_is_json(md_last_extension(field->name));
}

static unsigned kind_bit(md_json value) {
    static const md_node_kind kinds[] = {
        [MD_JSON_FALSE] = MD_NODE_BOOL,      [MD_JSON_TRUE] = MD_NODE_BOOL,
        [MD_JSON_INTEGER] = MD_NODE_INTEGER, [MD_JSON_REAL] = MD_NODE_FLOAT64,
        [MD_JSON_STRING] = MD_NODE_STRING,   [MD_JSON_ARRAY] = MD_NODE_LIST,
        [MD_JSON_OBJECT] = MD_NODE_MAP,
    };
    return value.kind == MD_JSON_NULL ? 0 : 1U << kinds[value.kind];
}

/* Each depth has its own limit, so that a large nested object cannot crowd out the keys above. */
static md_status count_value(md_json_keys *keys, const char *name, size_t depth, md_json value,
                             md_error *error) {
    md_cursor path = md_cursor_over(name, strlen(name));
    while (keys->at_depth.count <= depth)
        MD_TRY(md_vector_push(&keys->at_depth, 0, error));
    md_field_stats *stats = md_inference_find(&keys->inference, path);
    if (!stats) {
        if (keys->at_depth.items[depth] == MAX_KEYS)
            return MD_OK;
        keys->at_depth.items[depth]++;
        MD_TRY(md_inference_add(&keys->inference, path,
                                (md_field_stats){.is_json = true, .depth = depth}, &stats, error));
    }
    bool is_list = value.kind == MD_JSON_ARRAY;
    unsigned kinds = is_list ? 0 : kind_bit(value);
    md_json item;
    for (md_json_walk walk = md_json_items(value); is_list && md_json_next(&walk, NULL, &item);)
        kinds |= kind_bit(item);
    md_field_stats_count(stats, kinds, is_list, NULL);
    return MD_OK;
}

static md_status count_object(md_json_keys *keys, const char *prefix, md_json object, size_t depth,
                              md_arena *scratch, md_error *error) {
    md_json key, value;
    for (md_json_walk walk = md_json_items(object); md_json_next(&walk, &key, &value);) {
        if (value.kind == MD_JSON_NULL || key.size + strlen(prefix) >= LONGEST_NAME)
            continue;
        const char *text = md_json_text(key, scratch, NULL);
        if (!text)
            return md_fail_memory(error);
        char name[LONGEST_NAME + 1];
        stpcpy(stpcpy(stpcpy(name, prefix), "."), text);
        MD_TRY(count_value(keys, name, depth, value, error));
        if (value.kind == MD_JSON_OBJECT)
            MD_TRY(count_object(keys, name, value, depth + 1, scratch, error));
    }
    return MD_OK;
}

md_status md_json_keys_add(md_json_keys *keys, const char *parent, md_value member,
                           md_error *error) {
    md_json document;
    if (member.state != MD_VALUE_PRESENT || !md_json_parse(member.data, member.size, &document) ||
        document.kind != MD_JSON_OBJECT)
        return MD_OK;
    MD_SCOPED_ARENA scratch = {0};
    return count_object(keys, parent, document, 0, &scratch, error);
}

md_status md_json_keys_to_fields(const md_json_keys *keys, md_index_schema *schema, size_t parent,
                                 md_arena *arena, md_error *error) {
    const md_schema_inference *found = &keys->inference;
    md_origin origin = {.kind = MD_ORIGIN_JSON, .part = parent};
    size_t added = 0;
    for (size_t depth = 0; depth < keys->at_depth.count; depth++) {
        for (size_t i = 0; i < found->stats.count && added < MAX_KEYS; i++) {
            md_field field;
            if (found->stats.items[i].depth != depth ||
                !md_field_stats_type(found->stats.items[i], &field))
                continue;
            field.name = md_arena_printf(arena, "%s", found->paths.texts.items[i]);
            if (!field.name)
                return md_fail_memory(error);
            MD_TRY(md_index_schema_add(schema, field, origin, error));
            added++;
        }
    }
    return MD_OK;
}

void md_json_keys_free(md_json_keys *keys) {
    md_inference_free(&keys->inference);
    free(keys->at_depth.items);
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

static md_status read_nested(md_json json, md_arena *arena, md_value *value, md_error *error) {
    MD_SCOPED md_byte_writer out = {0};
    md_pack_json(&out, json);
    return md_pack_finish(&out, arena, value, error);
}

static md_status read_list(md_json list, md_type type, md_arena *arena, md_value *value,
                           md_error *error) {
    size_t count = 0, size = md_type_size(type);
    md_json item;
    for (md_json_walk walk = md_json_items(list); md_json_next(&walk, NULL, &item); count++) {
        if (item.kind != MD_JSON_NULL)
            continue;
        MD_TRY(read_nested(list, arena, value, error));
        value->state = value->state == MD_VALUE_PRESENT ? MD_VALUE_NESTED : value->state;
        return MD_OK;
    }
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
    char parts[LONGEST_NAME + 1];
    size_t size = strlen(path);
    md_json json;
    *value = (md_value){0};
    if (size >= sizeof parts || !find_path(document, memcpy(parts, path, size + 1), &json) ||
        json.kind == MD_JSON_NULL)
        return MD_OK;
    if (field->type == MD_TYPE_NESTED)
        return read_nested(json, arena, value, error);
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
