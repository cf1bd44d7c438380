/* The kernels for AVX2, with BMI2 for the bit readers' shifts. */
#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define INLINE TARGET MD_INLINE
#define WORDS 16

#include "image/jpeg/vectors.h"

TARGET static void burst(md_huffman_state states[MD_LANES], const md_huffman_tables *tables,
                         const uint8_t *data) {
    md_huffman_burst(states, tables, data);
}

INLINE __m256i load(const void *from) {
    return _mm256_loadu_si256(from);
}

INLINE __m256i set_pair(int16_t first, int16_t second) {
    return _mm256_set1_epi32((int32_t)((uint16_t)first | (uint32_t)(uint16_t)second << 16));
}

INLINE __m256i weigh(const __m256i pairs[4], int output, int pair) {
    const int16_t *weights = md_idct_weights[output][pair];
    return _mm256_madd_epi16(pairs[pair], set_pair(weights[0], weights[1]));
}

/* Transforms eight lines. Vector i of `to` has outputs 2i and 2i + 1, of four lines in each half.
 */
INLINE void idct_pass(const __m256i pairs[4], int shift, __m256i to[4]) {
    const __m256i half = _mm256_set1_epi32(1 << (shift - 1));
    __m256i outputs[MD_BLOCK_SIDE];
    for (int i = 0; i < 2; i++) {
        /* Outputs i and 3 - i have the same even weights, but for the sign of the second pair's. */
        __m256i first = _mm256_add_epi32(weigh(pairs, i, 0), half), second = weigh(pairs, i, 1);
        outputs[i] = _mm256_add_epi32(first, second);
        outputs[3 - i] = _mm256_sub_epi32(first, second);
    }
    for (int i = 0; i < 4; i++) {
        __m256i even = outputs[i], odd = _mm256_add_epi32(weigh(pairs, i, 2), weigh(pairs, i, 3));
        outputs[i] = _mm256_srai_epi32(_mm256_add_epi32(even, odd), shift);
        outputs[MD_BLOCK_SIDE - 1 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even, odd), shift);
    }
    for (int i = 0; i < 4; i++)
        to[i] = _mm256_packs_epi32(outputs[2 * i], outputs[2 * i + 1]);
}

/* From the rows that the first pass gives, to the pairs of columns that the second takes. */
INLINE void transpose_pairs(const __m256i rows[4], __m256i pairs[4]) {
    __m256i even[2], odd[2];
    for (int i = 0; i < 2; i++) {
        __m256 upper = _mm256_castsi256_ps(rows[2 * i]),
               lower = _mm256_castsi256_ps(rows[2 * i + 1]);
        even[i] = _mm256_castps_si256(_mm256_shuffle_ps(upper, lower, _MM_SHUFFLE(2, 0, 2, 0)));
        odd[i] = _mm256_castps_si256(_mm256_shuffle_ps(upper, lower, _MM_SHUFFLE(3, 1, 3, 1)));
    }
    pairs[0] = _mm256_permute2x128_si256(even[0], even[1], 0x20);
    pairs[1] = _mm256_permute2x128_si256(odd[0], odd[1], 0x20);
    pairs[2] = _mm256_permute2x128_si256(even[0], even[1], 0x31);
    pairs[3] = _mm256_permute2x128_si256(odd[0], odd[1], 0x31);
}

/* Four columns as levels, row by row. */
INLINE __m256i to_levels(const __m256i columns[2]) {
    const __m256i transpose = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i bytes = _mm256_shuffle_epi8(_mm256_packs_epi16(columns[0], columns[1]), transpose);
    return _mm256_xor_si256(bytes, _mm256_set1_epi8(INT8_MIN));
}

INLINE void store_block(const __m256i columns[4], uint8_t *to, size_t stride) {
    __m256i left = to_levels(columns), right = to_levels(columns + 2);
    __m256i rows[2] = {_mm256_unpacklo_epi32(left, right), _mm256_unpackhi_epi32(left, right)};
    for (size_t i = 0; i < 2; i++) {
        store_two_rows(_mm256_castsi256_si128(rows[i]), to + 2 * i * stride, stride);
        store_two_rows(_mm256_extracti128_si256(rows[i], 1), to + (2 * i + 4) * stride, stride);
    }
}

