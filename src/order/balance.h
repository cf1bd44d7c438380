/* Keeping the ranks' numbers of each group's samples close, where blocks are dear to read.
 *
 * A rank that is short of a group at a step has to take a sample from another's block, and so read
 * that. So a step waits, within a slack, until all have enough of their own. Blocks that hold one
 * group go whole from ranks with too much of it to those with too little. And a few other blocks
 * are read by two ranks, of which the one that has fewer of a sample's group takes it. */
#ifndef MD_ORDER_BALANCE_H
#define MD_ORDER_BALANCE_H

#include "base/arena.h"

typedef struct md_grouped_sample {
    int64_t group, rank;
    int64_t block;  /* -1 unless it is read with its block, for this draw alone */
    bool is_packed; /* it cannot be read without */
} md_grouped_sample;

/* The caller sets the first four members, and zeroes the rest. */
typedef struct md_balance {
    int64_t ranks, batch_size;
    size_t group_count, block_count;
    struct md_group_balance *groups; /* NULL where there is no balancing */
    struct md_block_balance *blocks;
} md_balance;

/* With too many groups and ranks, it does nothing. */
md_status md_balance_init(md_balance *balance, md_arena *arena, md_error *error);

/* First each sample is announced. Then `slack` is the samples that may wait on a rank. */
void md_balance_expect(md_balance *balance, md_grouped_sample sample);
void md_balance_plan(md_balance *balance, int64_t slack);

/* The rank that it is to wait for. */
int64_t md_balance_place(md_balance *balance, md_grouped_sample sample);

/* Whether a group with so many waiting, which are enough for a step, should have it now. */
bool md_balance_is_due(const md_balance *balance, int64_t group, int64_t waiting);

/* A step takes a sample that has waited for that rank. */
void md_balance_take(md_balance *balance, int64_t group, int64_t rank);

#endif
