/* Compressed tars, which have no random access until they are unpacked. */
#ifndef MD_FORMAT_TAR_GZIP_H
#define MD_FORMAT_TAR_GZIP_H

#include "format/archive/paths.h"
#include "format/format.h"

/* Inflates the start of a gzip file until `output` is full. False if it cannot be filled. */
bool md_gzip_peek(const uint8_t *head, size_t size, uint8_t *output, size_t output_size);

typedef struct md_unpacked {
    char path[MD_MAX_PATH];
    /* -1 for a file in the cache. Else the file has no name, and lasts until the caller closes
     * this descriptor. */
    int descriptor;
} md_unpacked;

/* Unpacks `url` into the cache unless it is there, or without a writable cache into $TMPDIR. */
md_status md_gzip_unpack(const md_open_context *context, const char *url, md_unpacked *unpacked,
                         md_error *error);

#endif
