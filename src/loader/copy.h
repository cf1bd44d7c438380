/* Random access to blocks that can only be read whole, through a copy of their rows on disk.
 *
 * Each block is a file that is named by its number. It holds where each row begins and where the
 * last ends, in 8 bytes each, and then the rows, each followed by its CRC-32. Only this machine
 * reads it, so numbers are in its byte order. Any thread of any process may call. */
#ifndef MD_LOADER_COPY_H
#define MD_LOADER_COPY_H

#include "loader/view.h"

/* Copies those of the view's blocks that `folder` lacks. */
md_status md_copy_make(const md_view *view, const md_copy_options *options, md_error *error);

/* Reads one row. A file that is missing or damaged is made again. */
md_status md_copy_read(const md_view *view, const char *folder, md_location location,
                       md_rows **rows, md_error *error);

#endif
