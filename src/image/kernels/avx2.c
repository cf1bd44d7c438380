/* The kernels for AVX2 with FMA and F16C.
 *
 * A 22-bit weight is split into two 16-bit digits, so that vpmaddwd multiplies two taps by one
 * digit each, and the two sums add up to exactly the sum that plain C gets. */
#define TARGET __attribute__((target("avx2,fma,f16c")))
#define INLINE TARGET MD_INLINE
#define VECTOR_SIZE 32

#include "image/kernels/store.h"

enum {
    LOW_DIGIT_BITS = 11,
};

/* Each pair of weights becomes a word of their low digits and a word of their high ones. */
TARGET static void pack_weights(const md_taps *taps) {
    for (size_t i = 0; i < (size_t)taps->count * taps->width; i += LANES) {
        __m256i *at = (__m256i *)(taps->weights + i);
        __m256i weights = _mm256_loadu_si256(at);
        __m256i low = _mm256_and_si256(weights, _mm256_set1_epi32((1 << LOW_DIGIT_BITS) - 1));
        __m256i digits = _mm256_packs_epi32(low, _mm256_srai_epi32(weights, LOW_DIGIT_BITS));
        _mm256_storeu_si256(at, _mm256_shuffle_epi32(digits, _MM_SHUFFLE(3, 1, 2, 0)));
    }
}

typedef struct sums {
    __m256i low, high;
} sums;

/* Each 32-bit lane of `levels` holds two taps of one value. */
INLINE sums weigh_pair(__m256i levels, const md_weight *digits) {
    return (sums){_mm256_madd_epi16(levels, _mm256_set1_epi32(digits[0].fixed)),
                  _mm256_madd_epi16(levels, _mm256_set1_epi32(digits[1].fixed))};
}

INLINE sums add_sums(sums a, sums b) {
    return (sums){_mm256_add_epi32(a.low, b.low), _mm256_add_epi32(a.high, b.high)};
}

/* Gives twice the value, rounded down, for clamp_to_bytes to round. */
INLINE __m256i finish_sums(sums all) {
    __m256i sum = _mm256_add_epi32(_mm256_slli_epi32(all.high, LOW_DIGIT_BITS), all.low);
    return _mm256_srai_epi32(sum, MD_WEIGHT_BITS - 1);
}

INLINE __m256i clamp_to_bytes(const __m256i doubled[4]) {
    const __m256i half = _mm256_set1_epi16(1 << 14); /* vpmulhrsw by it is (x + 1) >> 1 */
    return _mm256_packus_epi16(
        _mm256_mulhrs_epi16(_mm256_packs_epi32(doubled[0], doubled[1]), half),
        _mm256_mulhrs_epi16(_mm256_packs_epi32(doubled[2], doubled[3]), half));
}

/* Four taps of two rows, a row in each half. */
INLINE sums weigh_across(const uint8_t *const rows[2], size_t pixel, const md_weight *digits) {
    const __m256i first_pair = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 4, -1, 1, -1, 5, -1, 2, -1, 6, -1, 3, -1, 7, -1));
    const __m256i second_pair = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(8, -1, 12, -1, 9, -1, 13, -1, 10, -1, 14, -1, 11, -1, 15, -1));
    size_t at = pixel * MD_PIXEL_VALUES;
    __m256i pixels =
        _mm256_loadu2_m128i((const __m128i *)(rows[1] + at), (const __m128i *)(rows[0] + at));
    return add_sums(weigh_pair(_mm256_shuffle_epi8(pixels, first_pair), digits),
                    weigh_pair(_mm256_shuffle_epi8(pixels, second_pair), digits + 2));
}

/* One output pixel of four rows, which share each load of its weights. */
INLINE void sum_across(const uint8_t *const rows[4], const md_taps *taps, int x, __m256i *upper,
                       __m256i *lower) {
    const md_weight *digits = md_taps_weights(taps, x);
    size_t start = (size_t)taps->starts[x];
    sums all[2] = {weigh_across(rows, start, digits), weigh_across(rows + 2, start, digits)};
    for (int k = MD_TAP_GROUP; k < taps->width; k += MD_TAP_GROUP)
        for (int i = 0; i < 2; i++)
            all[i] = add_sums(all[i], weigh_across(rows + 2 * i, start + k, digits + k));
    *upper = finish_sums(all[0]);
    *lower = finish_sums(all[1]);
}

INLINE void resample_rows_across(const md_picture *input, md_taps by, const md_picture *output) {
    for (int y = 0; y < output->height; y += 4) {
        const md_four_rows rows = md_four_rows_at(input, output, y);
        for (int x = 0; x < by.count; x += 4) {
            __m256i upper[4], lower[4];
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                sum_across(rows.from, &by, x + i, &upper[i], &lower[i]);
            _mm256_storeu2_m128i((__m128i *)rows.to[1] + x / 4, (__m128i *)rows.to[0] + x / 4,
                                 clamp_to_bytes(upper));
            _mm256_storeu2_m128i((__m128i *)rows.to[3] + x / 4, (__m128i *)rows.to[2] + x / 4,
                                 clamp_to_bytes(lower));
        }
    }
}

