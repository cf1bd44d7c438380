/* Our decoder's inner loops, in a table that plain C fills and each CPU tier overwrites.
 * Every tier gives the same bytes. Any thread may call them. */
#ifndef MD_IMAGE_JPEG_KERNELS_H
#define MD_IMAGE_JPEG_KERNELS_H

#include "image/jpeg/huffman_state.h"

/* libjpeg's accurate IDCT, multiplied out: outputs i and 7 - i of a pass are the sum and the
 * difference of an even part and an odd one. Row i has their weights for each pair of frequencies,
 * (0, 4), (2, 6), (1, 3) and (5, 7). No 16-bit inputs overflow 32 bits. */
static const int16_t md_idct_weights[4][4][2] = {
    {{8192, 8192}, {10703, 4433}, {11363, 9633}, {6437, 2260}},
    {{8192, -8192}, {4433, -10704}, {9633, -2259}, {-11362, -6436}},
    {{8192, -8192}, {-4433, 10704}, {6437, -11362}, {2261, 9633}},
    {{8192, 8192}, {-10703, -4433}, {2260, -6436}, {9633, -11363}},
};

enum {
    MD_IDCT_COLUMN_SHIFT = 11,
    MD_IDCT_ROW_SHIFT = 18,
    MD_MID_LEVEL = 128,
    /* Past 512 from the middle level, libjpeg-turbo's C wraps around and its vector code does not,
     * and the latter's 16-bit sums start to overflow. No encoder of real pixels gets this far. */
    MD_IDCT_RANGE = 500,
};

/* libjpeg's factors from YCbCr to RGB, with 16 fraction bits. */
enum {
    MD_COLOUR_BITS = 16,
    MD_RED_BY_CR = 91881,
    MD_GREEN_BY_CB = -22554,
    MD_GREEN_BY_CR = -46802,
    MD_BLUE_BY_CB = 116130,
};

/* Rows are read and written in whole vectors, of up to this many samples. */
enum {
    MD_ROW_STEP = 64
};

/* By index in a block. A coefficient is clamped to its limit, so that its product fits 16 bits. */
typedef struct md_quantiser {
    int16_t steps[MD_BLOCK_SIZE], limits[MD_BLOCK_SIZE];
} md_quantiser;

/* The same block of some MCUs in a row, and where its samples go. Distances are in elements. */
typedef struct md_block_run {
    const int16_t *blocks;
    uint8_t *samples;
    size_t count, block_step, sample_step, stride;
} md_block_run;

/* Two rows of chroma, and what to add before rounding the even and the odd results. */
typedef struct md_chroma_rows {
    const uint8_t *near, *far;
    int16_t even_bias, odd_bias;
} md_chroma_rows;

typedef struct md_jpeg_kernels {
    void (*burst)(md_huffman_state states[MD_LANES], const md_huffman_tables *tables,
                  const uint8_t *data);
    /* False if a sample is past MD_IDCT_RANGE, as one is wherever anything had to be clamped. */
    bool (*idct)(const md_block_run *run, const md_quantiser *quantiser);
    /* Makes `width` samples from half as many, and one more on each side, weighing 3 to 1. */
    void (*upsample)(const md_chroma_rows *rows, int width, uint8_t *to);
    /* `to` may be written up to a multiple of MD_ROW_ALIGNMENT. */
    void (*convert)(const uint8_t *const ycc[MD_CHANNELS], int width, uint8_t *to);
} md_jpeg_kernels;

md_jpeg_kernels md_jpeg_kernels_for(md_cpu_flags cpu);

/* Each overwrites the entries that its tier has. */
void md_jpeg_kernels_fill_neon(md_jpeg_kernels *kernels);
void md_jpeg_kernels_fill_avx2(md_jpeg_kernels *kernels);
void md_jpeg_kernels_fill_avx512(md_jpeg_kernels *kernels);

#endif
