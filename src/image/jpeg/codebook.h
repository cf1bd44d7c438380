/* For each coefficient of an MCU, the table that codes it and the place where it is kept. With
 * this, moving on to the next block or component takes no branch. */
#ifndef MD_IMAGE_JPEG_CODEBOOK_H
#define MD_IMAGE_JPEG_CODEBOOK_H

#include "image/jpeg/huffman.h"

enum {
    /* A chain makes this many look-ups between checks, and so may pass that many blocks: no block
     * takes fewer than two, and the first and last may be partly done. */
    MD_BURST_STEPS = 60,
    MD_BURST_BLOCKS = MD_BURST_STEPS / 2 + 2,
    MD_CODEBOOK_SIZE = (MD_MCU_BLOCKS + MD_BURST_BLOCKS) * MD_BLOCK_SIZE,
};

/* A zeroed one is ready for md_codebook_build. It must not move after that. */
typedef struct md_codebook {
    /* By the number of a coefficient in the order of the stream, from the start of an MCU. They go
     * on for a burst past its end. */
    const md_lookup *lookup_of[MD_CODEBOOK_SIZE];
    uint16_t place_of[MD_CODEBOOK_SIZE];
    unsigned period; /* the coefficients after which the tables repeat: an MCU's, or a block's */
    md_huffman dc[MD_CHANNELS], ac[MD_CHANNELS];
} md_codebook;

/* False if one of the frame's tables is no valid code. */
bool md_codebook_build(md_codebook *book, const md_frame *frame);

#endif
