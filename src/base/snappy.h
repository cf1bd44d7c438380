/* Snappy's raw format (format_description.txt in google/snappy). Any thread may call. */
#ifndef MD_BASE_SNAPPY_H
#define MD_BASE_SNAPPY_H

#include "base/cursor.h"
#include "minimal_dataset.h"

/* With `whole`, an MD_ERROR_FORMAT unless `input` is one well-formed stream of exactly `size`
 * bytes. Without, it gives the first `size` bytes of a stream that may be cut short. */
md_status md_snappy_expand(md_cursor input, uint8_t *output, size_t size, bool whole);

#endif
