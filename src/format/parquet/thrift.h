/* Reading Thrift's compact protocol. Damage, or a value of another type than was asked for, fails
 * the cursor and ends every loop, so a parser checks once at its end.
 *
 *     for (md_thrift field = md_thrift_begin(&cursor); md_thrift_next(&field);)
 *         if (field.id == WANTED)
 *             number = md_thrift_integer(&field);
 */
#ifndef MD_FORMAT_PARQUET_THRIFT_H
#define MD_FORMAT_PARQUET_THRIFT_H

#include "base/cursor.h"
#include "format/parquet/spec.h"

/* A place among a struct's fields or a list's items. */
typedef struct md_thrift {
    md_cursor *cursor;
    int id;       /* of the current field */
    uint8_t type; /* of the current field or item */
    bool unread;
    bool is_list;
    uint64_t left; /* items after the current one; never more than the cursor has bytes */
} md_thrift;

/* Stands before the first field of the struct at `cursor`. */
static inline md_thrift md_thrift_begin(md_cursor *cursor) {
    return (md_thrift){.cursor = cursor};
}

/* Moves on, passing over the current value if it was not read. False at the end. */
bool md_thrift_next(md_thrift *at);

/* Each reads the current value. */
int64_t md_thrift_integer(md_thrift *at);
int32_t md_thrift_count(md_thrift *at); /* an i32 that may not be negative */
int64_t md_thrift_size(md_thrift *at);  /* an i64 that may not be negative */
bool md_thrift_boolean(md_thrift *at);  /* of a field, not of a list */
md_cursor md_thrift_binary(md_thrift *at);

/* These stand before the first field or item. Walk to the end before `at` moves on. */
md_thrift md_thrift_struct(md_thrift *at);
md_thrift md_thrift_list(md_thrift *at);

static inline int64_t md_cursor_zigzag(md_cursor *cursor) {
    uint64_t value = md_cursor_varint(cursor);
    return (int64_t)((value >> 1) ^ -(value & 1));
}

#endif
