/* Parquet's two ways to pack integers into bits (Encodings.md in apache/parquet-format). */
#ifndef MD_FORMAT_PARQUET_PACKED_H
#define MD_FORMAT_PARQUET_PACKED_H

#include "base/cursor.h"

/* Integers of one width, the lowest bit first. */
typedef struct md_pq_bits {
    md_cursor bytes;
    uint64_t next; /* in bits */
    unsigned width;
} md_pq_bits;

/* The hybrid of repeated and bit-packed runs, for levels, dictionary indices and booleans. */
typedef struct md_pq_rle {
    md_cursor input;
    md_pq_bits bits;
    uint64_t left; /* in this run */
    uint32_t repeated;
    bool is_packed;
} md_pq_rle;

/* `width` is at most 32. */
static inline md_pq_rle md_pq_rle_over(md_cursor input, unsigned width) {
    return (md_pq_rle){.input = input, .bits.width = width};
}

/* PLAIN booleans, which are one bit-packed run with no header. */
static inline md_pq_rle md_pq_rle_of_bits(md_cursor input) {
    return (md_pq_rle){
        .bits = {.bytes = input, .width = 1}, .left = input.left * 8, .is_packed = true};
}

/* False if they are damaged or run out. */
bool md_pq_rle_read(md_pq_rle *runs, uint32_t *values, size_t count);

/* DELTA_BINARY_PACKED. Sums wrap, so the low half of each is right for 32-bit values. */
typedef struct md_pq_deltas {
    md_cursor input;
    md_cursor widths; /* of this block's remaining miniblocks */
    md_pq_bits bits;
    uint64_t miniblocks, miniblock_values;
    uint64_t left, left_in_miniblock;
    uint64_t last, least_delta;
    bool is_begun;
} md_pq_deltas;

/* Reads the header at `input`, and passes over the whole stream; damage fails `input`. */
md_pq_deltas md_pq_deltas_take(md_cursor *input);

/* False if they run out. */
bool md_pq_deltas_read(md_pq_deltas *deltas, uint64_t *values, size_t count);

#endif
