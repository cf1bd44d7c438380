/* What the files that turn steps into moves share. */
#ifndef MD_IMAGE_PLANNING_PLANNER_H
#define MD_IMAGE_PLANNING_PLANNER_H

#include "base/random.h"
#include "image/plan.h"

enum {
    MD_AREA_TRIES = 10 /* at drawing a rectangle that fits */
};

typedef struct md_planner {
    md_plan *plan; /* its size is that of the image so far */
    const md_typed_step *stage;
    md_random random;
    md_error *error;
} md_planner;

/* Adds a move of the current stage, whose result has that size. */
md_status md_plan_add(md_planner *at, md_move move, int64_t width, int64_t height);

/* From 0 to `room`. */
static inline int md_draw_offset(md_planner *at, int room) {
    return room ? (int)md_random_below(&at->random, (uint64_t)room + 1) : 0;
}

static inline double md_draw_between(md_planner *at, double low, double high) {
    return low + (high - low) * md_random_unit(&at->random);
}

/* torch draws in single precision, which shows where a range holds one number. */
static inline double md_draw_single(md_planner *at, const double range[2]) {
    return (float)md_draw_between(at, range[0], range[1]);
}

static inline double md_draw_amount(md_planner *at, const md_step *step) {
    return step->amount_count ? step->amounts[md_random_below(&at->random, step->amount_count)]
                              : md_draw_single(at, step->range);
}

md_status md_plan_upright(md_planner *at, int orientation);

/* Each makes the random choices of a step of its family, and adds the moves. */
md_status md_plan_size(md_planner *at, const md_step *step);
md_status md_plan_warp(md_planner *at, const md_step *step);
md_status md_plan_effect(md_planner *at, const md_step *step);
md_status md_plan_erasure(md_planner *at, const md_step *step);

#endif
