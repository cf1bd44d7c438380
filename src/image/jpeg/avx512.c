/* The kernels for AVX-512 with VNNI. Huffman decoding has no use for it. */
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define INLINE TARGET MD_INLINE
#define WORDS 32

#include "image/jpeg/vectors.h"

INLINE __m512i set_pair(int16_t first, int16_t second) {
    return _mm512_set1_epi32((int32_t)((uint16_t)first | (uint32_t)(uint16_t)second << 16));
}

/* A pair's weights for one output in the low half, and for the next in the high half. */
INLINE __m512i weights_for(int output, int pair) {
    const int16_t *low = md_idct_weights[output][pair], *high = md_idct_weights[output + 1][pair];
    return _mm512_mask_blend_epi64(0xf0, set_pair(low[0], low[1]), set_pair(high[0], high[1]));
}

/* Transforms eight lines, which both halves of each of `pairs` hold. In `to`, an output's first
 * four lines start at the 32-bit lane that output_lanes gives, and the others 4 lanes on. */
INLINE void idct_pass(const __m512i pairs[4], int shift, __m512i to[2]) {
    __m512i sums[2], differences[2];
    for (int i = 0; i < 2; i++) {
        __m512i even = _mm512_set1_epi32(1 << (shift - 1));
        even = _mm512_dpwssd_epi32(even, pairs[0], weights_for(2 * i, 0));
        even = _mm512_dpwssd_epi32(even, pairs[1], weights_for(2 * i, 1));
        __m512i odd = _mm512_madd_epi16(pairs[2], weights_for(2 * i, 2));
        odd = _mm512_dpwssd_epi32(odd, pairs[3], weights_for(2 * i, 3));
        sums[i] = _mm512_srai_epi32(_mm512_add_epi32(even, odd), shift);
        differences[i] = _mm512_srai_epi32(_mm512_sub_epi32(even, odd), shift);
    }
    to[0] = _mm512_packs_epi32(sums[0], sums[1]);
    to[1] = _mm512_packs_epi32(differences[0], differences[1]);
}

INLINE __m256i output_lanes(void) {
    return _mm256_setr_epi32(0, 8, 2, 10, 26, 18, 24, 16);
}

/* From the rows that the first pass gives, to a pair of columns for the second. */
INLINE __m512i pick_pair(const __m512i rows[2], int pair) {
    __m512i lanes = _mm512_add_epi32(_mm512_broadcast_i64x4(output_lanes()),
                                     _mm512_set1_epi32(pair % 2 + pair / 2 * 4));
    return _mm512_permutex2var_epi32(rows[0], lanes, rows[1]);
}

/* Which words of the columns that the second pass gives are the even rows, one in each quarter. */
INLINE __m512i even_row_words(void) {
    __m128i first_row = _mm256_cvtepi32_epi16(_mm256_slli_epi32(output_lanes(), 1));
    const int64_t each = 0x0001000100010001;
    return _mm512_add_epi16(
        _mm512_broadcast_i32x4(first_row),
        _mm512_setr_epi64(0, 0, 2 * each, 2 * each, 8 * each, 8 * each, 10 * each, 10 * each));
}

INLINE void store_block(const __m512i columns[2], __m512i even_words, uint8_t *to, size_t stride) {
    __m512i odd_words = _mm512_add_epi16(even_words, _mm512_set1_epi16(1));
    __m512i rows = _mm512_packs_epi16(_mm512_permutex2var_epi16(columns[0], even_words, columns[1]),
                                      _mm512_permutex2var_epi16(columns[0], odd_words, columns[1]));
    rows = _mm512_xor_si512(rows, _mm512_set1_epi8(INT8_MIN));
    store_two_rows(_mm512_castsi512_si128(rows), to, stride);
    store_two_rows(_mm512_extracti32x4_epi32(rows, 1), to + 2 * stride, stride);
    store_two_rows(_mm512_extracti32x4_epi32(rows, 2), to + 4 * stride, stride);
    store_two_rows(_mm512_extracti32x4_epi32(rows, 3), to + 6 * stride, stride);
}

