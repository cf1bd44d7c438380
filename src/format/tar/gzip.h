/* Compressed tars, which have no random access until they are unpacked. */
#ifndef MD_FORMAT_TAR_GZIP_H
#define MD_FORMAT_TAR_GZIP_H

#include "format/format.h"
#include "format/paths.h"

/* Unpacks `url` into the cache unless it is there, and gives the copy's path and the file's
 * version. Without a writable cache it makes a file in $TMPDIR that has no name, and sets
 * `descriptor`, which is -1 at first. That file lasts until the caller closes it, after a failure
 * too. */
md_status md_gzip_unpack(const md_open_context *context, const char *url, char path[MD_MAX_PATH],
                         int *descriptor, uint64_t *version, md_error *error);

#endif
