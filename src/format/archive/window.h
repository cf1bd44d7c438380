/* Forward reads of small pieces, as a scan makes them. Where they lie close together, reads grow
 * large; where they lie far apart, what is between is skipped. One thread at a time. */
#ifndef MD_FORMAT_ARCHIVE_WINDOW_H
#define MD_FORMAT_ARCHIVE_WINDOW_H

#include "storage/storage.h"

/* Set `object` and `limit`, and zero the rest. */
typedef struct md_window {
    md_object *object;
    uint64_t limit; /* no read-ahead goes past it */
    md_buffer *buffer;
    uint64_t start, size; /* of what the buffer holds */
} md_window;

/* Points to `size` bytes, which are good until the next call. */
md_status md_window_read(md_window *window, uint64_t offset, uint64_t size, const uint8_t **data,
                         md_error *error);

void md_window_free(md_window *window);

#endif
