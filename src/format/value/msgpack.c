/* MessagePack, after the "Formats" section of its specification. */
#include "base/numbers.h"
#include "format/value/msgpack_tags.h"
#include "format/value/parsers.h"

enum {
    DEEPEST = 1000, /* whatever the limit is set to, recursion must fit a small stack */
};

/* A family of formats has one tag for each width: 1, 2, 4 and 8 bytes from its first. */
static size_t width_of(uint8_t tag, uint8_t first) {
    return (size_t)1 << (tag - first);
}

md_node_kind md_msgpack_container(md_cursor *cursor, uint64_t *count) {
    uint8_t tag = cursor->left ? *cursor->at : NIL;
    bool is_short = tag >= FIXMAP && tag < FIXSTR;
    if (!is_short && (tag < ARRAY16 || tag >= NEGATIVE_FIXINT))
        return MD_NODE_OTHER;
    md_cursor_take(cursor, 1);
    *count = is_short ? tag & 0x0f : md_cursor_be(cursor, tag & 1 ? 4 : 2);
    return tag < FIXARRAY || tag >= MAP16 ? MD_NODE_MAP : MD_NODE_LIST;
}

/* msgpack-numpy stores a map with "nd", "type", "data" and, where "nd" is true, "shape". */
static md_status adopt_numpy(md_record *record, md_node *map, md_error *error) {
    const md_node *is_array = md_node_get(map, "nd");
    if (!is_array || is_array->kind != MD_NODE_BOOL)
        return MD_OK;
    const md_node *dtype = md_node_get(map, "type"), *data = md_node_get(map, "data");
    const md_node no_shape = {.kind = MD_NODE_LIST};
    const md_node *shape = is_array->integer ? md_node_get(map, "shape") : &no_shape;
    if (!dtype || !shape || !data || !md_node_is_string(data))
        return MD_OK;
    return md_numpy_node(record, *dtype, *shape, *data, map, error);
}

/* Anything but a container or NEVER_USED. The tags are tried in ascending order. */
static md_node read_scalar(md_record *record, md_cursor *cursor) {
    uint8_t tag = md_cursor_byte(cursor);
    if (tag < FIXMAP || tag >= NEGATIVE_FIXINT)
        return md_node_signed(tag, 1);
    if (tag < NIL)
        return md_record_string(record, cursor, tag - FIXSTR, MD_NODE_STRING);
    if (tag < BIN8)
        return (md_node){.kind = tag == NIL ? MD_NODE_NULL : MD_NODE_BOOL,
                         .integer = tag == BOOL_TRUE};
    if (tag < EXT8)
        return md_record_string(record, cursor, md_cursor_be(cursor, width_of(tag, BIN8)),
                                MD_NODE_BYTES);
    if (tag == FLOAT32 || tag == FLOAT64)
        return md_node_float(md_cursor_be(cursor, 4 * width_of(tag, FLOAT32)),
                             4 * width_of(tag, FLOAT32));
    if (tag >= UINT8 && tag < INT8)
        return md_node_unsigned(md_cursor_be(cursor, width_of(tag, UINT8)));
    if (tag >= INT8 && tag < FIXEXT1)
        return md_node_signed(md_cursor_be(cursor, width_of(tag, INT8)), width_of(tag, INT8));
    if (tag >= STR8)
        return md_record_string(record, cursor, md_cursor_be(cursor, width_of(tag, STR8)),
                                MD_NODE_STRING);
    uint64_t size =
        tag < FLOAT32 ? md_cursor_be(cursor, width_of(tag, EXT8)) : width_of(tag, FIXEXT1);
    md_record_string(record, cursor, size + 1, MD_NODE_BYTES); /* with the byte for its type */
    return md_node_other("a MessagePack extension, such as a timestamp");
}

static md_status fail_short(md_record *record, uint64_t missing, md_error *error) {
    record->missing = MD_MAX(record->missing, missing);
    return md_fail(error, MD_ERROR_SAMPLE, "its MessagePack record is cut short");
}

static md_status read_node(md_record *record, md_cursor *cursor, uint64_t depth, md_node *node,
                           md_error *error) {
    uint64_t count = 0;
    md_node_kind kind = md_msgpack_container(cursor, &count);
    if (kind == MD_NODE_OTHER) {
        if (cursor->left && *cursor->at == NEVER_USED)
            return md_fail(error, MD_ERROR_SAMPLE, "it has a byte that MessagePack never uses");
        *node = read_scalar(record, cursor);
        return cursor->failed ? fail_short(record, 1, error) : MD_OK;
    }
    count *= kind == MD_NODE_MAP ? 2 : 1;
    if (cursor->failed || count > cursor->left)
        return fail_short(record, MD_MAX(count - cursor->left, 1), error);
    if (depth == 0)
        return md_fail(error, MD_ERROR_SAMPLE, "it is nested deeper than the nesting limit");
    *node = (md_node){.kind = kind, .size = (uint32_t)count};
    MD_TRY(md_record_nodes(record, count, &node->items, error));
    for (uint64_t i = 0; i < count; i++)
        MD_TRY(read_node(record, cursor, depth - 1, &node->items[i], error));
    return adopt_numpy(record, node, error);
}

md_status md_msgpack_decode(md_record *record, md_cursor *cursor, md_error *error) {
    uint64_t depth = md_limit_get(MD_LIMIT_NESTING);
    return read_node(record, cursor, MD_MIN(depth, DEEPEST), &record->root, error);
}
