/* The block shuffle of one rank's run: a sliding window in which any position is found directly.
 *
 * The run's blocks are cut into groups of about a 32nd of the window. Time goes in ticks, and
 * group g comes in at tick g. It stays for as many ticks as the window can hold it, and gives an
 * equal slice of its shuffled samples to each. A tick's samples are shuffled again. So the window
 * fills over the first ticks, and then one group comes as another goes. The last tick takes all
 * that is left, and the first may do the same for the ticks that fill the window. */
#ifndef MD_ORDER_WINDOW_H
#define MD_ORDER_WINDOW_H

#include "base/vector.h"

typedef struct md_block_row {
    size_t block;
    uint64_t bytes; /* that it takes to hold; 0 if it is always read alone */
    bool is_packed; /* it can only be read with its block */
} md_block_row;

/* Blocks, as a shuffle sees them. Samples are numbered block after block. */
typedef struct md_block_list {
    size_t first, count;    /* the callbacks know blocks before the first too */
    const int64_t *starts;  /* each block's first sample, then the end; a block may be empty */
    const int64_t *indices; /* of the samples; NULL where they are their numbers */
    uint64_t row_bytes;     /* on average */
    uint64_t (*bytes)(const void *context, size_t block);
    md_block_row (*find)(const void *context, int64_t index);
    const void *context;
} md_block_list;

typedef struct md_shuffle_group {
    int64_t start, count; /* in the run, before it is mixed */
    uint64_t bytes;
    int64_t life;       /* in ticks */
    size_t oldest_live; /* the first group with a slice in this group's first tick */
} md_shuffle_group;

typedef struct md_shuffle_window {
    uint64_t key;
    size_t first_tick;                /* which takes all that was due before it */
    MD_VECTOR(int64_t) piece_starts;  /* in the run, of each block's part of it */
    MD_VECTOR(int64_t) piece_samples; /* the first sample of that part */
    MD_VECTOR(md_shuffle_group) groups;
    MD_VECTOR(int64_t) tick_starts; /* each tick's first position, then the run's length */
} md_shuffle_window;

/* The `count` samples from `start` on of the blocks as `deal_key` permutes them. If `shuffle_key`
 * is another, it permutes that run's blocks again. */
typedef struct md_shuffle_options {
    uint64_t deal_key, shuffle_key;
    int64_t start, count; /* the second is not 0 */
    uint64_t window_bytes;
    bool starts_full;
} md_shuffle_options;

/* Fills a zeroed window. Free it after a failure too. */
md_status md_shuffle_plan(md_shuffle_window *window, const md_block_list *blocks,
                          const md_shuffle_options *options, md_error *error);

void md_shuffle_free(md_shuffle_window *window);

/* The sample at a position of the run, and a position from which its block is not drawn again. */
int64_t md_shuffle_at(const md_shuffle_window *window, int64_t position, int64_t *needed_until);

#endif
