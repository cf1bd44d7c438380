/* Values that were read: some columns of a run of rows. One thread fills them; after that, any
 * number may read. */
#ifndef MD_FORMAT_ROWS_H
#define MD_FORMAT_ROWS_H

#include "base/arena.h"
#include "base/half.h"
#include "base/type.h"

typedef enum md_value_state {
    MD_VALUE_NULL, /* stored as null, or missing from this sample */
    MD_VALUE_PRESENT,
    MD_VALUE_BAD,    /* this value alone is unusable, and `reason` says why */
    MD_VALUE_NESTED, /* a list of numbers that has a null in it: `data` is MessagePack */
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
    struct md_rows_slot *slot; /* in which they were offered, or NULL */
    uint32_t head;      /* unless it is 0, a format may cut a longer value to just so many bytes */
    md_buffer *mapping; /* in which this lies, if it is large */
    md_arena arena;     /* owns or holds what values point to, unless the shard does */
    md_value values[];
} md_rows;

/* Rows of null values with one holder, or NULL. */
md_rows *md_rows_new(int64_t count, size_t width);
md_rows *md_rows_retain(md_rows *rows);
void md_rows_release(md_rows *rows);

/* Where others can find some rows for as long as those have a holder. It must outlast them, and a
 * zeroed one is empty. Any thread may use it. */
typedef struct md_rows_slot {
    md_rows *rows;
    int64_t first;
} md_rows_slot;

/* For rows that no other thread has yet. */
void md_rows_offer(md_rows_slot *slot, md_rows *rows, int64_t first);

/* The rows, with a holder added, if they are these; or else NULL. */
md_rows *md_rows_find(md_rows_slot *slot, int64_t first, int64_t count);

/* The memory that they keep alive. */
size_t md_rows_bytes(const md_rows *rows);

/* `row` and `column` count from the first that was read. */
static inline md_value *md_rows_at(md_rows *rows, int64_t row, size_t column) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a dataset with a width has its rows */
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

/* Whether its values have `data`: they are text, bytes, .npy files, lists or nested. */
static inline bool md_field_has_data(const md_field *field) {
    return field->is_list || !md_type_is_number(field->type);
}

/* One number of any type that a format stores, from an address that may be unaligned. */
static inline md_value md_value_of_element(md_type type, const void *element) {
#define LOADED(c_type) (*(c_type *)memcpy(&(c_type){0}, element, sizeof(c_type)))
    switch (type) {
    case MD_TYPE_BOOL:
        return md_value_integer(LOADED(uint8_t) != 0);
    case MD_TYPE_INT8:
        return md_value_integer(LOADED(int8_t));
    case MD_TYPE_UINT8:
        return md_value_integer(LOADED(uint8_t));
    case MD_TYPE_INT16:
        return md_value_integer(LOADED(int16_t));
    case MD_TYPE_UINT16:
        return md_value_integer(LOADED(uint16_t));
    case MD_TYPE_INT32:
        return md_value_integer(LOADED(int32_t));
    case MD_TYPE_UINT32:
        return md_value_integer(LOADED(uint32_t));
    case MD_TYPE_FLOAT16:
        return md_value_real(md_half_value(LOADED(uint16_t)));
    case MD_TYPE_FLOAT32:
        return md_value_real(LOADED(float));
    case MD_TYPE_FLOAT64:
        return md_value_real(LOADED(double));
    default:
        return md_value_integer(LOADED(int64_t));
    }
#undef LOADED
}

/* The reverse. */
static inline void md_value_to_element(md_value number, md_type type, void *element) {
    if (type == MD_TYPE_FLOAT16)
        number.integer = md_half_bits(number.real);
    else if (type == MD_TYPE_FLOAT32)
        memcpy(&number.integer, &(float){(float)number.real}, sizeof(float));
    memcpy(element, &number.integer, md_type_size(type));
}

#endif
