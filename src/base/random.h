/* Keyed hashes, draws and permutations, none with shared state.
 *
 * Sample order, random transforms and saved loader states rest on these exact values: tests pin
 * them, and a change needs a new order version. */
#ifndef MD_BASE_RANDOM_H
#define MD_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* A new key from a key and a number, unrelated to that of any other pair. */
uint64_t md_key_derive(uint64_t key, uint64_t number);

/* The same for bytes. Not proof against an adversary. */
uint64_t md_key_hash(uint64_t key, const void *data, size_t size);

/* A stream of draws: (md_random){.key = key}. */
typedef struct md_random {
    uint64_t key, counter;
} md_random;

uint64_t md_random_bits(md_random *random);
uint64_t md_random_below(md_random *random, uint64_t bound); /* in [0, bound) */
double md_random_unit(md_random *random);                    /* in [0, 1) */

/* Where the permutation of [0, count) that `key` names sends `index`. */
int64_t md_permute(uint64_t key, int64_t count, int64_t index);

#endif
