/* Dealing a rank its run of the shuffled blocks.
 *
 * Where there are many shards, those are permuted and taken a *pile* at a time, and each pile's
 * blocks are permuted. So a rank passes over other piles without looking at their blocks, and reads
 * from few shards at a time. Otherwise all blocks are one pile. A long run goes in stretches of
 * some piles, each with a window that is planned when it is reached. */
#ifndef MD_ORDER_DEAL_H
#define MD_ORDER_DEAL_H

#include "order/window.h"

#include <stdatomic.h>

enum {
    MD_SHARDS_IN_PILE = 64
};

typedef struct md_block_row {
    size_t block;
    uint64_t bytes; /* that it takes to hold; 0 if it is always read alone */
    bool is_packed; /* it can only be read with its block */
} md_block_row;

/* Where a shard begins. */
typedef struct md_shard_start {
    size_t block;
    int64_t sample;
} md_shard_start;

/* Blocks, as a shuffle sees them. Samples are numbered block after block; a block may be empty. */
typedef struct md_block_list {
    size_t first, count;          /* the callbacks know blocks before the first too */
    const md_shard_start *shards; /* then the end */
    size_t shard_count;           /* 0 where shards play no part */
    const int64_t *indices;       /* of the samples; NULL where they are their numbers */
    uint64_t row_bytes;           /* on average */
    int64_t (*start)(const void *context, size_t block); /* its first sample; or the end */
    uint64_t (*bytes)(const void *context, size_t block);
    md_block_row (*find)(const void *context, int64_t index);
    const void *context;
} md_block_list;

static inline int64_t md_blocks_end(const md_block_list *blocks) {
    return blocks->start(blocks->context, blocks->first + blocks->count);
}

/* The block that holds a sample. */
size_t md_blocks_find(const md_block_list *blocks, int64_t sample);

/* Narrows them to those that hold some samples, which are not none. False if that cuts a block. */
bool md_blocks_narrow(md_block_list *blocks, int64_t first, int64_t end);

/* The `count` samples from `start` on of the blocks as `deal_key` permutes them. If `shuffle_key`
 * is another, it permutes that run's blocks again. */
typedef struct md_shuffle_options {
    uint64_t deal_key, shuffle_key;
    int64_t start, count; /* the second is not 0 */
    uint64_t window_bytes;
    bool starts_full;
} md_shuffle_options;

/* A pile's part of the run. */
typedef struct md_hand {
    size_t pile, blocks;
    int64_t start, count; /* among its samples */
} md_hand;

typedef struct md_stretch {
    size_t first_hand, end_hand;
    _Atomic(md_shuffle_window *) window;
} md_stretch;

typedef struct md_dealt_run {
    md_block_list blocks;
    md_shuffle_options options;
    MD_VECTOR(md_hand) hands;
    MD_VECTOR(md_stretch) stretches;
    MD_VECTOR(int64_t) starts; /* of those */
} md_dealt_run;

/* Fills a zeroed run. Free it after a failure too. */
md_status md_deal(md_dealt_run *run, const md_block_list *blocks, const md_shuffle_options *options,
                  md_error *error);
void md_dealt_free(md_dealt_run *run);

/* As md_shuffle_at; or -1 if memory ran out. Any thread may call. */
int64_t md_dealt_at(const md_dealt_run *run, int64_t position, int64_t *needed_until);

#endif
