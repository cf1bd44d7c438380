/* Following the edges of a result back through its plan. */
#include "image/plan/plan.h"

#include <math.h>

/* Along one axis. Pixel 0 lies between 0 and 1. */
typedef struct edges {
    double low, high;
} edges;

static edges before_warp(const double row[3], const edges after[MD_AXES]) {
    edges before = {row[2], row[2]};
    for (int along = 0; along < MD_AXES; along++) {
        before.low += fmin(row[along] * after[along].low, row[along] * after[along].high);
        before.high += fmax(row[along] * after[along].low, row[along] * after[along].high);
    }
    return before;
}

static edges before_op(const md_op *op, int along, const edges after[MD_AXES]) {
    const md_axis *axis = &op->axes[along];
    edges own = after[along];
    switch (op->kind) {
    case MD_OP_CROP:
    case MD_OP_PAD:
        return (edges){own.low + axis->offset, own.high + axis->offset};
    case MD_OP_FLIP:
        return axis->flips ? (edges){axis->input - own.high, axis->input - own.low} : own;
    case MD_OP_TRANSPOSE:
        return after[!along];
    case MD_OP_WARP:
        return md_op_is_perspective(op) ? (edges){0, axis->input}
                                        : before_warp(op->matrix[along], after);
    default:
        return (edges){own.low * axis->input / axis->output, own.high * axis->input / axis->output};
    }
}

void md_plan_find_shown(const md_plan *plan, md_span shown[MD_AXES]) {
    edges at[MD_AXES] = {{0, plan->size[MD_X]}, {0, plan->size[MD_Y]}};
    for (size_t i = plan->ops.count; i-- > 0 && plan->ops.items[i].stage;) {
        const md_op *op = &plan->ops.items[i];
        edges before[MD_AXES] = {before_op(op, MD_X, at), before_op(op, MD_Y, at)};
        for (int along = 0; along < MD_AXES; along++)
            at[along] = (edges){fmin(fmax(before[along].low, 0), op->axes[along].input),
                                fmin(fmax(before[along].high, 0), op->axes[along].input)};
    }
    for (int along = 0; along < MD_AXES; along++) {
        int start = (int)lround(at[along].low);
        shown[along] = (md_span){start, (int)lround(at[along].high) - start};
    }
}
