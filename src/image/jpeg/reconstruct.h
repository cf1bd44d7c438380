/* From MCUs of coefficients, in the order of the scan, to planes of samples. */
#ifndef MD_IMAGE_JPEG_RECONSTRUCT_H
#define MD_IMAGE_JPEG_RECONSTRUCT_H

#include "image/jpeg/mcu_rows.h"

/* A zeroed one is ready for md_reconstruct_begin. */
typedef struct md_reconstructor {
    md_mcu_rows *planes;
    int row, column; /* of the next MCU */
    int32_t dc[MD_CHANNELS];
    md_quantiser quantisers[MD_CHANNELS];
    uint16_t steps[MD_CHANNELS][MD_BLOCK_SIZE]; /* that the quantisers were made from */
} md_reconstructor;

/* False if a quantisation step is too large for 16-bit arithmetic. */
bool md_reconstruct_begin(md_reconstructor *recon, md_mcu_rows *planes);

/* Takes the next MCUs, which lie within one restart interval, and changes their DC coefficients.
 * False if a block lacks its tag, or its values are out of range. */
bool md_reconstruct_mcus(md_reconstructor *recon, int16_t *blocks, size_t mcu_count);

#endif
