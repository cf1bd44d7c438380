/* What the stages of the baseline decoder share: a file's description, and a block's layout.
 * docs/jpeg.md describes the whole. Section numbers are those of ITU-T T.81. */
#ifndef MD_IMAGE_JPEG_FRAME_H
#define MD_IMAGE_JPEG_FRAME_H

#include "base/cursor.h"
#include "image/picture.h"

enum {
    MD_BLOCK_SIDE = 8,
    MD_BLOCK_SIZE = 64,
    MD_MCU_BLOCKS = 6, /* at most: four of luma, and one of each chroma */
    MD_LONGEST_CODE = 16,
    MD_SYMBOLS = 256,
};

/* A Huffman table as the file has it (B.2.4.2). */
typedef struct md_code_list {
    const uint8_t *counts;  /* of the codes of each length, from 1 to MD_LONGEST_CODE */
    const uint8_t *symbols; /* MD_SYMBOLS of them, the unused ones zero */
} md_code_list;

typedef struct md_component {
    const uint16_t *steps; /* of quantisation, row by row */
    md_code_list dc, ac;
} md_component;

/* An 8-bit sequential image, grey or YCbCr, with all its components in one Huffman-coded scan. */
typedef struct md_frame {
    int size[MD_AXES];
    int luma_blocks[MD_AXES]; /* in an MCU: 1 by 1, 2 by 1, or 2 by 2 */
    int component_count;      /* 1 or 3 */
    md_component components[MD_CHANNELS];
    int restart_interval; /* in MCUs; 0 for none */
    md_cursor scan;       /* from its first coded byte to the end of the file */
} md_frame;

static inline int md_frame_mcu_blocks(const md_frame *frame) {
    return frame->luma_blocks[MD_X] * frame->luma_blocks[MD_Y] + frame->component_count - 1;
}

/* The component that has this block of each MCU. */
static inline int md_frame_component_of(const md_frame *frame, int block) {
    int after_luma = block - frame->luma_blocks[MD_X] * frame->luma_blocks[MD_Y];
    return after_luma < 0 ? 0 : after_luma + 1;
}

/* How many MCUs hold the first `pixels` pixels along an axis. */
static inline int md_frame_mcus(const md_frame *frame, int axis, int pixels) {
    int side = frame->luma_blocks[axis] * MD_BLOCK_SIDE;
    return (pixels + side - 1) / side;
}

/* Where in its block the coefficient of that row and column is kept. The IDCT multiplies
 * frequencies in the pairs (0, 4), (2, 6), (1, 3) and (5, 7), so each pair of rows is interleaved,
 * and the columns are in that order too. */
static inline int md_block_index(int row, int column) {
    static const uint8_t rank[MD_BLOCK_SIDE] = {0, 4, 2, 5, 1, 6, 3, 7};
    return rank[row] / 2 * 2 * MD_BLOCK_SIDE + rank[column] * 2 + rank[row] % 2;
}

/* Entropy decoding leaves a block's DC difference with this added. No AC coefficient comes near it,
 * so a block that lacks it shows that the stream went wrong there, at no cost for each symbol. */
enum {
    MD_DC_TAG = 0x4000,
    MD_DC_BITS = 11, /* the longest differences and coefficients of 8-bit images (F.1.2) */
    MD_AC_BITS = 10,
};

#endif
