#include "base/md5.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64,
    STEPS = 64
};

static void take_block(uint32_t state[4], const uint8_t *block, const uint32_t *sines) {
    static const int shifts[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const int first_words[] = {0, 1, 5, 0}, word_steps[] = {1, 5, 3, 7};
    uint32_t words[BLOCK_BYTES / 4], a = state[0], b = state[1], c = state[2], d = state[3];
    memcpy(words, block, BLOCK_BYTES);
#pragma GCC unroll 64
    for (int i = 0; i < STEPS; i++) {
        int round = i / 16, shift = shifts[round][i % 4];
        uint32_t mixed[] = {d ^ (b & (c ^ d)), c ^ (d & (b ^ c)), b ^ c ^ d, c ^ (b | ~d)};
        uint32_t sum =
            a + mixed[round] + sines[i] + words[(first_words[round] + word_steps[round] * i) % 16];
        a = d, d = c, c = b;
        b += sum << shift | sum >> (32 - shift);
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

void md_md5(const void *data, size_t size, uint8_t digest[MD_MD5_BYTES]) {
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}, sines[STEPS];
    for (int i = 0; i < STEPS; i++)
        sines[i] = (uint32_t)(fabs(sin(i + 1)) * 0x1p32);
    size_t rest = size % BLOCK_BYTES, whole = size - rest;
    for (size_t at = 0; at < whole; at += BLOCK_BYTES)
        take_block(state, (const uint8_t *)data + at, sines);
    uint8_t tail[2 * BLOCK_BYTES] = {0};
    uint64_t bits = (uint64_t)size * 8;
    size_t end = rest + sizeof bits < BLOCK_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
    if (rest)
        memcpy(tail, (const uint8_t *)data + whole, rest);
    tail[rest] = 0x80;
    memcpy(tail + end - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < end; at += BLOCK_BYTES)
        take_block(state, tail + at, sines);
    memcpy(digest, state, MD_MD5_BYTES);
}
