#include "format/value/packer.h"

#include "format/value/msgpack_tags.h"

enum {
    MOST_ITEMS = 1 << 22
};

static void put(md_byte_writer *out, unsigned first, uint64_t number, size_t size) {
    uint8_t bytes[MD_PACK_WIDE_BYTES] = {(uint8_t)first};
    for (size_t i = 1; i <= size; i++)
        bytes[i] = (uint8_t)(number >> 8 * (size - i));
    md_put_bytes(out, bytes, 1 + size);
}

/* In the narrowest form that holds it, from the one of `size` bytes that begins with `first`. */
static void put_narrowest(md_byte_writer *out, unsigned first, size_t size, uint64_t number) {
    for (; size < sizeof number && number >> 8 * size; size *= 2)
        first++;
    put(out, first, number, size);
}

static void put_count(md_byte_writer *out, unsigned fixed, unsigned first, size_t count) {
    if (count < (fixed == FIXSTR ? 32 : 16))
        put(out, fixed | (unsigned)count, 0, 0);
    else
        put_narrowest(out, first, fixed == FIXSTR ? 1 : 2, count);
}

void md_pack_map(md_byte_writer *out, size_t pairs) {
    put_count(out, FIXMAP, MAP16, pairs);
}

void md_pack_list(md_byte_writer *out, size_t count) {
    put_count(out, FIXARRAY, ARRAY16, count);
}

size_t md_pack_list_begin(md_byte_writer *out) {
    put(out, ARRAY32, 0, sizeof(uint32_t));
    return out->bytes.count;
}

void md_pack_list_end(md_byte_writer *out, size_t start, size_t count) {
    uint32_t stored = __builtin_bswap32((uint32_t)count);
    if (!out->failed)
        memcpy(out->bytes.items + start - sizeof stored, &stored, sizeof stored);
}

void md_pack_text(md_byte_writer *out, const char *text) {
    md_pack_value(out, MD_TYPE_TEXT, md_value_bytes(text, strlen(text)));
}

void md_pack_wide(md_byte_writer *out, uint64_t count) {
    put(out, UINT64, count, sizeof count);
}

static void put_number(md_byte_writer *out, md_type type, md_value number) {
    uint32_t single;
    if (type == MD_TYPE_BOOL) {
        put(out, BOOL_FALSE + (number.integer != 0), 0, 0);
    } else if (type == MD_TYPE_FLOAT64) {
        put(out, FLOAT64, (uint64_t)number.integer, sizeof(double));
    } else if (md_type_is_float(type)) {
        md_value_to_element(number, MD_TYPE_FLOAT32, &single);
        put(out, FLOAT32, single, sizeof single);
    } else if (number.integer >= 128 || (number.integer < 0 && type == MD_TYPE_UINT64)) {
        put_narrowest(out, UINT8, 1, (uint64_t)number.integer);
    } else if (number.integer >= -32) {
        put(out, (uint8_t)number.integer, 0, 0);
    } else {
        put(out, INT64, (uint64_t)number.integer, sizeof(int64_t));
    }
}

void md_pack_value(md_byte_writer *out, md_type type, md_value value) {
    if (value.state != MD_VALUE_PRESENT || type == MD_TYPE_UNSUPPORTED) {
        put(out, NIL, 0, 0);
    } else if (md_type_is_number(type)) {
        put_number(out, type, value);
    } else {
        if (type == MD_TYPE_TEXT)
            put_count(out, FIXSTR, STR8, value.size);
        else if (type != MD_TYPE_NESTED)
            put_narrowest(out, BIN8, 1, value.size);
        md_put_bytes(out, value.data, value.size);
    }
}

bool md_pack_keeps_type(md_type type) {
    return type == MD_TYPE_BOOL || type == MD_TYPE_INT64 || type == MD_TYPE_FLOAT32 ||
           type == MD_TYPE_FLOAT64;
}

/* As msgpack-numpy has it. The shape comes next. */
static void begin_numpy(md_byte_writer *out, md_value dtype, md_value data) {
    md_pack_map(out, 4);
    md_pack_text(out, "nd");
    put_number(out, MD_TYPE_BOOL, md_value_integer(true));
    md_pack_text(out, "type");
    md_pack_value(out, MD_TYPE_TEXT, dtype);
    md_pack_text(out, "data");
    md_pack_value(out, MD_TYPE_BYTES, data);
    md_pack_text(out, "shape");
}

static void put_numpy(md_byte_writer *out, const md_array *array) {
    md_type type = array->type;
    bool is_signed = (type - MD_TYPE_INT8) % 2 == 0;
    const char *kind = type == MD_TYPE_BOOL     ? "b"
                       : md_type_is_float(type) ? "f"
                       : is_signed              ? "i"
                                                : "u";
    char dtype[] = {'<', kind[0], (char)('0' + md_type_size(type))};
    begin_numpy(out, md_value_bytes(dtype, sizeof dtype), md_value_bytes(array->data, array->size));
    md_pack_list(out, (size_t)array->dims);
    for (int axis = 0; axis < array->dims; axis++)
        put_number(out, MD_TYPE_INT64, md_value_integer(array->shape[axis]));
}

void md_pack_empty(md_byte_writer *out, md_type item_type) {
    if (!md_type_is_number(item_type)) {
        md_pack_list(out, 0);
        return;
    }
    /* The type that it would have with items. */
    md_type wide = md_type_is_float(item_type) ? MD_TYPE_FLOAT32 : MD_TYPE_INT64;
    put_numpy(out, &(md_array){md_pack_keeps_type(item_type) ? item_type : wide, .dims = 1});
}

