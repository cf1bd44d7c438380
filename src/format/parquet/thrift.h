/* Thrift's compact protocol. Damage, or a value of another type than was asked for, fails a
 * reader's cursor and ends every loop, so a parser checks once at its end.
 *
 *     for (md_thrift field = md_thrift_begin(&cursor); md_thrift_next(&field);)
 *         if (field.id == WANTED)
 *             number = md_thrift_integer(&field);
 */
#ifndef MD_FORMAT_PARQUET_THRIFT_H
#define MD_FORMAT_PARQUET_THRIFT_H

#include "base/byte_writer.h"

typedef enum md_thrift_type {
    MD_THRIFT_STOP,
    MD_THRIFT_TRUE,
    MD_THRIFT_FALSE,
    MD_THRIFT_BYTE,
    MD_THRIFT_I16,
    MD_THRIFT_I32,
    MD_THRIFT_I64,
    MD_THRIFT_DOUBLE,
    MD_THRIFT_BINARY,
    MD_THRIFT_LIST,
    MD_THRIFT_SET,
    MD_THRIFT_MAP,
    MD_THRIFT_STRUCT,
    MD_THRIFT_UUID,
} md_thrift_type;

/* A position among a struct's fields or a list's items. */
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

/* An open struct that is being written: (md_thrift_writer){.out = out}, alone or as a list's item.
 * Its fields are added in the order of their ids, which may rise by at most 15 at a time. */
typedef struct md_thrift_writer {
    md_byte_writer *out;
    int last_id;
} md_thrift_writer;

/* Begins a field, and returns where its value goes. A boolean's value is its type. */
md_byte_writer *md_thrift_put_field(md_thrift_writer *at, int id, md_thrift_type type);

void md_thrift_put_i32(md_thrift_writer *at, int id, int32_t value);
void md_thrift_put_i64(md_thrift_writer *at, int id, int64_t value);
void md_thrift_put_text(md_thrift_writer *at, int id, const char *text);
void md_thrift_put_end(md_thrift_writer *at);

/* End the struct, or put all the list's items, before `at` goes on. */
md_thrift_writer md_thrift_put_struct(md_thrift_writer *at, int id);
void md_thrift_put_list(md_thrift_writer *at, int id, md_thrift_type item_type, size_t count);

#endif