TARGET static bool idct(const md_block_run *blocks, const md_quantiser *quantiser) {
    const md_block_run run = *blocks;
    const __m512i zero = _mm512_setzero_si512(), even_words = even_row_words();
    __m512i steps[2], limits[2], largest = zero;
    for (int i = 0; i < 2; i++) {
        steps[i] = _mm512_loadu_si512(quantiser->steps + i * WORDS);
        limits[i] = _mm512_loadu_si512(quantiser->limits + i * WORDS);
    }
    for (size_t n = 0; n < run.count; n++) {
        __m512i pairs[4], lines[2];
        for (int i = 0; i < 2; i++) {
            __m512i two = _mm512_loadu_si512(run.blocks + n * run.block_step + i * WORDS);
            two = _mm512_min_epi16(two, limits[i]);
            two = _mm512_max_epi16(two, _mm512_sub_epi16(zero, limits[i]));
            two = _mm512_mullo_epi16(two, steps[i]);
            pairs[2 * i] = _mm512_shuffle_i64x2(two, two, _MM_SHUFFLE(1, 0, 1, 0));
            pairs[2 * i + 1] = _mm512_shuffle_i64x2(two, two, _MM_SHUFFLE(3, 2, 3, 2));
        }
        idct_pass(pairs, MD_IDCT_COLUMN_SHIFT, lines);
        for (int i = 0; i < 4; i++)
            pairs[i] = pick_pair(lines, i);
        idct_pass(pairs, MD_IDCT_ROW_SHIFT, lines);
        for (int i = 0; i < 2; i++)
            largest = _mm512_max_epi16(largest, _mm512_abs_epi16(lines[i]));
        store_block(lines, even_words, run.samples + n * run.sample_step, run.stride);
    }
    return !_mm512_cmpgt_epi16_mask(largest, _mm512_set1_epi16(MD_IDCT_RANGE));
}

INLINE __m512i load_words(const uint8_t *from) {
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
}

/* For a factor between 1 and 2. Its lowest bit never changes the rounded product of a chroma. */
INLINE __m512i add_chroma(__m512i luma, __m512i chroma, int factor) {
    __m512i fraction = _mm512_set1_epi16((int16_t)((factor - (1 << MD_COLOUR_BITS)) / 2));
    return _mm512_add_epi16(_mm512_add_epi16(luma, chroma), _mm512_mulhrs_epi16(chroma, fraction));
}

/* Green's share of both chromas, plus Cr, which brings its factor within 16 bits. */
INLINE __m512i weigh_green(__m512i cb_cr) {
    __m512i factors = set_pair(MD_GREEN_BY_CB, MD_GREEN_BY_CR + (1 << MD_COLOUR_BITS));
    __m512i half = _mm512_set1_epi32(1 << (MD_COLOUR_BITS - 1));
    return _mm512_srai_epi32(_mm512_dpwssd_epi32(half, cb_cr, factors), MD_COLOUR_BITS);
}

TARGET static void convert(const uint8_t *const ycc[MD_CHANNELS], int width, uint8_t *to) {
    const __m512i middle = _mm512_set1_epi16(MD_MID_LEVEL);
    const __m512i first_half = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);
    const __m512i second_half = _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15);
    const uint8_t *lumas = ycc[0], *cbs = ycc[1], *crs = ycc[2];
    for (int x = 0; x < width; x += WORDS, to += WORDS * MD_PIXEL_VALUES) {
        __m512i luma = load_words(lumas + x);
        __m512i cb = _mm512_sub_epi16(load_words(cbs + x), middle);
        __m512i cr = _mm512_sub_epi16(load_words(crs + x), middle);
        __m512i green = _mm512_packs_epi32(weigh_green(_mm512_unpacklo_epi16(cb, cr)),
                                           weigh_green(_mm512_unpackhi_epi16(cb, cr)));
        green = _mm512_add_epi16(green, _mm512_sub_epi16(luma, cr));
        __m512i red_blue = _mm512_packus_epi16(add_chroma(luma, cr, MD_RED_BY_CR),
                                               add_chroma(luma, cb, MD_BLUE_BY_CB));
        __m512i green_rest = _mm512_packus_epi16(green, _mm512_set1_epi16(UINT8_MAX));
        __m512i front = _mm512_unpacklo_epi8(red_blue, green_rest);
        __m512i back = _mm512_unpackhi_epi8(red_blue, green_rest);
        __m512i low = _mm512_unpacklo_epi16(front, back), high = _mm512_unpackhi_epi16(front, back);
        _mm512_storeu_si512(to, _mm512_permutex2var_epi64(low, first_half, high));
        if (x + WORDS / 2 < width)
            _mm512_storeu_si512(to + sizeof low, _mm512_permutex2var_epi64(low, second_half, high));
    }
}

void md_jpeg_kernels_fill_avx512(md_jpeg_kernels *kernels) {
    kernels->idct = idct;
    kernels->upsample = upsample;
    kernels->convert = convert;
}
