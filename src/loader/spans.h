/* A list of blocks, in which a run of equal ones, or a shard's mapped cuts, takes one entry. */
#ifndef MD_LOADER_SPANS_H
#define MD_LOADER_SPANS_H

#include "loader/cuts.h"

typedef struct md_view_block {
    uint64_t bytes, scratch_bytes;
    int64_t first, rows; /* to read, which may go past the end of a shortened dataset */
    md_access access;
    bool is_remote;
} md_view_block;

typedef struct md_block_span {
    md_shard_cuts blocks; /* of a whole shard, or of one block that is cut smaller */
    bool is_remote;
} md_block_span;

/* A zeroed one is empty. */
typedef struct md_spans {
    MD_VECTOR(md_block_span) all;
    MD_VECTOR(int64_t) rows, blocks; /* the first of each */
    size_t block_count;
} md_spans;

/* Adds one that begins at `row`. Its blocks from the row `end` on are left out. */
md_status md_spans_add(md_spans *spans, md_block_span span, int64_t row, int64_t end,
                       md_error *error);
void md_spans_free(md_spans *spans);

md_view_block md_spans_block(const md_spans *spans, size_t number);

/* The number of the block that holds a row, and that block. */
size_t md_spans_find(const md_spans *spans, int64_t row, md_view_block *block);

#endif
