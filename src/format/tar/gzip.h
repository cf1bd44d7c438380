/* Compressed tars, which have no random access until they are unpacked. */
#ifndef MD_FORMAT_TAR_GZIP_H
#define MD_FORMAT_TAR_GZIP_H

#include "format/format.h"
#include "format/paths.h"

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
