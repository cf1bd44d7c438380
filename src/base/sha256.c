#include "base/sha256.h"

#include "base/cursor.h"

enum {
    BLOCK = 64,
    ROUNDS = 64,
    WORDS = 8
};

static const uint32_t round_constants[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static void absorb(uint32_t state[WORDS], const uint8_t *block) {
    uint32_t w[ROUNDS];
    md_cursor cursor = md_cursor_over(block, BLOCK);
    for (int i = 0; i < 16; i++)
        w[i] = (uint32_t)md_cursor_be(&cursor, 4);
    for (int i = 16; i < ROUNDS; i++)
        w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                         round_constants[i] + w[i];
        uint32_t second =
            (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first;
        d = c, c = b, b = a, a = first + second;
    }
    const uint32_t added[WORDS] = {a, b, c, d, e, f, g, h};
    for (int i = 0; i < WORDS; i++)
        state[i] += added[i];
}

/* The digest of one block, unless that is NULL, followed by `data`. */
static md_digest digest_after(const uint8_t *block, const uint8_t *data, size_t size) {
    uint32_t state[WORDS] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                             0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    uint64_t bits = __builtin_bswap64(((uint64_t)size + (block ? BLOCK : 0)) * 8);
    if (block)
        absorb(state, block);
    for (; size >= BLOCK; data += BLOCK, size -= BLOCK)
        absorb(state, data);

    uint8_t tail[2 * BLOCK] = {0};
    size_t tail_size = size + 1 + sizeof bits > BLOCK ? 2 * BLOCK : BLOCK;
    if (size)
        memcpy(tail, data, size);
    tail[size] = 0x80;
    memcpy(tail + tail_size - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < tail_size; at += BLOCK)
        absorb(state, tail + at);

    md_digest digest;
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        digest.bytes[i] = (uint8_t)(state[i / 4] >> (24 - 8 * (i % 4)));
    return digest;
}

md_digest md_sha256(const void *data, size_t size) {
    return digest_after(NULL, data, size);
}

md_digest md_hmac_sha256(const void *key, size_t key_size, const void *data, size_t size) {
    uint8_t inner[BLOCK] = {0}, outer[BLOCK];
    if (key_size > BLOCK) {
        md_digest shortened = md_sha256(key, key_size);
        memcpy(inner, shortened.bytes, sizeof shortened.bytes);
    } else {
        memcpy(inner, key, key_size);
    }
    for (int i = 0; i < BLOCK; i++) {
        outer[i] = inner[i] ^ 0x5c;
        inner[i] ^= 0x36;
    }
    md_digest first = digest_after(inner, data, size);
    return digest_after(outer, first.bytes, sizeof first.bytes);
}
