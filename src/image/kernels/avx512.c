/* The kernels for AVX-512 with VNNI.
 *
 * A 22-bit weight is split into three signed base-256 digits, so that vpdpbusd multiplies four taps
 * by one digit each, and the three sums add up to exactly the sum that plain C gets. */
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define INLINE TARGET MD_INLINE
#define VECTOR_SIZE 64

#include "image/kernels/store.h"

#include <stdlib.h>

enum {
    QUARTERS = 4, /* the 128-bit parts of a vector */
    ROWS_AT_ONCE = 16,
};

/* Transposes each 4 by 4 bytes: four pixels to their channels, or four weights to their digits. */
INLINE __m512i transpose_bytes(__m512i bytes) {
    return _mm512_shuffle_epi8(bytes,
                               _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400));
}

/* A group of four weights becomes their low, middle and high digits, in its first three words. */
TARGET static void pack_weights(const md_taps *taps) {
    /* Adding 128 to a byte and then flipping its top bit makes it signed, with the carry. */
    const __m512i bias = _mm512_set1_epi32(0x8080);
    for (size_t i = 0; i < (size_t)taps->count * taps->width; i += LANES) {
        __m512i weights = _mm512_loadu_si512(taps->weights + i);
        weights = _mm512_xor_si512(_mm512_add_epi32(weights, bias), bias);
        _mm512_storeu_si512(taps->weights + i, transpose_bytes(weights));
    }
}

/* One vector for each digit: of sums, or of the digits themselves. */
typedef struct by_digit {
    __m512i low, middle, high;
} by_digit;

/* Holds the half that rounds the result. */
INLINE by_digit start_sums(void) {
    return (by_digit){_mm512_set1_epi32(1 << (MD_WEIGHT_BITS - 1)), _mm512_setzero_si512(),
                      _mm512_setzero_si512()};
}

INLINE by_digit spread_digits(const md_weight *group) {
    return (by_digit){_mm512_set1_epi32(group[0].fixed), _mm512_set1_epi32(group[1].fixed),
                      _mm512_set1_epi32(group[2].fixed)};
}

/* Each 32-bit lane of `levels` holds the four taps of one value. */
INLINE by_digit add_group(by_digit so_far, __m512i levels, by_digit digits) {
    return (by_digit){_mm512_dpbusd_epi32(so_far.low, levels, digits.low),
                      _mm512_dpbusd_epi32(so_far.middle, levels, digits.middle),
                      _mm512_dpbusd_epi32(so_far.high, levels, digits.high)};
}

INLINE __m512i finish_sums(by_digit all) {
    __m512i upper = _mm512_add_epi32(_mm512_slli_epi32(all.high, 8), all.middle);
    return _mm512_srai_epi32(_mm512_add_epi32(_mm512_slli_epi32(upper, 8), all.low),
                             MD_WEIGHT_BITS);
}

/* The same result for a single group, with the additions left to vpdpbusd. */
INLINE __m512i sum_one_group(__m512i levels, by_digit digits) {
    __m512i sum = _mm512_set1_epi32(1 << (MD_WEIGHT_BITS - 1 - 16));
    sum = _mm512_dpbusd_epi32(sum, levels, digits.high);
    sum = _mm512_dpbusd_epi32(_mm512_slli_epi32(sum, 8), levels, digits.middle);
    sum = _mm512_dpbusd_epi32(_mm512_slli_epi32(sum, 8), levels, digits.low);
    return _mm512_srai_epi32(sum, MD_WEIGHT_BITS);
}

INLINE __m512i clamp_to_bytes(const __m512i values[4]) {
    return _mm512_packus_epi16(_mm512_packs_epi32(values[0], values[1]),
                               _mm512_packs_epi32(values[2], values[3]));
}

/* Four pixels of four rows, a row in each quarter, by channel. */
INLINE __m512i load_across(const uint8_t *const rows[QUARTERS], size_t pixel) {
    size_t at = pixel * MD_PIXEL_VALUES;
    __m512i pixels = _mm512_castsi128_si512(_mm_loadu_si128((const __m128i *)(rows[0] + at)));
    pixels = _mm512_inserti32x4(pixels, _mm_loadu_si128((const __m128i *)(rows[1] + at)), 1);
    pixels = _mm512_inserti32x4(pixels, _mm_loadu_si128((const __m128i *)(rows[2] + at)), 2);
    pixels = _mm512_inserti32x4(pixels, _mm_loadu_si128((const __m128i *)(rows[3] + at)), 3);
    return transpose_bytes(pixels);
}

