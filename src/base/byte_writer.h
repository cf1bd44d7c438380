/* Building bytes in memory: numbers, text and JSON. cursor.h reads them back. */
#ifndef MD_BASE_BYTE_WRITER_H
#define MD_BASE_BYTE_WRITER_H

#include "base/cursor.h"
#include "base/vector.h"

/* Appends to `bytes`. Running out of memory sets `failed`, so a record needs only one check. A
 * zeroed one is empty, and free(bytes.items) ends it. */
typedef struct md_byte_writer {
    md_bytes bytes;
    bool failed;
} md_byte_writer;

static inline void md_put_bytes(md_byte_writer *out, const void *data, size_t size) {
    md_error ignored;
    if (md_bytes_append(&out->bytes, data, size, &ignored) != MD_OK)
        out->failed = true;
}

/* A little-endian integer of up to 8 bytes. */
static inline void md_put_le(md_byte_writer *out, uint64_t number, size_t size) {
    md_put_bytes(out, &number, size);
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

/* The bytes, after their size. */
static inline void md_put_sized(md_byte_writer *out, const void *data, size_t size) {
    md_put_varint(out, size);
    md_put_bytes(out, data, size);
}

/* With its terminator. */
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
    md_put_sized(out, name + shared, size - shared);
}

/* Appends formatted text of under 256 bytes, with no terminator. */
void md_put_printf(md_byte_writer *out, const char *format, ...) MD_PRINTF(2);

/* Appends UTF-8 as a JSON string. */
void md_put_json(md_byte_writer *out, const void *text, size_t size);

/* Terminates the bytes, without counting that. NULL if memory ran out. */
const char *md_byte_writer_string(md_byte_writer *out);

static inline md_status md_byte_writer_status(const md_byte_writer *out, md_error *error) {
    return out->failed ? md_fail_memory(error) : MD_OK;
}

#endif
