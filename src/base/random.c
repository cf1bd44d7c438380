#include "base/random.h"

#include "base/cursor.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

enum {
    FEISTEL_ROUNDS = 8,
    /* A Feistel network over a few bits reaches its permutations unevenly. */
    LARGEST_DEALT = 32,
};

/* A bijection in which every input bit affects every output bit, with SplitMix64's constants. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t md_key_derive(uint64_t key, uint64_t number) {
    return mix(mix(key + GOLDEN_RATIO) + number * GOLDEN_RATIO);
}

uint64_t md_key_hash(uint64_t key, const void *data, size_t size) {
    md_cursor cursor = md_cursor_over(data, size);
    key = md_key_derive(key, size);
    while (cursor.left >= 8)
        key = mix(key ^ md_cursor_le(&cursor, 8)) + GOLDEN_RATIO;
    return mix(key ^ md_cursor_le(&cursor, cursor.left));
}

uint64_t md_random_bits(md_random *random) {
    return md_key_derive(random->key, random->counter++);
}

uint64_t md_random_below(md_random *random, uint64_t bound) {
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)((wide)md_random_bits(random) * bound >> 64);
}

double md_random_unit(md_random *random) {
    return (double)(md_random_bits(random) >> 11) * 0x1p-53;
}

/* Follows one card through a Fisher-Yates shuffle. */
static int64_t deal(uint64_t key, int64_t count, int64_t index) {
    md_random random = {.key = key};
    for (int64_t top = 1; top < count; top++) {
        int64_t other = (int64_t)md_random_below(&random, (uint64_t)top + 1);
        index = index == top ? other : index == other ? top : index;
    }
    return index;
}

int64_t md_permute(uint64_t key, int64_t count, int64_t index) {
    if (count <= LARGEST_DEALT)
        return deal(key, count, index);
    int bits = 64 - __builtin_clzll((uint64_t)count - 1);
    int low_bits = bits / 2;
    uint64_t low_mask = (UINT64_C(1) << low_bits) - 1;
    uint64_t high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    uint64_t value = (uint64_t)index;
    key = mix(key);
    /* The network permutes a power of two; a value that lands outside goes through again. */
    do {
        uint64_t low = value & low_mask, high = value >> low_bits;
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round += 2) {
            low = (low + mix(key + (high * FEISTEL_ROUNDS + round) * GOLDEN_RATIO)) & low_mask;
            high =
                (high + mix(key + (low * FEISTEL_ROUNDS + round + 1) * GOLDEN_RATIO)) & high_mask;
        }
        value = high << low_bits | low;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}
