/* Undoes PNG's filters (its specification's section 9) on pixels of four bytes. Any thread. */
#ifndef MD_IMAGE_PNG_UNFILTER_H
#define MD_IMAGE_PNG_UNFILTER_H

#include "image/picture.h"

typedef enum md_png_filter {
    MD_FILTER_NONE,
    MD_FILTER_SUB,
    MD_FILTER_UP,
    MD_FILTER_AVERAGE,
    MD_FILTER_PAETH,
} md_png_filter;

enum {
    MD_BAND_ROWS = 4,
    MD_BAND_MARGIN = MD_BAND_ROWS - 1,
};

/* Changes MD_BAND_ROWS rows of `picture` in place, from row `top`, which follows a finished one.
 * All five have MD_BAND_MARGIN more pixels on each side: zeros on the left, and any on the right.
 * The bits of `opaque` are set in each result. */
void md_unfilter_band(const md_picture *picture, int top, const md_png_filter filters[MD_BAND_ROWS],
                      uint32_t opaque);

#endif
