/* Huffman decoding proper. Each look-up waits for two loads of the one before, so several decoders,
 * each with a state of its own, take turns in one loop.
 *
 * Nothing here checks a bound, and any bits give some result. The caller sees that a state has
 * zeroed blocks ahead of it, and readable bytes, for the look-ups that it asks for. */
#ifndef MD_IMAGE_JPEG_HUFFMAN_STATE_H
#define MD_IMAGE_JPEG_HUFFMAN_STATE_H

#include "image/cpu.h"
#include "image/jpeg/huffman_tables.h"

enum {
    MD_LANES = 4,
    MD_STEPS_PER_LOAD = 56 / MD_QUICK_BITS,
};

/* Two states with the same `bit` and `phase` decode the same from there on. */
typedef struct md_huffman_state {
    size_t bit;      /* the next one, from the start of the data */
    size_t phase;    /* the next coefficient, counted from `origin`; below the tables' period */
    int16_t *origin; /* the start of a block */
} md_huffman_state;

/* How far it has come. This is in the right block, but not where that coefficient is kept. */
static inline int16_t *md_huffman_reach(const md_huffman_state *state) {
    return state->origin + state->phase;
}

/* A state in registers. Its next bits are at the top of `bits`, which was loaded from `bytes`. A 1
 * put in the lowest bit moves up with them, and so counts those that are used. */
typedef struct md_bit_reader {
    uint64_t bits;
    const uint8_t *bytes;
    size_t k;
    int16_t *origin;
} md_bit_reader;

/* Makes at least 56 bits ready, from the bit that is `offset` after `bytes`. */
MD_INLINE void md_bit_reader_load(md_bit_reader *reader, size_t offset) {
    uint64_t word;
    reader->bytes += offset / 8;
    memcpy(&word, reader->bytes, sizeof word);
    reader->bits = (__builtin_bswap64(word) | 1) << offset % 8;
}

MD_INLINE size_t md_bit_reader_used(const md_bit_reader *reader) {
    return (size_t)__builtin_ctzll(reader->bits);
}

MD_INLINE void md_bit_reader_apply(md_bit_reader *reader, const md_huffman_tables *tables,
                                   md_symbol symbol) {
    uint64_t taken = reader->bits >> (-symbol.length & 63);
    reader->bits <<= symbol.length;
    reader->k = (reader->k | symbol.mask) + symbol.advance;
    reader->origin[tables->dezigzag[reader->k - 1]] = (int16_t)(taken + (unsigned)symbol.bias);
}

/* The rare symbol that is long, or invalid. An invalid one leaves its block without a tag. */
MD_INLINE void md_bit_reader_search(md_bit_reader *reader, const md_huffman_tables *tables) {
    md_bit_reader_load(reader, md_bit_reader_used(reader));
    md_symbol symbol = md_huffman_search(tables->lookup_of[reader->k]->table, reader->bits);
    if (symbol.length) {
        md_bit_reader_apply(reader, tables, symbol);
    } else {
        reader->origin[reader->k - reader->k % MD_BLOCK_SIZE] = 0;
        reader->k++;
        reader->bits <<= 1;
    }
    md_bit_reader_load(reader, md_bit_reader_used(reader));
}

MD_INLINE void md_bit_reader_decode(md_bit_reader *reader, const md_huffman_tables *tables) {
    const md_lookup *lookup = tables->lookup_of[reader->k];
    size_t prefix = reader->bits >> (64 - MD_PREFIX_BITS);
    unsigned length = lookup->length[prefix];
    if (__builtin_expect_with_probability(length == 0, true, 0.001)) {
        md_bit_reader_search(reader, tables);
        return;
    }
    reader->origin[tables->dezigzag[reader->k]] = (int16_t)lookup->lead[prefix];
    md_bit_reader_apply(
        reader, tables,
        (md_symbol){length, lookup->advance[prefix], lookup->mask[prefix], lookup->bias[prefix]});
}

MD_INLINE md_bit_reader md_bit_reader_open(const md_huffman_state *state, const uint8_t *data) {
    md_bit_reader reader = {.bytes = data, .k = state->phase, .origin = state->origin};
    md_bit_reader_load(&reader, state->bit);
    return reader;
}

MD_INLINE md_huffman_state md_bit_reader_close(const md_bit_reader *reader, const uint8_t *data,
                                               size_t phase) {
    return (md_huffman_state){.bit =
                                  (size_t)(reader->bytes - data) * 8 + md_bit_reader_used(reader),
                              .phase = phase,
                              .origin = reader->origin + (reader->k - phase)};
}

/* Makes one look-up, which never goes past the end of a regular block. */
MD_INLINE void md_huffman_step(md_huffman_state *state, const md_huffman_tables *tables,
                               const uint8_t *data) {
    md_bit_reader reader = md_bit_reader_open(state, data);
    md_bit_reader_decode(&reader, tables);
    *state = md_bit_reader_close(&reader, data,
                                 reader.k - (reader.k < tables->period ? 0 : tables->period));
}

/* Makes MD_BURST_STEPS look-ups from each state. Each CPU tier compiles this for itself. */
MD_INLINE void md_huffman_burst(md_huffman_state states[MD_LANES], const md_huffman_tables *tables,
                                const uint8_t *data) {
    md_bit_reader readers[MD_LANES];
#pragma GCC unroll 8
    for (int i = 0; i < MD_LANES; i++)
        readers[i] = md_bit_reader_open(&states[i], data);
    for (int done = 0; done < MD_BURST_STEPS / MD_STEPS_PER_LOAD; done++) {
#pragma GCC unroll 8
        for (int step = 0; step < MD_STEPS_PER_LOAD; step++) {
#pragma GCC unroll 8
            for (int i = 0; i < MD_LANES; i++)
                md_bit_reader_decode(&readers[i], tables);
        }
#pragma GCC unroll 8
        for (int i = 0; i < MD_LANES; i++)
            md_bit_reader_load(&readers[i], md_bit_reader_used(&readers[i]));
    }
#pragma GCC unroll 8
    for (int i = 0; i < MD_LANES; i++)
        states[i] = md_bit_reader_close(&readers[i], data, (unsigned)readers[i].k % tables->period);
}

#endif
