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

/* A block's part of the run. */
typedef struct md_piece {
    int64_t sample, count;
    uint64_t bytes;
} md_piece;

typedef MD_VECTOR(md_piece) md_pieces;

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

/* Fills a zeroed window, for a run of at least one piece. Free it after a failure too. */
md_status md_shuffle_plan(md_shuffle_window *window, const md_pieces *run, uint64_t key,
                          uint64_t window_bytes, bool starts_full, md_error *error);

void md_shuffle_free(md_shuffle_window *window);

/* The sample at a position of the run, and a position from which its block is not drawn again. */
int64_t md_shuffle_at(const md_shuffle_window *window, int64_t position, int64_t *needed_until);

#endif
