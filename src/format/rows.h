/* Values that were read: some columns of a run of rows. One thread fills them; after that, any
 * number may read. */
#ifndef MD_FORMAT_ROWS_H
#define MD_FORMAT_ROWS_H

#include "base/arena.h"

typedef enum md_value_state {
    MD_VALUE_NULL, /* stored as null, or missing from this sample */
    MD_VALUE_PRESENT,
    MD_VALUE_BAD, /* this value alone is unusable, and `reason` says why */
} md_value_state;

/* Its field's type says which member holds it. */
typedef struct md_value {
    union {
        int64_t integer;     /* booleans and integers */
        double real;         /* floats */
        const uint8_t *data; /* text, bytes, .npy; or a list's elements, packed, maybe unaligned */
        const char *reason;
    };
    uint32_t size; /* of `data`, in bytes */
    md_value_state state;
} md_value;

typedef struct md_rows {
    md_refcount refcount;
    int64_t count;
    size_t width;
    md_arena arena; /* owns or holds what values point to, unless the shard does */
    md_value values[];
} md_rows;

/* Rows of null values with one holder, or NULL. */
md_rows *md_rows_new(int64_t count, size_t width);
md_rows *md_rows_retain(md_rows *rows);
void md_rows_release(md_rows *rows);

/* The memory that they keep alive. */
size_t md_rows_bytes(const md_rows *rows);

/* `row` and `column` count from the first that was read. */
static inline md_value *md_rows_at(md_rows *rows, int64_t row, size_t column) {
    return &rows->values[(size_t)row * rows->width + column];
}

static inline md_value md_value_integer(int64_t integer) {
    return (md_value){.integer = integer, .state = MD_VALUE_PRESENT};
}

static inline md_value md_value_real(double real) {
    return (md_value){.real = real, .state = MD_VALUE_PRESENT};
}

/* `reason` is a literal or lies in the rows' arena. NULL stands for a value or a reason that
 * found no memory there, which fails the whole read. */
static inline md_value md_value_bad(const char *reason) {
    return (md_value){.reason = reason ? reason : "it cannot be read", .state = MD_VALUE_BAD};
}

static inline md_value md_value_bytes(const void *data, size_t size) {
    if (size > UINT32_MAX)
        return md_value_bad("it is larger than 4 GB");
    return (md_value){.data = data, .size = (uint32_t)size, .state = MD_VALUE_PRESENT};
}

#endif
