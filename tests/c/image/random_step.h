/* Steps with random settings. */
#ifndef MD_TESTS_IMAGE_RANDOM_STEP_H
#define MD_TESTS_IMAGE_RANDOM_STEP_H

#include "base/numbers.h"
#include "encode.h"

enum {
    LARGEST_SIDE = 70
};

static inline void draw_amounts(md_random *random, md_step *step) {
    static const double ranges[][2] = {
        [MD_STEP_ROTATE] = {-400, 400},        [MD_STEP_RANDOM_AFFINE] = {-90, 90},
        [MD_STEP_RANDOM_PERSPECTIVE] = {0, 1}, [MD_STEP_PERMUTE_CHANNELS] = {0, 5},
        [MD_STEP_SHEAR_X] = {-2, 2},           [MD_STEP_SHEAR_Y] = {-2, 2},
        [MD_STEP_TRANSLATE_X] = {-9, 9},       [MD_STEP_TRANSLATE_Y] = {-9, 9},
        [MD_STEP_BRIGHTNESS] = {0, 3},         [MD_STEP_CONTRAST] = {0, 3},
        [MD_STEP_SATURATION] = {0, 3},         [MD_STEP_SHARPNESS] = {0, 3},
        [MD_STEP_HUE] = {-0.5, 0.5},           [MD_STEP_POSTERIZE] = {0, 8},
        [MD_STEP_SOLARIZE] = {0, 255},         [MD_STEP_GAUSSIAN_BLUR] = {0.01, 4},
    };
    static const double extremes[] = {0, 1e-30, 90, MD_MAX_AMOUNT};
    if ((size_t)step->kind < MD_COUNT_OF(ranges))
        memcpy(step->range, ranges[step->kind], sizeof step->range);
    if (step->kind == MD_STEP_RANDOM_IOU_CROP ||
        (step->kind < MD_STEP_HUE && step->kind != MD_STEP_RANDOM_PERSPECTIVE &&
         draw_from(random, 0, 9) == 0)) {
        step->amounts = extremes;
        step->amount_count = MD_COUNT_OF(extremes);
    }
}

/* Valid for some type of image. A group gets a span of 0. */
static inline md_step random_step(md_random *random, md_step_kind first, md_step_kind last) {
    static const md_type types[] = {MD_TYPE_FLOAT32, MD_TYPE_FLOAT32, MD_TYPE_FLOAT16,
                                    MD_TYPE_BFLOAT16};
    static const int sizes[] = {9, 9, 1, 60, 40, 17};
    md_step step = {.kind = draw_from(random, first, last),
                    .sizes = sizes,
                    .size_count = MD_COUNT_OF(sizes),
                    .scale = {0.05, 1},
                    .ratio = {0.5, 2},
                    .center = {3, 40.5},
                    .translate = {0.2, 0.4},
                    .matrix = {0.9, 0.2, -3, -0.1, 1.2, 4},
                    .shear = {-90, 90, 0, 30},
                    .pad_if_needed = true,
                    .probability = 0.7,
                    .rescale = true};
    bool *flags[] = {&step.v1,     &step.no_antialias, &step.across_first,
                     &step.expand, &step.has_center,   &step.no_fill};
    for (size_t i = 0; i < MD_COUNT_OF(flags); i++)
        *flags[i] = draw_from(random, 0, 1);
    bool is_blur = step.kind == MD_STEP_GAUSSIAN_BLUR;
    step.height = is_blur ? 2 * draw_from(random, 0, 6) + 1 : draw_from(random, 1, LARGEST_SIDE);
    step.width = is_blur ? 2 * draw_from(random, 0, 6) + 1 : draw_from(random, 1, LARGEST_SIDE);
    step.interpolation = draw_from(random, 0, MD_INTERPOLATION_BICUBIC);
    step.orientation = draw_from(random, 1, 8);
    step.padding_mode = draw_from(random, 0, MD_PADDING_SYMMETRIC);
    step.channels = draw_from(random, 0, 1) ? 1 : 3;
    step.type = types[draw_from(random, 0, 3)];
    step.weight = draw_from(random, 0, 2);
    for (size_t i = 0; i < MD_COUNT_OF(step.padding); i++)
        step.padding[i] = draw_from(random, 0, 12);
    for (size_t c = 0; c < MD_COUNT_OF(step.fill); c++) {
        step.fill[c] = draw_from(random, 0, 255);
        step.mean[c] = md_random_unit(random);
        step.std[c] = 0.5 + md_random_unit(random);
    }
    draw_amounts(random, &step);
    if (step.kind == MD_STEP_RANDOM_RESIZE)
        step.max_size = (step.short_side = step.height) + step.width;
    if (step.kind == MD_STEP_RANDOM_ZOOM_OUT)
        memcpy(step.scale, (double[]){1, 3}, sizeof step.scale);
    step.tries = 5;
    step.mask_fill = (int)step.fill[0];
    return step;
}

#endif
