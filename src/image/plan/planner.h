/* What the files that turn steps into ops share. */
#ifndef MD_IMAGE_PLAN_PLANNER_H
#define MD_IMAGE_PLAN_PLANNER_H

#include "base/random.h"
#include "image/annotations/boxes.h"

#include <math.h>

enum {
    MD_AREA_TRIES = 10 /* at drawing a rectangle that fits */
};

typedef struct md_planner {
    md_op_list *ops;
    int size[MD_AXES]; /* of the image so far */
    size_t variant;
    md_boxes *boxes; /* or NULL */
    const md_typed_step *stage;
    md_random random;
    md_error *error;
} md_planner;

/* Adds an op of the current stage, whose result has that size. */
static inline md_status md_plan_add(md_planner *at, md_op op, int64_t width, int64_t height) {
    MD_TRY(md_picture_check_size(width, height, at->error));
    op.stage = at->stage;
    op.axes[MD_X].input = at->size[MD_X];
    op.axes[MD_Y].input = at->size[MD_Y];
    op.axes[MD_X].output = at->size[MD_X] = (int)width;
    op.axes[MD_Y].output = at->size[MD_Y] = (int)height;
    return md_vector_push(at->ops, op, at->error);
}

static inline md_status md_plan_add_same_size(md_planner *at, md_op op) {
    return md_plan_add(at, op, at->size[MD_X], at->size[MD_Y]);
}

static inline md_status md_plan_crop(md_planner *at, int left, int top, int width, int height) {
    md_op op = {MD_OP_CROP, .axes = {{.offset = left}, {.offset = top}}};
    return md_plan_add(at, op, width, height);
}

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

/* The same, where torchvision goes on to compute with it in single precision. */
static inline float md_draw_float(md_planner *at, double low, double high) {
    return (float)low + (float)(md_random_bits(&at->random) >> 40) * 0x1p-24f * (float)(high - low);
}

static inline double md_draw_amount(md_planner *at, const md_step *step) {
    return step->amount_count ? step->amounts[md_random_below(&at->random, step->amount_count)]
                              : md_draw_single(at, step->range);
}

/* The sides of a rectangle with a step's `scale` and `ratio`, which is `first` over `second`. */
static inline void md_draw_sides(md_planner *at, const md_step *step, double *first,
                                 double *second) {
    double whole = (double)at->size[MD_X] * at->size[MD_Y];
    double area = whole * md_draw_between(at, step->scale[0], step->scale[1]);
    double ratio = exp(md_draw_between(at, log(step->ratio[0]), log(step->ratio[1])));
    *first = rint(sqrt(area * ratio));
    *second = rint(sqrt(area / ratio));
}

md_status md_plan_upright(md_planner *at, int orientation);

/* Each makes the random choices of a step of its family, and adds the ops. */
md_status md_plan_size(md_planner *at, const md_step *step);
md_status md_plan_iou_crop(md_planner *at, const md_step *step);
md_status md_plan_perspective(md_planner *at, const md_step *step);
md_status md_plan_warp(md_planner *at, const md_step *step);
md_status md_plan_effect(md_planner *at, const md_step *step);
md_status md_plan_erasure(md_planner *at, const md_step *step);

#endif
