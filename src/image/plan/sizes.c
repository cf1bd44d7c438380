/* The steps that crop, pad, flip and resize. */
#include "image/plan/planner.h"

static md_status place(md_planner *at, int left, int top, int64_t width, int64_t height) {
    md_op op = {MD_OP_PAD, .axes = {{.offset = -left}, {.offset = -top}}};
    return md_plan_add(at, op, width, height);
}

/* A pad of nothing still clamps boxes, unless it is part of a crop. */
static md_status pad(md_planner *at, int left, int top, int right, int bottom) {
    if (!left && !top && !right && !bottom && at->stage->step.kind != MD_STEP_PAD)
        return MD_OK;
    return place(at, left, top, left + at->size[MD_X] + right, top + at->size[MD_Y] + bottom);
}

static md_status plan_zoom_out(md_planner *at, const md_step *step) {
    float zoom = md_draw_float(at, step->scale[0], step->scale[1]);
    int64_t size[MD_AXES], corner[MD_AXES];
    for (int along = 0; along < MD_AXES; along++) {
        size[along] = (int64_t)((float)at->size[along] * zoom);
        corner[along] = (int64_t)((float)(size[along] - at->size[along]) * md_draw_float(at, 0, 1));
    }
    MD_TRY(md_picture_check_size(size[MD_X], size[MD_Y], at->error));
    return place(at, (int)corner[MD_X], (int)corner[MD_Y], size[MD_X], size[MD_Y]);
}

static md_status flip(md_planner *at, bool x, bool y) {
    md_op op = {MD_OP_FLIP, .axes = {{.flips = x}, {.flips = y}}};
    return x || y ? md_plan_add_same_size(at, op) : MD_OK;
}

static md_status resize(md_planner *at, int64_t width, int64_t height) {
    if (width == at->size[MD_X] && height == at->size[MD_Y])
        return MD_OK;
    bool nearest = at->stage->step.interpolation == MD_INTERPOLATION_NEAREST;
    md_op op = {.kind = nearest ? MD_OP_NEAREST : MD_OP_RESAMPLE};
    return md_plan_add(at, op, width, height);
}

md_status md_plan_upright(md_planner *at, int orientation) {
    static const struct {
        bool transposes, flips_x, flips_y;
    } turns[] = {
        [2] = {false, true, false}, [3] = {false, true, true}, [4] = {false, false, true},
        [5] = {true, false, false}, [6] = {true, true, false}, [7] = {true, true, true},
        [8] = {true, false, true},
    };
    if (turns[orientation].transposes)
        MD_TRY(md_plan_add(at, (md_op){.kind = MD_OP_TRANSPOSE}, at->size[MD_Y], at->size[MD_X]));
    return flip(at, turns[orientation].flips_x, turns[orientation].flips_y);
}

static md_status plan_resize(md_planner *at, const md_step *step) {
    if (step->width)
        return resize(at, step->width, step->height);
    int width = at->size[MD_X], height = at->size[MD_Y];
    int64_t shorter = MD_MIN(width, height), longer = MD_MAX(width, height);
    if (step->short_side) {
        longer = step->short_side * longer / shorter;
        shorter = step->short_side;
    }
    if (step->max_size && (longer > step->max_size || !step->short_side)) {
        shorter = step->max_size * shorter / longer;
        longer = step->max_size;
    }
    return width <= height ? resize(at, shorter, longer) : resize(at, longer, shorter);
}

static md_status plan_shortest_size(md_planner *at, const md_step *step) {
    double width = at->size[MD_X], height = at->size[MD_Y];
    double zoom = step->sizes[md_random_below(&at->random, step->size_count)] / fmin(width, height);
    zoom = step->max_size ? fmin(zoom, step->max_size / fmax(width, height)) : zoom;
    return resize(at, (int64_t)(width * zoom), (int64_t)(height * zoom));
}

static md_status plan_scale_jitter(md_planner *at, const md_step *step) {
    double width = at->size[MD_X], height = at->size[MD_Y];
    float zoom = (float)fmin(step->width / width, step->height / height) *
                 md_draw_float(at, step->scale[0], step->scale[1]);
    return resize(at, (int64_t)((float)width * zoom), (int64_t)((float)height * zoom));
}

static md_status plan_center_crop(md_planner *at, const md_step *step) {
    int lack_x = MD_MAX(step->width - at->size[MD_X], 0),
        lack_y = MD_MAX(step->height - at->size[MD_Y], 0);
    MD_TRY(pad(at, lack_x / 2, lack_y / 2, (lack_x + 1) / 2, (lack_y + 1) / 2));
    /* Like Python's round, rint takes a half to the even side. */
    return md_plan_crop(at, (int)rint((at->size[MD_X] - step->width) / 2.0),
                        (int)rint((at->size[MD_Y] - step->height) / 2.0), step->width,
                        step->height);
}

static md_status plan_crop(md_planner *at, const md_step *step) {
    int left = step->corner[MD_X], top = step->corner[MD_Y];
    if (left < 0 || left > at->size[MD_X] - step->width || top < 0 ||
        top > at->size[MD_Y] - step->height)
        return md_fail(at->error, MD_ERROR_SAMPLE,
                       "a crop of %dx%d pixels at (%d, %d) is not inside an image of %dx%d",
                       step->width, step->height, left, top, at->size[MD_X], at->size[MD_Y]);
    return md_plan_crop(at, left, top, step->width, step->height);
}

