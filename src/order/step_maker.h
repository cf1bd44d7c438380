/* Sorting the samples that ranks draw into steps, at each of which all have a batch of one group.
 *
 * The ranks put in a sample each, in turn, and it waits with the others of its group until they
 * make a step. Steps then go through a shuffle buffer. */
#ifndef MD_ORDER_STEP_MAKER_H
#define MD_ORDER_STEP_MAKER_H

#include "base/random.h"
#include "order/balance.h"

typedef struct md_waiting_sample {
    int64_t id, rank;
} md_waiting_sample;

typedef MD_VECTOR(md_waiting_sample) md_waiting_list;

typedef struct md_training_step {
    int64_t group;           /* -1 for those that are too few to give each rank one */
    md_waiting_list samples; /* each with the rank that takes it */
} md_training_step;

/* The caller sets the members up to `context`, and zeroes the rest. */
typedef struct md_step_maker {
    md_balance balance; /* which has the ranks, the batch size and the number of groups */
    md_remainder remainder;
    size_t buffered; /* steps; with none, they are not shuffled */
    md_random random;
    md_status (*take)(void *context, const md_training_step *step, md_error *error);
    void *context;

    MD_VECTOR(md_waiting_list) groups;
    MD_VECTOR(md_training_step) buffer;
    MD_VECTOR(int64_t) wants; /* of each rank, while a step is made */
} md_step_maker;

md_status md_step_maker_put(md_step_maker *maker, int64_t id, md_grouped_sample sample,
                            md_error *error);

/* Makes the last steps, with each group's remainder. */
md_status md_step_maker_finish(md_step_maker *maker, md_error *error);

void md_step_maker_free(md_step_maker *maker);

#endif
