/* Markers, and taking coded bits from between them (B.1.1). */
#ifndef MD_IMAGE_JPEG_UNSTUFF_H
#define MD_IMAGE_JPEG_UNSTUFF_H

#include "base/cursor.h"

/* A marker is MD_ESCAPE and then one of the others. */
enum {
    MD_ESCAPE = 0xff,
    MD_DEFINE_CODES = 0xc4,
    MD_FIRST_RESTART = 0xd0,
    MD_END_OF_IMAGE = 0xd9,
    MD_START_OF_SCAN = 0xda,
};

/* Copies `from` up to its next marker, without the zero that follows each 0xff (B.1.1.5). Returns
 * how many bytes it wrote. */
static inline size_t md_unstuff(md_cursor *from, uint8_t *to) {
    static const uint8_t stuffed[] = {MD_ESCAPE, 0};
    md_cursor rest = *from;
    size_t size = 0;
    for (;;) {
        const uint8_t *escape = memchr(rest.at, MD_ESCAPE, rest.left);
        size_t run = escape ? (size_t)(escape - rest.at) : rest.left;
        memcpy(to + size, rest.at, run);
        md_cursor_take(&rest, run);
        size += run;
        if (!md_cursor_match(&rest, stuffed, sizeof stuffed))
            break;
        to[size++] = MD_ESCAPE;
    }
    *from = rest;
    return size;
}

#endif
