/* The buffer through which a scan reads small pieces of a file. One thread at a time. Bytes are
 * good until the next call that may read. */
#ifndef MD_STORAGE_READAHEAD_H
#define MD_STORAGE_READAHEAD_H

#include "base/cursor.h"
#include "storage/storage.h"

/* Set `object` and `limit`, and zero the rest. */
typedef struct md_readahead {
    md_object *object;
    uint64_t limit; /* no read-ahead goes past it */
    md_buffer *buffer;
    uint64_t start, size; /* of what the buffer holds */
} md_readahead;

/* What it holds from `offset` on, which may be nothing. */
static inline md_cursor md_readahead_peek(const md_readahead *ahead, uint64_t offset) {
    uint64_t skipped = offset - ahead->start;
    if (!ahead->buffer || offset < ahead->start || skipped > ahead->size)
        return md_cursor_over("", 0);
    return md_cursor_over(ahead->buffer->data + skipped, ahead->size - skipped);
}

/* Points to `size` bytes. Where pieces lie close together, reads grow large; where they lie far
 * apart, what is between is skipped. */
md_status md_readahead_read(md_readahead *ahead, uint64_t offset, uint64_t size,
                            const uint8_t **data, md_error *error);

/* Reads exactly this range, for a scan that knows best how much to take. */
md_status md_readahead_fill(md_readahead *ahead, uint64_t offset, uint64_t size, md_error *error);

/* For a scan that skips nothing: holds at least `size` bytes from `offset`, or all that are left
 * before the limit. Reads are large, and no byte is read twice. */
md_status md_readahead_stream(md_readahead *ahead, uint64_t offset, uint64_t size, md_error *error);

void md_readahead_free(md_readahead *ahead);

#endif
