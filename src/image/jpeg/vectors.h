/* What the vector tiers share. Each compiles it for itself, having defined TARGET, INLINE, and
 * WORDS, the number of 16-bit lanes in a vector. */
#ifndef MD_IMAGE_JPEG_VECTORS_H
#define MD_IMAGE_JPEG_VECTORS_H

#include "image/jpeg/kernels.h"

typedef long long vector __attribute__((vector_size(2 * WORDS))); /* as __m256i or __m512i */
typedef uint16_t word_vector __attribute__((vector_size(2 * WORDS)));

/* The tier defines it: the next WORDS samples, each in a lane. */
INLINE vector load_words(const uint8_t *from);

#ifdef __x86_64__
#include <immintrin.h>

INLINE void store_two_rows(__m128i rows, uint8_t *to, size_t stride) {
    _mm_storel_epi64((__m128i *)to, rows);
    _mm_storeh_pi((__m64 *)(to + stride), _mm_castsi128_ps(rows));
}
#endif

INLINE word_vector blend_rows(const md_chroma_rows *rows, int at) {
    return 3 * (word_vector)load_words(rows->near + at) + (word_vector)load_words(rows->far + at);
}

TARGET static void upsample(const md_chroma_rows *chroma, int width, uint8_t *to) {
    const md_chroma_rows rows = *chroma;
    for (int i = 0; 2 * i < width; i += WORDS) {
        word_vector middle = 3 * blend_rows(&rows, i);
        word_vector even = (blend_rows(&rows, i - 1) + (uint16_t)rows.even_bias + middle) >> 4;
        word_vector odd = (blend_rows(&rows, i + 1) + (uint16_t)rows.odd_bias + middle) >> 4;
        word_vector pairs = even | odd << 8;
        memcpy(to + 2 * i, &pairs, sizeof pairs);
    }
}

#endif