/* As lists, from `axis` on. Returns what follows the elements that it took. */
static const uint8_t *put_elements(md_byte_writer *out, const md_array *array, int axis,
                                   const uint8_t *next) {
    if (axis == array->dims) {
        put_number(out, array->type, md_value_of_element(array->type, next));
        return next + md_type_size(array->type);
    }
    md_pack_list(out, (size_t)array->shape[axis]);
    for (int64_t i = 0; i < array->shape[axis]; i++)
        next = put_elements(out, array, axis + 1, next);
    return next;
}

void md_pack_array(md_byte_writer *out, const md_array *array) {
    if (md_type_is_number(array->type)) {
        if (!array->dims || (array->size && md_pack_keeps_type(array->type)))
            put_elements(out, array, 0, array->data);
        else
            put_numpy(out, array);
        return;
    }
    if (array->type < MD_TYPE_LIST) {
        md_pack_value(out, array->type, md_value_bytes(array->data, array->size));
        return;
    }
    size_t count = (size_t)array->shape[0];
    if (array->type == MD_TYPE_LIST)
        md_pack_list(out, count);
    else
        md_pack_map(out, array->type == MD_TYPE_DICT ? count / 2 : count);
    for (size_t i = 0; i < count; i++) {
        if (array->type == MD_TYPE_TUPLE)
            md_pack_text(out, i ? MD_ENTRY_VALUE : MD_ENTRY_KEY);
        md_pack_array(out, (const md_array *)array->data + i);
    }
}

void md_pack_json(md_byte_writer *out, md_json json) {
    md_value value = {.state = MD_VALUE_PRESENT};
    md_json key, item;
    size_t count = 0;
    if (json.kind == MD_JSON_ARRAY || json.kind == MD_JSON_OBJECT) {
        for (md_json_walk walk = md_json_items(json); md_json_next(&walk, NULL, &item);)
            count++;
        (json.kind == MD_JSON_ARRAY ? md_pack_list : md_pack_map)(out, count);
        for (md_json_walk walk = md_json_items(json); md_json_next(&walk, &key, &item);) {
            if (json.kind == MD_JSON_OBJECT)
                md_pack_json(out, key);
            md_pack_json(out, item);
        }
    } else if (json.kind == MD_JSON_STRING) {
        _Alignas(16) uint8_t space[256];
        MD_SCOPED_ARENA arena = {.spare = space, .spare_size = sizeof space};
        const char *text = md_json_text(json, &arena, &count);
        out->failed |= !text;
        md_pack_value(out, MD_TYPE_TEXT, md_value_bytes(text, text ? count : 0));
    } else if (md_json_integer(json, &value.integer)) {
        put_number(out, MD_TYPE_INT64, value);
    } else if (md_json_real(json, &value.real)) {
        put_number(out, MD_TYPE_FLOAT64, value);
    } else {
        put(out,
            json.kind == MD_JSON_TRUE    ? BOOL_TRUE
            : json.kind == MD_JSON_FALSE ? BOOL_FALSE
                                         : NIL,
            0, 0);
    }
}

/* A pickle may share a node, and so have any number of items in a few bytes. */
static md_status put_node(md_byte_writer *out, const md_node *node, uint64_t depth, size_t *items,
                          md_error *error) {
    if (++*items > MOST_ITEMS)
        return md_fail(error, MD_ERROR_SAMPLE, "it has over %d items, which is the limit",
                       MOST_ITEMS);
    if (node->kind == MD_NODE_OTHER || node->kind == MD_NODE_PIXELS)
        return md_fail(error, MD_ERROR_SAMPLE, "it holds %s", md_node_describe(node));
    if (node->kind < MD_NODE_LIST) {
        MD_SCOPED_ARENA arena = {0};
        md_node plain = *node;
        MD_TRY(md_node_restore(&plain, &arena, error));
        md_pack_value(out, md_node_type(&plain), md_node_as_value(&plain));
        return MD_OK;
    }
    if (node->kind == MD_NODE_ARRAY) {
        begin_numpy(out, md_node_as_value(&node->items[MD_ARRAY_DTYPE]),
                    md_node_as_value(&node->items[MD_ARRAY_DATA]));
        return put_node(out, &node->items[MD_ARRAY_SHAPE], 1, items, error);
    }
    if (!depth)
        return md_fail(error, MD_ERROR_SAMPLE, "it is nested deeper than the nesting limit");
    if (node->kind == MD_NODE_LIST)
        md_pack_list(out, node->size);
    else
        md_pack_map(out, node->size / 2);
    for (uint32_t i = 0; i < node->size && !md_pack_is_full(out); i++)
        MD_TRY(put_node(out, &node->items[i], depth - 1, items, error));
    return MD_OK;
}

md_status md_pack_node(md_byte_writer *out, const md_node *node, md_error *error) {
    return put_node(out, node, md_limit_get(MD_LIMIT_NESTING), &(size_t){0}, error);
}

md_status md_pack_finish(md_byte_writer *out, md_arena *arena, md_value *value, md_error *error) {
    MD_TRY(md_byte_writer_status(out, error));
    *value = md_value_bad("it is larger than the value_bytes limit");
    if (!md_pack_is_full(out))
        *value = md_value_bytes(md_arena_text(arena, out->bytes.items, out->bytes.count),
                                out->bytes.count);
    out->bytes.count = 0;
    return value->data ? MD_OK : md_fail_memory(error);
}
