/* From a scan's bytes to plain bits, one restart interval at a time. */
#ifndef MD_IMAGE_JPEG_UNSTUFF_H
#define MD_IMAGE_JPEG_UNSTUFF_H

#include "base/cursor.h"

/* Copies `scan` up to its next marker, without the zero that follows each 0xff (B.1.1.5). `to` has
 * room for all of `scan`. Returns how many bytes it wrote. */
size_t md_unstuff(md_cursor *scan, uint8_t *to);

/* Passes over the marker that ends the interval with that number; false if something else comes. */
bool md_unstuff_restart(md_cursor *scan, size_t interval);

#endif
