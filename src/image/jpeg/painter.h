/* From MCUs of coefficients, in the order of the scan, to a band's samples. */
#ifndef MD_IMAGE_JPEG_PAINTER_H
#define MD_IMAGE_JPEG_PAINTER_H

#include "image/jpeg/band.h"

/* A zeroed one is ready for md_painter_begin. */
typedef struct md_painter {
    md_band *band;
    int row, column; /* of the next MCU */
    int32_t dc[MD_CHANNELS];
    md_quantiser quantisers[MD_CHANNELS];
    uint16_t steps[MD_CHANNELS][MD_BLOCK_SIZE]; /* that the quantisers were made from */
} md_painter;

/* False if a quantisation step is too large for 16-bit arithmetic. */
bool md_painter_begin(md_painter *painter, md_band *band);

/* Takes the next MCUs, which lie within one restart interval, and changes their DC coefficients.
 * False if a block lacks its tag, or its values are out of range. */
bool md_painter_take(md_painter *painter, int16_t *blocks, size_t mcu_count);

#endif
