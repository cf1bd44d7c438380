#include "base/crc.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("pclmul")))

enum {
    LANE_BYTES = 16,
    LANES = 4,
    STEP_BYTES = LANES * LANE_BYTES,
};

TARGET static inline __m128i load(const uint8_t *data) {
    return _mm_loadu_si128((const __m128i *)data);
}

/* Adds to `next` what has the same remainder as `earlier`, from the distance that `powers` is for:
 * for a distance of n bits, its halves are x^(n+32) and x^(n-32) modulo the polynomial. */
TARGET static inline __m128i fold(__m128i earlier, __m128i powers, __m128i next) {
    __m128i low = _mm_clmulepi64_si128(earlier, powers, 0x00);
    return _mm_xor_si128(_mm_clmulepi64_si128(earlier, powers, 0x11), _mm_xor_si128(low, next));
}

/* Folds at least STEP_BYTES into one lane with the same checksum, and leaves that to zlib. */
TARGET static uint32_t crc_by_folding(uint32_t crc, const uint8_t *data, size_t size) {
    const __m128i by_step = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i by_lane = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
    __m128i lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = load(data + i * LANE_BYTES);
    lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128((int)~crc));
    size_t done = STEP_BYTES;
    for (; size - done >= STEP_BYTES; done += STEP_BYTES)
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++)
            lanes[i] = fold(lanes[i], by_step, load(data + done + i * LANE_BYTES));
    __m128i sum = lanes[0];
    for (int i = 1; i < LANES; i++)
        sum = fold(sum, by_lane, lanes[i]);
    for (; size - done >= LANE_BYTES; done += LANE_BYTES)
        sum = fold(sum, by_lane, load(data + done));
    uLong folded = crc32_z(UINT32_MAX, (const Bytef *)&sum, sizeof sum);
    return (uint32_t)crc32_z(folded, data + done, size - done);
}
#endif

uint32_t md_crc32(uint32_t crc, const void *data, size_t size) {
#ifdef __x86_64__
    if (size >= STEP_BYTES && __builtin_cpu_supports("pclmul"))
        return crc_by_folding(crc, data, size);
#endif
    return size ? (uint32_t)crc32_z(crc, data, size) : crc;
}
