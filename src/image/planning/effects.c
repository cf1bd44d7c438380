/* The steps that leave each pixel in its place. */
#include "image/planning/planner.h"

#include <math.h>

static md_status add_in_place(md_planner *at, md_move move) {
    return md_plan_add(at, move, at->plan->size[MD_X], at->plan->size[MD_Y]);
}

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
    const int *size = at->plan->size;
    md_move move = {.kind = MD_MOVE_EFFECT, .amount = md_draw_amount(at, step)};
    for (int along = 0; along < MD_AXES; along++) {
        move.axes[along].reach = reach_of(step, along);
        if (step->kind == MD_STEP_GAUSSIAN_BLUR && move.axes[along].reach >= size[along])
            return md_fail(at->error, MD_ERROR_SAMPLE,
                           "an image of %dx%d pixels is too small for a blur kernel of %dx%d; "
                           "resize it first, or use a smaller kernel",
                           size[MD_X], size[MD_Y], step->width, step->height);
    }
    bool needs_colour = step->kind == MD_STEP_SATURATION || step->kind == MD_STEP_HUE;
    return needs_colour && at->stage->channels == 1 ? MD_OK : add_in_place(at, move);
}

md_status md_plan_erasure(md_planner *at, const md_step *step) {
    int width = at->plan->size[MD_X], height = at->plan->size[MD_Y];
    for (int try = 0; try < MD_AREA_TRIES; try++) {
        double area = (double)width * height * md_draw_between(at, step->scale[0], step->scale[1]);
        double ratio = exp(md_draw_between(at, log(step->ratio[0]), log(step->ratio[1])));
        double down = rint(sqrt(area * ratio)), across = rint(sqrt(area / ratio));
        if (!(down < height && across < width))
            continue;
        md_move move = {.kind = MD_MOVE_ERASE, .noise_key = md_random_bits(&at->random)};
        move.axes[MD_Y].erased = (md_span){md_draw_offset(at, height - (int)down), (int)down};
        move.axes[MD_X].erased = (md_span){md_draw_offset(at, width - (int)across), (int)across};
        return add_in_place(at, move);
    }
    return MD_OK;
}
