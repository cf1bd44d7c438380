/* The kernels for NEON. The plain Huffman decoder is compiled for it already. */
#define TARGET
#define INLINE MD_INLINE
#define WORDS 8

#include "image/jpeg/vectors.h"

#include <arm_neon.h>

typedef struct halves {
    int32x4_t low, high;
} halves;

INLINE halves add_product(halves sum, int16x8_t values, int16_t weight) {
    return (halves){vmlal_n_s16(sum.low, vget_low_s16(values), weight),
                    vmlal_high_n_s16(sum.high, values, weight)};
}

INLINE halves add_pair(halves sum, const int16x8_t lines[MD_BLOCK_SIDE], int output, int pair) {
    const int16_t *weights = md_idct_weights[output][pair];
    return add_product(add_product(sum, lines[2 * pair], weights[0]), lines[2 * pair + 1],
                       weights[1]);
}

INLINE halves weigh(const int16x8_t lines[MD_BLOCK_SIDE], int output, int pair) {
    const int16_t *weights = md_idct_weights[output][pair];
    halves first = {vmull_n_s16(vget_low_s16(lines[2 * pair]), weights[0]),
                    vmull_high_n_s16(lines[2 * pair], weights[0])};
    return add_product(first, lines[2 * pair + 1], weights[1]);
}

/* One instruction narrows by 16 bits at most. */
INLINE int16x8_t descale(int32x4_t low, int32x4_t high, int shift) {
    if (shift == MD_IDCT_COLUMN_SHIFT)
        return vqrshrn_high_n_s32(vqrshrn_n_s32(low, MD_IDCT_COLUMN_SHIFT), high,
                                  MD_IDCT_COLUMN_SHIFT);
    return vrshrq_n_s16(vuzp2q_s16(vreinterpretq_s16_s32(low), vreinterpretq_s16_s32(high)),
                        MD_IDCT_ROW_SHIFT - 16);
}

/* From frequencies, in the order of their pairs, to outputs: a vector for each. */
INLINE void idct_pass(const int16x8_t lines[MD_BLOCK_SIDE], int shift,
                      int16x8_t to[MD_BLOCK_SIDE]) {
    halves evens[4];
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
        /* Outputs i and 3 - i have the same even weights, but for the sign of the second pair's. */
        halves first = weigh(lines, i, 0), second = weigh(lines, i, 1);
        evens[i] = (halves){first.low + second.low, first.high + second.high};
        evens[3 - i] = (halves){first.low - second.low, first.high - second.high};
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        halves even = evens[i], odd = add_pair(weigh(lines, i, 2), lines, i, 3);
        to[i] = descale(even.low + odd.low, even.high + odd.high, shift);
        to[MD_BLOCK_SIDE - 1 - i] = descale(even.low - odd.low, even.high - odd.high, shift);
    }
}

/* Three perfect shuffles. */
INLINE void transpose(int16x8_t lines[MD_BLOCK_SIDE]) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        int16x8_t zipped[MD_BLOCK_SIDE];
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            zipped[2 * i] = vzip1q_s16(lines[i], lines[i + 4]);
            zipped[2 * i + 1] = vzip2q_s16(lines[i], lines[i + 4]);
        }
#pragma GCC unroll 8
        for (int i = 0; i < MD_BLOCK_SIDE; i++)
            lines[i] = zipped[i];
    }
}

/* Two rows of a block, which lie interleaved. */
INLINE int16x8x2_t dequantise(const int16_t *block, const md_quantiser *quantiser, int pair) {
    int16x8_t both[2];
    for (int i = 0; i < 2; i++) {
        int at = (2 * pair + i) * WORDS;
        int16x8_t limits = vld1q_s16(quantiser->limits + at);
        both[i] = vmaxq_s16(vminq_s16(vld1q_s16(block + at), limits), -limits) *
                  vld1q_s16(quantiser->steps + at);
    }
    return vuzpq_s16(both[0], both[1]);
}

static bool idct(const md_block_run *blocks, const md_quantiser *quantiser) {
    const md_block_run run = *blocks;
    int16x8_t largest = {0};
    for (size_t n = 0; n < run.count; n++) {
        int16x8_t lines[MD_BLOCK_SIDE], halfway[MD_BLOCK_SIDE];
#pragma GCC unroll 4
        for (int pair = 0; pair < 4; pair++) {
            int16x8x2_t rows = dequantise(run.blocks + n * run.block_step, quantiser, pair);
            lines[2 * pair] = rows.val[0];
            lines[2 * pair + 1] = rows.val[1];
        }
        idct_pass(lines, MD_IDCT_COLUMN_SHIFT, halfway);
        transpose(halfway);
        idct_pass(halfway, MD_IDCT_ROW_SHIFT, lines);
        transpose(lines);
#pragma GCC unroll 8
        for (size_t y = 0; y < MD_BLOCK_SIDE; y++) {
            largest = vmaxq_s16(largest, vabsq_s16(lines[y]));
            vst1_u8(run.samples + n * run.sample_step + y * run.stride,
                    vqmovun_s16(lines[y] + MD_MID_LEVEL));
        }
    }
    return vmaxvq_s16(largest) <= MD_IDCT_RANGE;
}

INLINE vector load_words(const uint8_t *from) {
    return (vector)vmovl_u8(vld1_u8(from));
}

/* For a factor between 1 and 2. Its lowest bit never changes the rounded product of a chroma. */
INLINE uint8x8_t add_chroma(int16x8_t luma, int16x8_t chroma, int factor) {
    int16_t fraction = (int16_t)((factor - (1 << MD_COLOUR_BITS)) / 2);
    return vqmovun_s16(luma + chroma + vqrdmulhq_n_s16(chroma, fraction));
}

static void convert(const uint8_t *const ycc[MD_CHANNELS], int width, uint8_t *to) {
    const uint8x8_t middle = vdup_n_u8(MD_MID_LEVEL);
    const uint8_t *lumas = ycc[0], *cbs = ycc[1], *crs = ycc[2];
    for (int x = 0; x < width; x += WORDS, to += WORDS * MD_PIXEL_VALUES) {
        int16x8_t luma = (int16x8_t)load_words(lumas + x);
        int16x8_t cb = vreinterpretq_s16_u16(vsubl_u8(vld1_u8(cbs + x), middle));
        int16x8_t cr = vreinterpretq_s16_u16(vsubl_u8(vld1_u8(crs + x), middle));
        /* Green's share of both chromas, plus Cr, which brings its factor within 16 bits. */
        halves share = {vmull_n_s16(vget_low_s16(cb), MD_GREEN_BY_CB),
                        vmull_high_n_s16(cb, MD_GREEN_BY_CB)};
        share = add_product(share, cr, MD_GREEN_BY_CR + (1 << MD_COLOUR_BITS));
        int16x8_t green =
            vrshrn_high_n_s32(vrshrn_n_s32(share.low, MD_COLOUR_BITS), share.high, MD_COLOUR_BITS);
        uint8x8x4_t pixels = {{add_chroma(luma, cr, MD_RED_BY_CR), vqmovun_s16(luma - cr + green),
                               add_chroma(luma, cb, MD_BLUE_BY_CB), vdup_n_u8(UINT8_MAX)}};
        vst4_u8(to, pixels);
    }
}

void md_jpeg_kernels_fill_neon(md_jpeg_kernels *kernels) {
    kernels->idct = idct;
    kernels->upsample = upsample;
    kernels->convert = convert;
}
