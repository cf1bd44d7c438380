#include "format/parquet/thrift.h"

#include "base/numbers.h"

enum {
    TYPE_MASK = 0x0f,
    LONG_LIST = 15, /* in place of a list's size, which then follows */
};

static bool advance(md_thrift *at) {
    if (at->is_list) {
        at->unread = at->left > 0 && !at->cursor->failed;
        at->left -= at->unread;
        return at->unread;
    }
    uint8_t byte = md_cursor_byte(at->cursor);
    at->type = byte & TYPE_MASK;
    if (at->type != MD_THRIFT_STOP)
        at->id =
            (int16_t)(byte >> 4 ? at->id + (byte >> 4) : (int64_t)md_cursor_zigzag(at->cursor));
    at->unread = at->type != MD_THRIFT_STOP && !at->cursor->failed;
    return at->unread;
}

static md_thrift begin_list(md_cursor *cursor) {
    uint8_t byte = md_cursor_byte(cursor);
    uint64_t count = byte >> 4 == LONG_LIST ? md_cursor_varint(cursor) : byte >> 4U;
    if (count > cursor->left) {
        md_cursor_fail(cursor);
        count = 0;
    }
    return (md_thrift){.cursor = cursor, .type = byte & TYPE_MASK, .is_list = true, .left = count};
}

static void skip_value(md_cursor *cursor, int type, bool is_item, uint64_t depth);

static void skip_children(md_thrift at, uint64_t depth) {
    while (advance(&at))
        skip_value(at.cursor, at.type, at.is_list, depth + 1);
}

static void skip_map(md_cursor *cursor, uint64_t depth) {
    uint64_t count = md_cursor_varint(cursor);
    uint8_t types = count ? md_cursor_byte(cursor) : 0;
    for (; count > 0 && !cursor->failed; count--) {
        skip_value(cursor, types >> 4, true, depth + 1);
        skip_value(cursor, types & TYPE_MASK, true, depth + 1);
    }
}

static void skip_value(md_cursor *cursor, int type, bool is_item, uint64_t depth) {
    /* A boolean takes a byte in a list, but a field's value is its type. */
    const uint8_t sizes[] = {[MD_THRIFT_TRUE] = is_item,
                             [MD_THRIFT_FALSE] = is_item,
                             [MD_THRIFT_BYTE] = 1,
                             [MD_THRIFT_DOUBLE] = 8,
                             [MD_THRIFT_UUID] = 16};
    if (type == MD_THRIFT_STOP || type > MD_THRIFT_UUID || depth > md_limit_get(MD_LIMIT_NESTING))
        md_cursor_fail(cursor);
    else if (type >= MD_THRIFT_I16 && type <= MD_THRIFT_I64)
        md_cursor_varint(cursor);
    else if (type == MD_THRIFT_LIST || type == MD_THRIFT_SET)
        skip_children(begin_list(cursor), depth);
    else if (type == MD_THRIFT_MAP)
        skip_map(cursor, depth);
    else if (type == MD_THRIFT_STRUCT)
        skip_children(md_thrift_begin(cursor), depth);
    else
        md_cursor_take(cursor, type == MD_THRIFT_BINARY ? md_cursor_varint(cursor) : sizes[type]);
}

bool md_thrift_next(md_thrift *at) {
    if (at->unread)
        skip_value(at->cursor, at->type, at->is_list, 0);
    return advance(at);
}

static md_cursor *claim(md_thrift *at, md_thrift_type lowest, md_thrift_type highest) {
    if (at->type < lowest || at->type > highest)
        md_cursor_fail(at->cursor);
    at->unread = false;
    return at->cursor;
}

int64_t md_thrift_integer(md_thrift *at) {
    md_cursor *cursor = claim(at, MD_THRIFT_BYTE, MD_THRIFT_I64);
    return at->type == MD_THRIFT_BYTE ? (int8_t)md_cursor_byte(cursor)
                                      : (int64_t)md_cursor_zigzag(cursor);
}

static int64_t read_up_to(md_thrift *at, int64_t highest) {
    int64_t value = md_thrift_integer(at);
    if (value >= 0 && value <= highest)
        return value;
    md_cursor_fail(at->cursor);
    return 0;
}

int32_t md_thrift_count(md_thrift *at) {
    return (int32_t)read_up_to(at, INT32_MAX);
}

int64_t md_thrift_size(md_thrift *at) {
    return read_up_to(at, INT64_MAX);
}

bool md_thrift_boolean(md_thrift *at) {
    claim(at, MD_THRIFT_TRUE, MD_THRIFT_FALSE);
    return at->type == MD_THRIFT_TRUE;
}

md_cursor md_thrift_binary(md_thrift *at) {
    md_cursor *cursor = claim(at, MD_THRIFT_BINARY, MD_THRIFT_BINARY);
    return md_cursor_split(cursor, md_cursor_varint(cursor));
}

md_thrift md_thrift_struct(md_thrift *at) {
    return md_thrift_begin(claim(at, MD_THRIFT_STRUCT, MD_THRIFT_STRUCT));
}

md_thrift md_thrift_list(md_thrift *at) {
    return begin_list(claim(at, MD_THRIFT_LIST, MD_THRIFT_SET));
}

md_byte_writer *md_thrift_put_field(md_thrift_writer *at, int id, md_thrift_type type) {
    md_put_le(at->out, (uint64_t)(id - at->last_id) << 4 | type, 1);
    at->last_id = id;
    return at->out;
}

void md_thrift_put_i32(md_thrift_writer *at, int id, int32_t value) {
    md_put_zigzag(md_thrift_put_field(at, id, MD_THRIFT_I32), (uint64_t)value);
}

void md_thrift_put_i64(md_thrift_writer *at, int id, int64_t value) {
    md_put_zigzag(md_thrift_put_field(at, id, MD_THRIFT_I64), (uint64_t)value);
}

void md_thrift_put_text(md_thrift_writer *at, int id, const char *text) {
    md_put_sized(md_thrift_put_field(at, id, MD_THRIFT_BINARY), text, strlen(text));
}

void md_thrift_put_end(md_thrift_writer *at) {
    md_put_le(at->out, MD_THRIFT_STOP, 1);
}

md_thrift_writer md_thrift_put_struct(md_thrift_writer *at, int id) {
    return (md_thrift_writer){.out = md_thrift_put_field(at, id, MD_THRIFT_STRUCT)};
}

void md_thrift_put_list(md_thrift_writer *at, int id, md_thrift_type item_type, size_t count) {
    md_put_le(md_thrift_put_field(at, id, MD_THRIFT_LIST),
              MD_MIN(count, (size_t)LONG_LIST) << 4 | item_type, 1);
    if (count >= LONG_LIST)
        md_put_varint(at->out, count);
}
