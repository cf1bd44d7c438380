/* The bounds-checked reader through which every format is parsed.
 *
 * A read past the end sets `failed`, empties the cursor, and gives 0 or NULL, so a parser can read
 * a whole record and check once. */
#ifndef MD_BASE_CURSOR_H
#define MD_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian CPUs are supported");

typedef struct md_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
} md_cursor;

static inline md_cursor md_cursor_over(const void *data, size_t size) {
    return (md_cursor){.at = data, .left = size};
}

static inline void md_cursor_fail(md_cursor *cursor) {
    cursor->failed = true;
    cursor->left = 0;
}

/* Passes over `size` bytes, and returns the first. */
static inline const uint8_t *md_cursor_take(md_cursor *cursor, uint64_t size) {
    if (size > cursor->left) {
        md_cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return start;
}

/* Passes over `size` bytes, and returns a cursor over them alone. */
static inline md_cursor md_cursor_split(md_cursor *cursor, uint64_t size) {
    const uint8_t *start = md_cursor_take(cursor, size);
    return (md_cursor){.at = start, .left = cursor->failed ? 0 : size, .failed = cursor->failed};
}

/* A little-endian unsigned integer of up to 8 bytes. */
static inline uint64_t md_cursor_le(md_cursor *cursor, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = md_cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

/* A big-endian unsigned integer of 1 to 8 bytes. */
static inline uint64_t md_cursor_be(md_cursor *cursor, size_t size) {
    return __builtin_bswap64(md_cursor_le(cursor, size)) >> (64 - 8 * size);
}

static inline uint8_t md_cursor_byte(md_cursor *cursor) {
    return (uint8_t)md_cursor_le(cursor, 1);
}

/* An unsigned LEB128 integer, as Thrift, Snappy and Protocol Buffers write them. */
static inline uint64_t md_cursor_varint(md_cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = md_cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    md_cursor_fail(cursor);
    return 0;
}

/* Passes over `bytes` if they come next. Never fails the cursor. */
static inline bool md_cursor_match(md_cursor *cursor, const void *bytes, size_t size) {
    if (size > cursor->left || memcmp(cursor->at, bytes, size) != 0)
        return false;
    md_cursor_take(cursor, size);
    return true;
}

/* Whether what is left is exactly `text`. */
static inline bool md_cursor_equals(md_cursor cursor, const char *text) {
    return md_cursor_match(&cursor, text, strlen(text)) && !cursor.left;
}

/* ---- What byte_writer.h writes ---- */

static inline uint64_t md_cursor_zigzag(md_cursor *cursor) {
    uint64_t number = md_cursor_varint(cursor);
    return (number >> 1) ^ (0 - (number & 1));
}

/* Text inside the cursor's bytes; "" after a failure. */
static inline const char *md_cursor_text(md_cursor *cursor) {
    const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
    if (end)
        return (const char *)md_cursor_take(cursor, (size_t)(end - cursor->at) + 1);
    md_cursor_fail(cursor);
    return "";
}

/* The same, but NULL for "". */
static inline const char *md_cursor_optional_text(md_cursor *cursor) {
    const char *text = md_cursor_text(cursor);
    return text[0] ? text : NULL;
}

/* A count of things that each take a byte or more of what is left; 0 after a failure. */
static inline size_t md_cursor_count(md_cursor *cursor) {
    uint64_t count = md_cursor_varint(cursor);
    if (count > cursor->left)
        md_cursor_fail(cursor);
    return cursor->failed ? 0 : count;
}

/* Turns the previous name, of `*size` bytes, into the next, and terminates it. */
static inline void md_cursor_name(md_cursor *cursor, char *name, size_t *size, size_t capacity) {
    uint64_t shared = md_cursor_varint(cursor), rest = md_cursor_varint(cursor);
    const uint8_t *bytes = md_cursor_take(cursor, rest);
    if (!bytes || cursor->failed || shared > *size || rest >= capacity - shared) {
        md_cursor_fail(cursor);
        *size = 0;
    } else {
        memcpy(name + shared, bytes, rest);
        *size = shared + rest;
    }
    name[*size] = '\0';
}

#endif