TARGET static bool idct(const md_block_run *blocks, const md_quantiser *quantiser) {
    const md_block_run run = *blocks;
    const __m256i zero = _mm256_setzero_si256();
    __m256i largest = zero;
    for (size_t n = 0; n < run.count; n++) {
        __m256i pairs[4], lines[4];
        for (int i = 0; i < 4; i++) {
            __m256i limits = load(quantiser->limits + i * WORDS);
            pairs[i] = _mm256_min_epi16(load(run.blocks + n * run.block_step + i * WORDS), limits);
            pairs[i] = _mm256_max_epi16(pairs[i], _mm256_sub_epi16(zero, limits));
            pairs[i] = _mm256_mullo_epi16(pairs[i], load(quantiser->steps + i * WORDS));
        }
        idct_pass(pairs, MD_IDCT_COLUMN_SHIFT, lines);
        transpose_pairs(lines, pairs);
        idct_pass(pairs, MD_IDCT_ROW_SHIFT, lines);
        for (int i = 0; i < 4; i++)
            largest = _mm256_max_epi16(largest, _mm256_abs_epi16(lines[i]));
        store_block(lines, run.samples + n * run.sample_step, run.stride);
    }
    return !_mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, _mm256_set1_epi16(MD_IDCT_RANGE)));
}

INLINE __m256i load_words(const uint8_t *from) {
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
}

/* For a factor between 1 and 2. Its lowest bit never changes the rounded product of a chroma. */
INLINE __m256i add_chroma(__m256i luma, __m256i chroma, int factor) {
    __m256i fraction = _mm256_set1_epi16((int16_t)((factor - (1 << MD_COLOUR_BITS)) / 2));
    return _mm256_add_epi16(_mm256_add_epi16(luma, chroma), _mm256_mulhrs_epi16(chroma, fraction));
}

/* Green's share of both chromas, plus Cr, which brings its factor within 16 bits. */
INLINE __m256i weigh_green(__m256i cb_cr) {
    __m256i factors = set_pair(MD_GREEN_BY_CB, MD_GREEN_BY_CR + (1 << MD_COLOUR_BITS));
    __m256i half = _mm256_set1_epi32(1 << (MD_COLOUR_BITS - 1));
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_madd_epi16(cb_cr, factors), half),
                             MD_COLOUR_BITS);
}

TARGET static void convert(const uint8_t *const ycc[MD_CHANNELS], int width, uint8_t *to) {
    const __m256i middle = _mm256_set1_epi16(MD_MID_LEVEL);
    const uint8_t *lumas = ycc[0], *cbs = ycc[1], *crs = ycc[2];
    for (int x = 0; x < width; x += WORDS, to += WORDS * MD_PIXEL_VALUES) {
        __m256i luma = load_words(lumas + x);
        __m256i cb = _mm256_sub_epi16(load_words(cbs + x), middle);
        __m256i cr = _mm256_sub_epi16(load_words(crs + x), middle);
        __m256i green = _mm256_packs_epi32(weigh_green(_mm256_unpacklo_epi16(cb, cr)),
                                           weigh_green(_mm256_unpackhi_epi16(cb, cr)));
        green = _mm256_add_epi16(green, _mm256_sub_epi16(luma, cr));
        __m256i red_blue = _mm256_packus_epi16(add_chroma(luma, cr, MD_RED_BY_CR),
                                               add_chroma(luma, cb, MD_BLUE_BY_CB));
        __m256i green_rest = _mm256_packus_epi16(green, _mm256_set1_epi16(UINT8_MAX));
        __m256i front = _mm256_unpacklo_epi8(red_blue, green_rest);
        __m256i back = _mm256_unpackhi_epi8(red_blue, green_rest);
        __m256i low = _mm256_unpacklo_epi16(front, back), high = _mm256_unpackhi_epi16(front, back);
        _mm256_storeu_si256((__m256i *)to, _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)to + 1, _mm256_permute2x128_si256(low, high, 0x31));
    }
}

void md_jpeg_kernels_fill_avx2(md_jpeg_kernels *kernels) {
    *kernels = (md_jpeg_kernels){burst, idct, upsample, convert};
}
