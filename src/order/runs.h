/* One rank's samples, as parts of the contiguous runs that the first set of ranks were given. */
#ifndef MD_ORDER_RUNS_H
#define MD_ORDER_RUNS_H

#include "order/deal.h"

/* A rank's run. At the first level its samples are those of the data. At each later one, they are
 * what the runs of the level before have left, end to end. */
typedef struct md_run {
    int64_t start, count;
    int64_t taken; /* by its rank, before the next level began; may be more than `count` */
} md_run;

typedef struct md_run_levels {
    md_run (*run)(const void *context, size_t level, int64_t rank);
    const void *context;
    size_t first;
} md_run_levels;

/* Consecutive positions of a run of the first level. */
typedef struct md_run_part {
    md_run run;
    int64_t count;
    md_dealt_run dealt;
} md_run_part;

/* A zeroed one is empty. Free it after a failure too. */
typedef struct md_run_list {
    MD_VECTOR(md_run_part) parts;
    MD_VECTOR(int64_t) starts;
    int64_t length;
} md_run_list;

typedef struct md_run_place {
    int64_t position; /* among the first level's runs */
    int64_t sample;   /* the same, unless the list is shuffled; -1 if memory ran out */
    int64_t needed_until;
} md_run_place;

/* Adds `count` samples, from `start` on, of what is left of a level's runs from `rank` on. */
md_status md_runs_add(md_run_list *list, const md_run_levels *levels, size_t level, int64_t rank,
                      int64_t start, int64_t count, md_error *error);

/* Gives each part its run's window. `options.start` is where the first run begins. */
md_status md_runs_shuffle(md_run_list *list, const md_block_list *blocks,
                          md_shuffle_options options, md_error *error);

md_run_place md_runs_at(const md_run_list *list, int64_t position);

/* Leaves it empty. */
void md_runs_free(md_run_list *list);

#endif
