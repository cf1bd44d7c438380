/* What the stages of our decoder share: a file's description, and a block's layout.
 * docs/internals/decoders.md describes the whole. Section numbers are those of ITU-T T.81. */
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
    MD_CODE_SLOTS = 4, /* for DC tables, and as many for AC */
};

/* A Huffman table as the file has it (B.2.4.2). */
typedef struct md_code_list {
    const uint8_t *counts;  /* of the codes of each length, from 1 to MD_LONGEST_CODE */
    const uint8_t *symbols; /* one for each code, and MD_SYMBOLS at most */
} md_code_list;

typedef struct md_component {
    int id;
    const uint16_t *steps; /* of quantisation, row by row */
    md_code_list dc, ac;   /* unless it is progressive */
} md_component;

/* An 8-bit Huffman-coded image, grey or YCbCr: progressive, or all in one sequential scan. */
typedef struct md_frame {
    int size[MD_AXES];
    int luma_blocks[MD_AXES]; /* in an MCU: 1 by 1, 2 by 1, or 2 by 2 */
    int component_count;      /* 1 or 3 */
    md_component components[MD_CHANNELS];
    int restart_interval; /* in MCUs; 0 for none */
    bool is_progressive;
    md_code_list codes[2][MD_CODE_SLOTS]; /* DC and AC, before the first scan; or NULL counts */
    /* To the end of the file: from its first coded byte or, if progressive, its first scan's
     * marker. */
    md_cursor scan;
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

/* That index, for each coefficient in the order of the stream (figure A.6). */
static const uint8_t md_dezigzag[MD_BLOCK_SIZE] = {
    0,  8,  32, 16, 40, 4,  10, 36, 24, 33, 1,  41, 20, 42, 2,  12, 34, 26, 37, 9,  48, 17,
    56, 5,  43, 18, 44, 6,  14, 38, 28, 35, 11, 52, 25, 49, 57, 21, 58, 3,  45, 22, 46, 30,
    39, 13, 50, 27, 53, 59, 19, 60, 7,  47, 15, 54, 29, 51, 61, 23, 62, 31, 55, 63,
};

/* Sequential decoding leaves a block's DC difference with this added. No AC coefficient comes near
 * it, so a block that lacks it shows that the stream went wrong there, at no cost for each symbol.
 */
enum {
    MD_DC_TAG = 0x4000,
    MD_DC_BITS = 11, /* the longest differences and coefficients of 8-bit images (F.1.2) */
    MD_AC_BITS = 10,
};

#endif
