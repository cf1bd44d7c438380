/* The steps that move no pixel. */
#include "image/plan/planner.h"

static int reach_of(const md_step *step, int along) {
    switch (step->kind) {
    case MD_STEP_GAUSSIAN_BLUR:
        return (along == MD_X ? step->width : step->height) / 2;
    case MD_STEP_SHARPNESS:
        return 1;
    case MD_STEP_CONTRAST:
    case MD_STEP_AUTOCONTRAST:
    case MD_STEP_EQUALIZE:
        return MD_MAX_SIDE;
    default:
        return 0;
    }
}

md_status md_plan_effect(md_planner *at, const md_step *step) {
    md_op op = {.kind = MD_OP_EFFECT, .amount = md_draw_amount(at, step)};
    for (int along = 0; along < MD_AXES; along++) {
        op.axes[along].reach = reach_of(step, along);
        if (step->kind == MD_STEP_GAUSSIAN_BLUR && op.axes[along].reach >= at->size[along])
            return md_fail(at->error, MD_ERROR_SAMPLE,
                           "an image of %dx%d pixels is too small for a blur kernel of %dx%d; "
                           "resize it first, or use a smaller kernel",
                           at->size[MD_X], at->size[MD_Y], step->width, step->height);
    }
    bool needs_colour = step->kind == MD_STEP_SATURATION || step->kind == MD_STEP_HUE ||
                        step->kind == MD_STEP_PERMUTE_CHANNELS;
    return needs_colour && at->stage->channels == 1 ? MD_OK : md_plan_add_same_size(at, op);
}

md_status md_plan_erasure(md_planner *at, const md_step *step) {
    int width = at->size[MD_X], height = at->size[MD_Y];
    for (int try = 0; try < MD_AREA_TRIES; try++) {
        double down, across;
        md_draw_sides(at, step, &down, &across);
        if (!(down < height && across < width))
            continue;
        md_op op = {.kind = MD_OP_ERASE, .noise_key = md_random_bits(&at->random)};
        op.axes[MD_Y].erased = (md_span){md_draw_offset(at, height - (int)down), (int)down};
        op.axes[MD_X].erased = (md_span){md_draw_offset(at, width - (int)across), (int)across};
        return md_plan_add_same_size(at, op);
    }
    return MD_OK;
}