INLINE __m512i sum_across(const uint8_t *const rows[QUARTERS], const md_taps *taps, int x) {
    const md_weight *digits = md_taps_weights(taps, x);
    size_t start = (size_t)taps->starts[x];
    if (taps->width == MD_TAP_GROUP)
        return sum_one_group(load_across(rows, start), spread_digits(digits));
    by_digit all = start_sums();
    for (int k = 0; k < taps->width; k += MD_TAP_GROUP)
        all = add_group(all, load_across(rows, start + k), spread_digits(digits + k));
    return finish_sums(all);
}

/* Four rows share each weight, so this serves every scale alike. */
TARGET static void resample_across_by_rows(const md_picture *input, const md_taps *taps,
                                           const md_picture *output) {
    const md_taps by = *taps;
    for (int y = 0; y < output->height; y += QUARTERS) {
        const md_four_rows rows = md_four_rows_at(input, output, y);
        for (int x = 0; x < by.count; x += 4) {
            __m512i values[4] = {sum_across(rows.from, &by, x), sum_across(rows.from, &by, x + 1),
                                 sum_across(rows.from, &by, x + 2),
                                 sum_across(rows.from, &by, x + 3)};
            __m512i pixels = clamp_to_bytes(values);
            _mm_storeu_si128((__m128i *)rows.to[0] + x / 4, _mm512_castsi512_si128(pixels));
            _mm_storeu_si128((__m128i *)rows.to[1] + x / 4, _mm512_extracti32x4_epi32(pixels, 1));
            _mm_storeu_si128((__m128i *)rows.to[2] + x / 4, _mm512_extracti32x4_epi32(pixels, 2));
            _mm_storeu_si128((__m128i *)rows.to[3] + x / 4, _mm512_extracti32x4_epi32(pixels, 3));
        }
    }
}

/* Four outputs of one group of taps each, an output in each quarter. */
typedef struct quad {
    size_t at;      /* of the lowest pixel that they read, in bytes */
    __m512i pixels; /* each tap's, counted from there */
    by_digit digits;
} quad;

/* Outputs past the end, which nobody reads, repeat the last four. */
INLINE quad quad_at(const md_taps *taps, int x, int width) {
    x = MD_MIN(x, taps->count - QUARTERS);
    const int32_t *starts = taps->starts + x;
    int32_t lowest = MD_MIN(starts[0], starts[MD_MIN(QUARTERS, width - x) - 1]);
    __m512i quarters = _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
    __m512i pixels = _mm512_permutexvar_epi32(
        quarters, _mm512_castsi128_si512(_mm_loadu_si128((const __m128i *)starts)));
    pixels = _mm512_add_epi32(pixels, _mm512_set4_epi32(3, 2, 1, 0));
    __m512i digits = _mm512_loadu_si512(md_taps_weights(taps, x));
    return (quad){(size_t)lowest * MD_PIXEL_VALUES,
                  _mm512_sub_epi32(pixels, _mm512_set1_epi32(lowest)),
                  {_mm512_shuffle_epi32(digits, _MM_PERM_AAAA),
                   _mm512_shuffle_epi32(digits, _MM_PERM_BBBB),
                   _mm512_shuffle_epi32(digits, _MM_PERM_CCCC)}};
}

/* With one group of taps and a scale under 4, one load has all that four outputs read. The weights
 * of 16 outputs then stay in registers, down a few rows at a time. */
TARGET static void resample_across_by_columns(const md_picture *input, const md_taps *taps,
                                              const md_picture *output) {
    const md_picture from = *input, to = *output;
    const __m512i in_order =
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    for (int top = 0; top < to.height; top += ROWS_AT_ONCE) {
        for (int x = 0; x < to.width; x += LANES) {
            quad quads[4];
            for (int i = 0; i < 4; i++)
                quads[i] = quad_at(taps, x + i * QUARTERS, to.width);
            for (int y = top; y < MD_MIN(top + ROWS_AT_ONCE, to.height); y++) {
                __m512i values[4];
                for (int i = 0; i < 4; i++) {
                    __m512i pixels = _mm512_loadu_si512(md_picture_row(&from, y) + quads[i].at);
                    pixels = _mm512_permutexvar_epi32(quads[i].pixels, pixels);
                    values[i] = sum_one_group(transpose_bytes(pixels), quads[i].digits);
                }
                _mm512_storeu_si512(md_picture_row(&to, y) + x * MD_PIXEL_VALUES,
                                    _mm512_permutexvar_epi32(in_order, clamp_to_bytes(values)));
            }
        }
    }
}

