/* For each coefficient of an MCU, the table that codes it and where it is kept. With
 * this, moving on to the next block or component takes no branch. */
#ifndef MD_IMAGE_JPEG_HUFFMAN_TABLES_H
#define MD_IMAGE_JPEG_HUFFMAN_TABLES_H

#include "image/jpeg/huffman.h"

enum {
    /* A lane makes this many look-ups between checks, and so may pass that many blocks: no block
     * takes fewer than two, and the first and last may be partly done. */
    MD_BURST_STEPS = 60,
    MD_BURST_BLOCKS = MD_BURST_STEPS / 2 + 2,
    MD_BURST_REACH = (MD_MCU_BLOCKS + MD_BURST_BLOCKS) * MD_BLOCK_SIZE,
};

/* A zeroed one is ready for md_huffman_tables_build. It must not move after that. */
typedef struct md_huffman_tables {
    /* By the number of a coefficient in the order of the stream, from the start of an MCU. They go
     * on for a burst past its end. */
    const md_lookup *lookup_of[MD_BURST_REACH];
    uint16_t dezigzag[MD_BURST_REACH];
    unsigned period; /* the coefficients after which the tables repeat: an MCU's, or a block's */
    md_huffman dc[MD_CHANNELS], ac[MD_CHANNELS];
} md_huffman_tables;

/* False if one of the frame's tables is no valid code. */
bool md_huffman_tables_build(md_huffman_tables *tables, const md_frame *frame);

#endif