static md_status crop_anywhere(md_planner *at, int width, int height) {
    int top = md_draw_offset(at, at->size[MD_Y] - height);
    int left = md_draw_offset(at, at->size[MD_X] - width);
    return md_plan_crop(at, left, top, width, height);
}

static md_status plan_random_crop(md_planner *at, const md_step *step) {
    int left = step->padding[0], top = step->padding[1];
    int right = step->padding[2], bottom = step->padding[3];
    int lack_x = MD_MAX(step->width - (left + at->size[MD_X] + right), 0);
    int lack_y = MD_MAX(step->height - (top + at->size[MD_Y] + bottom), 0);
    if ((lack_x || lack_y) && !step->pad_if_needed)
        return md_fail(at->error, MD_ERROR_SAMPLE,
                       "a random crop of %dx%d pixels is larger than the image, %dx%d with any "
                       "padding; resize it first, or set pad_if_needed",
                       step->width, step->height, left + at->size[MD_X] + right,
                       top + at->size[MD_Y] + bottom);
    /* v1 pads twice, and so reflects its own padding. */
    if (step->v1) {
        MD_TRY(pad(at, left, top, right, bottom));
        left = top = right = bottom = 0;
    }
    MD_TRY(pad(at, left + lack_x, top + lack_y, right + lack_x, bottom + lack_y));
    return crop_anywhere(at, step->width, step->height);
}

/* The first of those whose shape differs by the least factor. */
static const int *nearest_bucket(const md_step *step, int width, int height) {
    const int *nearest = step->sizes;
    double least = INFINITY;
    for (const int *size = step->sizes; size < step->sizes + step->size_count; size += 2) {
        double one = (double)width * size[0], other = (double)height * size[1];
        double factor = fmax(one, other) / fmin(one, other);
        nearest = factor < least ? size : nearest;
        least = fmin(factor, least);
    }
    return nearest;
}

static md_status plan_bucket(md_planner *at, const md_step *step) {
    int64_t width = at->size[MD_X], height = at->size[MD_Y];
    const int *bucket = nearest_bucket(step, (int)width, (int)height);
    md_step size = {.height = bucket[0], .width = bucket[1]};
    MD_TRY(resize(at, MD_MAX((2 * width * size.height + height) / (2 * height), size.width),
                  MD_MAX((2 * height * size.width + width) / (2 * width), size.height)));
    return step->is_central ? plan_center_crop(at, &size)
                            : crop_anywhere(at, size.width, size.height);
}

static md_status crop_random_area(md_planner *at, const md_step *step) {
    int width = at->size[MD_X], height = at->size[MD_Y];
    for (int try = 0; try < MD_AREA_TRIES; try++) {
        double across, down;
        md_draw_sides(at, step, &across, &down);
        if (across > 0 && across <= width && down > 0 && down <= height)
            return crop_anywhere(at, (int)across, (int)down);
    }
    /* The largest central crop of an allowed shape. */
    int across = width, down = height;
    if ((double)width / height < step->ratio[0])
        down = (int)fmax(rint(width / step->ratio[0]), 1);
    else if ((double)width / height > step->ratio[1])
        across = (int)fmax(rint(height * step->ratio[1]), 1);
    return md_plan_crop(at, (width - across) / 2, (height - down) / 2, across, down);
}

md_status md_plan_size(md_planner *at, const md_step *step) {
    switch (step->kind) {
    case MD_STEP_RESIZE:
        return plan_resize(at, step);
    case MD_STEP_CENTER_CROP:
        return plan_center_crop(at, step);
    case MD_STEP_CROP:
        return plan_crop(at, step);
    case MD_STEP_RESIZE_TO_BUCKET:
        return plan_bucket(at, step);
    case MD_STEP_ORIENT:
        return md_plan_upright(at, step->orientation);
    case MD_STEP_RANDOM_RESIZE: {
        int more = md_draw_offset(at, step->max_size - step->short_side - 1);
        return plan_resize(at, &(md_step){.short_side = step->short_side + more});
    }
    case MD_STEP_RANDOM_SHORTEST_SIZE:
        return plan_shortest_size(at, step);
    case MD_STEP_SCALE_JITTER:
        return plan_scale_jitter(at, step);
    case MD_STEP_RANDOM_ZOOM_OUT:
        return plan_zoom_out(at, step);
    case MD_STEP_RANDOM_IOU_CROP:
        return md_plan_iou_crop(at, step);
    case MD_STEP_RANDOM_CROP:
        return plan_random_crop(at, step);
    case MD_STEP_RANDOM_RESIZED_CROP:
        MD_TRY(crop_random_area(at, step));
        return resize(at, step->width, step->height);
    case MD_STEP_RANDOM_HORIZONTAL_FLIP:
        return flip(at, md_random_unit(&at->random) < step->probability, false);
    case MD_STEP_RANDOM_VERTICAL_FLIP:
        return flip(at, false, md_random_unit(&at->random) < step->probability);
    default:
        return pad(at, step->padding[0], step->padding[1], step->padding[2], step->padding[3]);
    }
}