TARGET static void resample_across(const md_picture *input, const md_taps *taps,
                                   const md_picture *output) {
    bool is_dense = taps->width == MD_TAP_GROUP;
    for (int x = 1; is_dense && x < output->width; x++)
        is_dense = abs(taps->starts[x] - taps->starts[x - 1]) <= MD_TAP_GROUP;
    (is_dense ? resample_across_by_columns : resample_across_by_rows)(input, taps, output);
}

/* The four input rows of a group of taps, and their weights. */
typedef struct row_group {
    const uint8_t *rows[MD_TAP_GROUP];
    by_digit digits;
} row_group;

INLINE row_group row_group_at(const md_picture *input, const md_taps *taps, int y, int tap) {
    row_group group = {.digits = spread_digits(md_taps_weights(taps, y) + tap)};
    for (int i = 0; i < MD_TAP_GROUP; i++)
        group.rows[i] = md_taps_row(taps, input, y, tap + i);
    return group;
}

/* Interleaves 64 bytes of the four rows, in the order that clamp_to_bytes undoes. */
INLINE void load_down(const row_group *group, int at, __m512i levels[4]) {
    __m512i a = _mm512_loadu_si512(group->rows[0] + at),
            b = _mm512_loadu_si512(group->rows[1] + at);
    __m512i c = _mm512_loadu_si512(group->rows[2] + at),
            d = _mm512_loadu_si512(group->rows[3] + at);
    __m512i ab_low = _mm512_unpacklo_epi8(a, b), ab_high = _mm512_unpackhi_epi8(a, b);
    __m512i cd_low = _mm512_unpacklo_epi8(c, d), cd_high = _mm512_unpackhi_epi8(c, d);
    levels[0] = _mm512_unpacklo_epi16(ab_low, cd_low);
    levels[1] = _mm512_unpackhi_epi16(ab_low, cd_low);
    levels[2] = _mm512_unpacklo_epi16(ab_high, cd_high);
    levels[3] = _mm512_unpackhi_epi16(ab_high, cd_high);
}

/* `first` is the output row's first group, which is often its only one. */
INLINE __m512i sum_down(const md_picture *input, const md_taps *taps, const row_group *first, int y,
                        int at) {
    __m512i values[4];
    if (taps->width == MD_TAP_GROUP) {
        load_down(first, at, values);
        for (int i = 0; i < 4; i++)
            values[i] = sum_one_group(values[i], first->digits);
        return clamp_to_bytes(values);
    }
    by_digit all[4] = {start_sums(), start_sums(), start_sums(), start_sums()};
    for (int k = 0; k < taps->width; k += MD_TAP_GROUP) {
        row_group group = row_group_at(input, taps, y, k);
        load_down(&group, at, values);
        for (int i = 0; i < 4; i++)
            all[i] = add_group(all[i], values[i], group.digits);
    }
    for (int i = 0; i < 4; i++)
        values[i] = finish_sums(all[i]);
    return clamp_to_bytes(values);
}

TARGET static void resample_down(const md_picture *input, const md_taps *taps,
                                 const md_picture *output) {
    const md_picture from = *input, to = *output;
    const md_taps by = *taps;
    for (int y = 0; y < to.height; y++) {
        row_group first = row_group_at(&from, &by, y, 0);
        for (int at = 0; at < to.width * MD_PIXEL_VALUES; at += VECTOR_SIZE)
            _mm512_storeu_si512(md_picture_row(&to, y) + at, sum_down(&from, &by, &first, y, at));
    }
}

INLINE floats multiply_add(floats a, floats b, floats addend) {
    return _mm512_fmadd_ps(a, b, addend);
}

INLINE floats round_to_float16(floats values) {
    return _mm512_cvtph_ps(_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void store_vector(const converter *by, words pixels, md_type type, bool streams, void *to) {
    __m512i picked = _mm512_permutexvar_epi32((__m512i)by->pixel, (__m512i)pixels);
    __m512i levels = _mm512_shuffle_epi8(picked, (__m512i)by->byte_shuffle);
    floats values = convert(by, _mm512_cvtepi32_ps(levels), type);
    if (type == MD_TYPE_UINT8)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8(levels));
    else if (type == MD_TYPE_FLOAT16)
        _mm256_storeu_si256(to, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    else if (type == MD_TYPE_BFLOAT16)
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)to_bfloat16(values)));
    else if (streams)
        _mm512_stream_ps(to, values);
    else
        _mm512_storeu_ps(to, values);
}

void md_kernels_fill_avx512(md_kernels *kernels) {
    *kernels = (md_kernels){kernels->cpu, pack_weights, resample_across, resample_down, store};
}