/* The usual width is compiled apart, with no loop over the taps. */
TARGET static void resample_across(const md_picture *input, const md_taps *taps,
                                   const md_picture *output) {
    if (taps->width == MD_TAP_GROUP)
        resample_rows_across(
            input, (md_taps){taps->count, MD_TAP_GROUP, taps->starts, taps->weights}, output);
    else
        resample_rows_across(input, *taps, output);
}

/* The input rows of two taps, and their weights. */
typedef struct row_pair {
    const uint8_t *rows[2];
    md_weight digits[2];
} row_pair;

INLINE row_pair row_pair_at(const md_picture *input, const md_taps *taps, int y, int tap) {
    const md_weight *digits = md_taps_weights(taps, y) + tap;
    return (row_pair){{md_taps_row(taps, input, y, tap), md_taps_row(taps, input, y, tap + 1)},
                      {digits[0], digits[1]}};
}

/* Two taps of 32 bytes of a row, in the order that clamp_to_bytes undoes. */
INLINE void weigh_down(const row_pair *pair, int at, sums weighed[4]) {
    __m256i a = _mm256_loadu_si256((const __m256i *)(pair->rows[0] + at));
    __m256i b = _mm256_loadu_si256((const __m256i *)(pair->rows[1] + at));
    __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
    __m256i zero = _mm256_setzero_si256();
    weighed[0] = weigh_pair(_mm256_unpacklo_epi8(low, zero), pair->digits);
    weighed[1] = weigh_pair(_mm256_unpackhi_epi8(low, zero), pair->digits);
    weighed[2] = weigh_pair(_mm256_unpacklo_epi8(high, zero), pair->digits);
    weighed[3] = weigh_pair(_mm256_unpackhi_epi8(high, zero), pair->digits);
}

INLINE void add_down(const row_pair *pair, int at, sums all[4]) {
    sums more[4];
    weigh_down(pair, at, more);
    for (int i = 0; i < 4; i++)
        all[i] = add_sums(all[i], more[i]);
}

/* The first two pairs, which are often all, are found once for the row. */
INLINE void resample_row_down(const md_picture *input, const md_taps *taps, int y, int tap_count,
                              const md_picture *output) {
    const row_pair first = row_pair_at(input, taps, y, 0), second = row_pair_at(input, taps, y, 2);
    for (int at = 0; at < output->width * MD_PIXEL_VALUES; at += VECTOR_SIZE) {
        sums all[4];
        weigh_down(&first, at, all);
        if (tap_count > 2)
            add_down(&second, at, all);
        for (int k = 4; k < tap_count; k += 2) {
            row_pair pair = row_pair_at(input, taps, y, k);
            add_down(&pair, at, all);
        }
        __m256i values[4];
        for (int i = 0; i < 4; i++)
            values[i] = finish_sums(all[i]);
        _mm256_storeu_si256((__m256i *)(md_picture_row(output, y) + at), clamp_to_bytes(values));
    }
}

TARGET static void resample_down(const md_picture *input, const md_taps *taps,
                                 const md_picture *output) {
    const md_picture from = *input, to = *output;
    const md_taps by = *taps;
    for (int y = 0; y < to.height; y++) {
        const md_weight *last_pair = md_taps_weights(&by, y) + by.width - 2;
        int tap_count = last_pair[0].fixed || last_pair[1].fixed ? by.width : by.width - 2;
        if (tap_count == 2)
            resample_row_down(&from, &by, y, 2, &to);
        else if (tap_count == MD_TAP_GROUP)
            resample_row_down(&from, &by, y, MD_TAP_GROUP, &to);
        else
            resample_row_down(&from, &by, y, tap_count, &to);
    }
}

INLINE floats multiply_add(floats a, floats b, floats addend) {
    return _mm256_fmadd_ps(a, b, addend);
}

INLINE floats round_to_float16(floats values) {
    return _mm256_cvtph_ps(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE __m128i pack_halves(__m256i values) {
    return _mm_packus_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
}

INLINE void store_vector(const converter *by, words pixels, md_type type, bool streams, void *to) {
    __m256i picked = _mm256_permutevar8x32_epi32((__m256i)pixels, (__m256i)by->pixel);
    __m256i levels = _mm256_shuffle_epi8(picked, (__m256i)by->byte_shuffle);
    floats values = convert(by, _mm256_cvtepi32_ps(levels), type);
    if (type == MD_TYPE_UINT8)
        _mm_storel_epi64(to, _mm_packus_epi16(pack_halves(levels), _mm_setzero_si128()));
    else if (type == MD_TYPE_FLOAT16)
        _mm_storeu_si128(to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    else if (type == MD_TYPE_BFLOAT16)
        _mm_storeu_si128(to, pack_halves((__m256i)to_bfloat16(values)));
    else if (streams)
        _mm256_stream_ps(to, values);
    else
        _mm256_storeu_ps(to, values);
}

void md_kernels_fill_avx2(md_kernels *kernels) {
    *kernels = (md_kernels){kernels->cpu, pack_weights, resample_across, resample_down, store};
}
