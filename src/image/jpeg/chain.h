/* Huffman decoding proper. A chain turns one symbol after another into coefficients, and each step
 * waits for two loads of the one before. So several chains take turns in one loop.
 *
 * Nothing here checks a bound, and any bits give some result. The caller sees that a chain has
 * zeroed blocks ahead of it, and readable bytes, for the look-ups that it asks for. */
#ifndef MD_IMAGE_JPEG_CHAIN_H
#define MD_IMAGE_JPEG_CHAIN_H

#include "image/jpeg/codebook.h"

#define MD_CHAIN_INLINE static inline __attribute__((always_inline))

enum {
    MD_CHAINS = 4,
    MD_WINDOW_STEPS = 56 / MD_QUICK_BITS,
};

/* Two chains with the same `bit` and `phase` decode the same from there on. */
typedef struct md_chain {
    size_t bit;      /* the next one, from the start of the data */
    size_t phase;    /* the next coefficient, counted from `origin`; below the codebook's period */
    int16_t *origin; /* the start of a block */
} md_chain;

/* How far the chain has come. This is in the right block, but not at that coefficient's place. */
static inline int16_t *md_chain_reach(const md_chain *chain) {
    return chain->origin + chain->phase;
}

/* A chain at work. Its next bits are at the top of `bits`, which was loaded from `bytes`. A 1 put
 * in the lowest bit moves up with them, and so counts those that are used. */
typedef struct md_window {
    uint64_t bits;
    const uint8_t *bytes;
    size_t k;
    int16_t *origin;
} md_window;

/* Makes at least 56 bits ready, from the bit that is `offset` after `bytes`. */
MD_CHAIN_INLINE void md_window_load(md_window *window, size_t offset) {
    uint64_t word;
    window->bytes += offset / 8;
    memcpy(&word, window->bytes, sizeof word);
    window->bits = (__builtin_bswap64(word) | 1) << offset % 8;
}

MD_CHAIN_INLINE size_t md_window_used(const md_window *window) {
    return (size_t)__builtin_ctzll(window->bits);
}

MD_CHAIN_INLINE void md_window_apply(md_window *window, const md_codebook *book, md_symbol symbol) {
    uint64_t taken = window->bits >> (-symbol.length & 63);
    window->bits <<= symbol.length;
    window->k = (window->k + symbol.advance) & (size_t)symbol.mask;
    window->origin[book->place_of[window->k - 1]] = (int16_t)(taken + (unsigned)symbol.bias);
}

/* The rare symbol that is long, or invalid. An invalid one leaves its block without a tag. */
MD_CHAIN_INLINE void md_window_search(md_window *window, const md_codebook *book) {
    md_window_load(window, md_window_used(window));
    md_symbol symbol = md_huffman_search(book->lookup_of[window->k]->table, window->bits);
    if (symbol.length) {
        md_window_apply(window, book, symbol);
    } else {
        window->origin[window->k - window->k % MD_BLOCK_SIZE] = 0;
        window->k++;
        window->bits <<= 1;
    }
    md_window_load(window, md_window_used(window));
}

MD_CHAIN_INLINE void md_window_decode(md_window *window, const md_codebook *book) {
    const md_lookup *lookup = book->lookup_of[window->k];
    size_t prefix = window->bits >> (64 - MD_PREFIX_BITS);
    unsigned length = lookup->length[prefix];
    if (__builtin_expect_with_probability(length == 0, true, 0.001)) {
        md_window_search(window, book);
        return;
    }
    window->origin[book->place_of[window->k]] = (int16_t)lookup->lead[prefix];
    md_window_apply(
        window, book,
        (md_symbol){length, lookup->advance[prefix], lookup->mask[prefix], lookup->bias[prefix]});
}

MD_CHAIN_INLINE md_window md_window_open(const md_chain *chain, const uint8_t *data) {
    md_window window = {.bytes = data, .k = chain->phase, .origin = chain->origin};
    md_window_load(&window, chain->bit);
    return window;
}

MD_CHAIN_INLINE md_chain md_window_close(const md_window *window, const uint8_t *data,
                                         size_t phase) {
    return (md_chain){.bit = (size_t)(window->bytes - data) * 8 + md_window_used(window),
                      .phase = phase,
                      .origin = window->origin + (window->k - phase)};
}

/* Makes one look-up, which never goes past the end of a regular block. */
MD_CHAIN_INLINE void md_chain_step(md_chain *chain, const md_codebook *book, const uint8_t *data) {
    md_window window = md_window_open(chain, data);
    md_window_decode(&window, book);
    *chain =
        md_window_close(&window, data, window.k - (window.k < book->period ? 0 : book->period));
}

/* Makes MD_BURST_STEPS look-ups in each chain. Each CPU tier compiles this for itself. */
MD_CHAIN_INLINE void md_chains_burst(md_chain chains[MD_CHAINS], const md_codebook *book,
                                     const uint8_t *data) {
    md_window windows[MD_CHAINS];
#pragma GCC unroll 8
    for (int i = 0; i < MD_CHAINS; i++)
        windows[i] = md_window_open(&chains[i], data);
    for (int done = 0; done < MD_BURST_STEPS / MD_WINDOW_STEPS; done++) {
#pragma GCC unroll 8
        for (int step = 0; step < MD_WINDOW_STEPS; step++) {
#pragma GCC unroll 8
            for (int i = 0; i < MD_CHAINS; i++)
                md_window_decode(&windows[i], book);
        }
#pragma GCC unroll 8
        for (int i = 0; i < MD_CHAINS; i++)
            md_window_load(&windows[i], md_window_used(&windows[i]));
    }
#pragma GCC unroll 8
    for (int i = 0; i < MD_CHAINS; i++)
        chains[i] = md_window_close(&windows[i], data, (unsigned)windows[i].k % book->period);
}

#endif
