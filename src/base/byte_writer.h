/* The numbers and text of which stored indexes are made: LEB128, and terminated strings. */
#ifndef MD_BASE_BYTE_WRITER_H
#define MD_BASE_BYTE_WRITER_H

#include "base/cursor.h"
#include "base/vector.h"

/* Appends to `bytes`. Running out of memory sets `failed`, so a record needs only one check. */
typedef struct md_byte_writer {
    md_bytes bytes;
    bool failed;
} md_byte_writer;

static inline void md_put_bytes(md_byte_writer *out, const void *data, size_t size) {
    md_error ignored;
    if (md_bytes_append(&out->bytes, data, size, &ignored) != MD_OK)
        out->failed = true;
}

static inline void md_put_varint(md_byte_writer *out, uint64_t number) {
    uint8_t encoded[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        encoded[size++] = (uint8_t)(number | 0x80);
    encoded[size++] = (uint8_t)number;
    md_put_bytes(out, encoded, size);
}

/* A two's-complement difference, zigzagged so that one near zero is short. */
static inline void md_put_zigzag(md_byte_writer *out, uint64_t number) {
    md_put_varint(out, (number << 1) ^ (0 - (number >> 63)));
}

static inline void md_put_text(md_byte_writer *out, const char *text) {
    md_put_bytes(out, text, strlen(text) + 1);
}

/* `name`, as how much it shares with `previous`, and the rest. */
static inline void md_put_name(md_byte_writer *out, const char *previous, size_t previous_size,
                               const char *name, size_t size) {
    size_t shared = 0;
    while (shared < size && shared < previous_size && name[shared] == previous[shared])
        shared++;
    md_put_varint(out, shared);
    md_put_varint(out, size - shared);
    md_put_bytes(out, name + shared, size - shared);
}

static inline md_status md_byte_writer_status(const md_byte_writer *out, md_error *error) {
    return out->failed ? md_fail_memory(error) : MD_OK;
}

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
