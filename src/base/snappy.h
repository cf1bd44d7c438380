/* Snappy's raw format (format_description.txt in google/snappy). Any thread may call. */
#ifndef MD_BASE_SNAPPY_H
#define MD_BASE_SNAPPY_H

#include "base/cursor.h"

/* False unless `input` is one well-formed stream of exactly `size` bytes. */
bool md_snappy_decompress(md_cursor input, uint8_t *output, size_t size);

/* The first `size` bytes of a stream, which may be cut short. False if it yields fewer. */
bool md_snappy_decompress_start(md_cursor input, uint8_t *output, size_t size);

#endif
