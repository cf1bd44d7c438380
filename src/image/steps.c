#include "image/steps.h"

#include "base/type.h"

#include <float.h>
#include <math.h>

enum {
    MOST_TRIES = 1000
};

md_step_family md_step_family_of(md_step_kind kind) {
    if (kind >= MD_STEP_RANDOM_APPLY)
        return kind == MD_STEP_VARIANT ? MD_FAMILY_VARIANT : MD_FAMILY_GROUP;
    if (kind >= MD_STEP_SANITIZE_BOXES)
        return MD_FAMILY_BOXES;
    if (kind >= MD_STEP_ROTATE)
        return kind >= MD_STEP_BRIGHTNESS ? MD_FAMILY_EFFECT : MD_FAMILY_WARP;
    if (kind == MD_STEP_RANDOM_ERASING)
        return MD_FAMILY_ERASURE;
    return kind >= MD_STEP_PIL_TO_TENSOR && kind <= MD_STEP_NORMALIZE ? MD_FAMILY_CONVERSION
                                                                      : MD_FAMILY_SIZE;
}

/* The checks return what is wrong with a step, or NULL. */

static const char *either(const char *fault, const char *other) {
    return fault ? fault : other;
}

static bool is_side(int size) {
    return size >= 1 && size <= MD_MAX_SIDE;
}

static const char *check_size(const md_step *step) {
    return is_side(step->height) && is_side(step->width)
               ? NULL
               : "height and width must be from 1 to MD_MAX_SIDE";
}

static const char *check_interpolation(const md_typed_step *stage) {
    unsigned mode = stage->step.interpolation;
    if (mode > MD_INTERPOLATION_HAMMING)
        return "unknown interpolation";
    bool is_warp = md_step_family_of(stage->step.kind) == MD_FAMILY_WARP;
    if (is_warp && stage->is_tensor && mode == MD_INTERPOLATION_BICUBIC)
        return "a tensor cannot be warped with bicubic interpolation";
    return mode > MD_INTERPOLATION_BICUBIC && (is_warp || stage->is_tensor)
               ? "Lanczos, box and Hamming interpolation only resize what is not yet a tensor"
               : NULL;
}

static const char *check_resize(const md_step *step) {
    if (!step->short_side && !step->max_size)
        return check_size(step);
    if (step->height || step->width)
        return "give height and width, or short_side and max_size, but not both";
    if (step->short_side && !is_side(step->short_side))
        return "short_side must be from 1 to MD_MAX_SIDE";
    if (step->max_size && step->max_size <= step->short_side)
        return "max_size must be greater than short_side";
    return NULL;
}

static const char *check_sizes(const md_step *step, size_t at_a_time) {
    bool are_sides = step->sizes && step->size_count > 0 && step->size_count % at_a_time == 0;
    for (size_t i = 0; are_sides && i < step->size_count; i++)
        are_sides = is_side(step->sizes[i]);
    return are_sides ? NULL : "it takes heights and widths from 1 to MD_MAX_SIDE";
}

static bool is_range(const double range[2], double lowest, double highest) {
    return lowest <= range[0] && range[0] <= range[1] && range[1] <= highest;
}

static const char *check_area(const md_step *step) {
    if (!is_range(step->scale, 0, DBL_MAX))
        return "scale must be a range of numbers that are not negative";
    return is_range(step->ratio, DBL_MIN, DBL_MAX) ? NULL
                                                   : "ratio must be a range of positive numbers";
}

static const char *check_fill(const md_step *step, md_type type) {
    for (int c = 0; c < MD_CHANNELS; c++)
        if (type == MD_TYPE_UINT8 && !(step->fill[c] >= 0 && step->fill[c] <= UINT8_MAX))
            return "the fill of an 8-bit image must be from 0 to 255";
    return NULL;
}

static const char *check_padding(const md_step *step, md_type type) {
    for (int i = 0; i < 2 * MD_AXES; i++)
        if (step->padding[i] < 0 || step->padding[i] > MD_MAX_SIDE)
            return "padding must be from 0 to MD_MAX_SIDE";
    return (unsigned)step->padding_mode <= MD_PADDING_SYMMETRIC ? check_fill(step, type)
                                                                : "unknown padding mode";
}

static const char *check_probability(const md_step *step) {
    return step->probability >= 0 && step->probability <= 1 ? NULL
                                                            : "probability must be from 0 to 1";
}

static const char *check_normalize(const md_step *step, md_type type) {
    if (type == MD_TYPE_UINT8)
        return "only a float tensor can be normalised; convert it first";
    for (int c = 0; c < MD_CHANNELS; c++)
        if (md_element_round((float)step->std[c], type) == 0)
            return "std must not be 0";
    return NULL;
}

static bool has_amounts_within(const md_step *step, double lowest, double highest) {
    for (size_t i = 0; i < step->amount_count; i++)
        if (!step->amounts || !(step->amounts[i] >= lowest && step->amounts[i] <= highest))
            return false;
    return step->amount_count || is_range(step->range, lowest, highest);
}

static const char *check_affine(const md_step *step) {
    if (!is_range(step->scale, 1.0 / MD_MAX_AMOUNT, MD_MAX_AMOUNT))
        return "scale must be a range of positive numbers";
    for (int along = 0; along < MD_AXES; along++) {
        if (!(step->translate[along] >= 0 && step->translate[along] <= 1))
            return "translate must be from 0 to 1";
        if (!is_range(step->shear + 2 * along, -MD_MAX_AMOUNT, MD_MAX_AMOUNT))
            return "shear must be two ranges";
    }
    return NULL;
}

static const char *check_matrix(const md_step *step) {
    for (size_t i = 0; i < MD_COUNT_OF(step->matrix); i++)
        if (!(fabs(step->matrix[i]) <= MD_MAX_AMOUNT))
            return "matrix must be within MD_MAX_AMOUNT";
    return check_size(step);
}

static const char *check_warp(const md_typed_step *stage) {
    const md_step *step = &stage->step;
    if (!has_amounts_within(step, -MD_MAX_AMOUNT, MD_MAX_AMOUNT))
        return "its amounts must be within MD_MAX_AMOUNT";
    if (!(fabs(step->center[MD_X]) <= MD_MAX_AMOUNT && fabs(step->center[MD_Y]) <= MD_MAX_AMOUNT))
        return "center must be within MD_MAX_AMOUNT";
    if (step->kind == MD_STEP_RANDOM_PERSPECTIVE && !has_amounts_within(step, 0, 1))
        return "the distortion must be from 0 to 1";
    const char *fault = step->kind == MD_STEP_RANDOM_AFFINE ? check_affine(step)
                        : step->kind == MD_STEP_AFFINE      ? check_matrix(step)
                                                            : NULL;
    return either(fault, either(check_interpolation(stage), check_fill(step, stage->type)));
}

static const char *check_effect(const md_step *step) {
    switch (step->kind) {
    case MD_STEP_HUE:
        return has_amounts_within(step, -0.5, 0.5) ? NULL : "hue must be from -0.5 to 0.5";
    case MD_STEP_POSTERIZE:
        return has_amounts_within(step, 0, 8) ? NULL : "bits must be from 0 to 8";
    case MD_STEP_PERMUTE_CHANNELS:
        return has_amounts_within(step, 0, 5) ? NULL : "the order must be from 0 to 5";
    case MD_STEP_SOLARIZE:
        return has_amounts_within(step, -MD_MAX_AMOUNT, MD_MAX_AMOUNT)
                   ? NULL
                   : "the threshold must be within MD_MAX_AMOUNT";
    case MD_STEP_GAUSSIAN_BLUR:
        if (!has_amounts_within(step, FLT_MIN, MD_MAX_AMOUNT))
            return "sigma must be positive, and within MD_MAX_AMOUNT";
        return step->height % 2 && step->width % 2 ? check_size(step)
                                                   : "the kernel's sides must be odd";
    case MD_STEP_GRAYSCALE:
        if (step->channels != 0 && step->channels != 1 && step->channels != MD_CHANNELS)
            return "channels must be 0, 1 or 3";
        /* fall through */
    default:
        return has_amounts_within(step, 0, MD_MAX_AMOUNT)
                   ? NULL
                   : "its factors must be from 0 to MD_MAX_AMOUNT";
    }
}

static const char *check_scale(const md_step *step, double lowest, double highest) {
    return is_range(step->scale, lowest, highest) ? NULL : "scale is no range that it can take";
}

static const char *check_iou_crop(const md_step *step) {
    if (!step->amount_count || !has_amounts_within(step, -MD_MAX_AMOUNT, MD_MAX_AMOUNT))
        return "it needs some overlaps";
    return step->tries >= 0 && step->tries <= MOST_TRIES ? check_scale(step, 0, 1)
                                                         : "it takes up to 1,000 tries";
}

static const char *check(const md_typed_step *stage) {
    const md_step *step = &stage->step;
    switch (step->kind) {
    case MD_STEP_RESIZE:
        return either(check_resize(step), check_interpolation(stage));
    case MD_STEP_CENTER_CROP:
    case MD_STEP_CROP:
        return check_size(step);
    case MD_STEP_RESIZE_TO_BUCKET:
        return either(check_sizes(step, MD_AXES), check_interpolation(stage));
    case MD_STEP_ORIENT:
        return step->orientation >= 1 && step->orientation <= 8 && !stage->is_tensor
                   ? NULL
                   : "it takes an orientation from 1 to 8, and no tensor";
    case MD_STEP_RANDOM_RESIZE:
        return is_side(step->short_side) && step->max_size > step->short_side
                   ? check_interpolation(stage)
                   : "short_side must be from 1 to below max_size";
    case MD_STEP_RANDOM_SHORTEST_SIZE:
        return either(check_sizes(step, 1), check_interpolation(stage));
    case MD_STEP_SCALE_JITTER:
        return either(check_scale(step, 0, MD_MAX_SIDE),
                      either(check_size(step), check_interpolation(stage)));
    case MD_STEP_RANDOM_ZOOM_OUT:
        return either(check_scale(step, 1, MD_MAX_SIDE), check_padding(step, stage->type));
    case MD_STEP_RANDOM_IOU_CROP:
        return check_iou_crop(step);
    case MD_STEP_CONVERT_BOXES:
        return (unsigned)step->box_format <= MD_BOXES_CXCYWH ? NULL : "unknown format";
    case MD_STEP_RANDOM_CROP:
        return either(check_padding(step, stage->type), check_size(step));
    case MD_STEP_RANDOM_RESIZED_CROP:
        return either(check_area(step), either(check_size(step), check_interpolation(stage)));
    case MD_STEP_RANDOM_HORIZONTAL_FLIP:
    case MD_STEP_RANDOM_VERTICAL_FLIP:
    case MD_STEP_RANDOM_APPLY:
        return check_probability(step);
    case MD_STEP_PIL_TO_TENSOR:
    case MD_STEP_SANITIZE_BOXES:
    case MD_STEP_CLAMP_BOXES:
    case MD_STEP_RANDOM_ORDER:
    case MD_STEP_VARIANT:
        return NULL;
    case MD_STEP_TO_DTYPE:
        return md_type_is_float(step->type) && step->type != MD_TYPE_FLOAT64
                   ? NULL
                   : "the type must be float32, float16 or bfloat16";
    case MD_STEP_NORMALIZE:
        return check_normalize(step, stage->type);
    case MD_STEP_PAD:
        return check_padding(step, stage->type);
    case MD_STEP_RANDOM_ERASING:
        return either(check_area(step), check_fill(step, stage->type));
    case MD_STEP_RANDOM_CHOICE:
        return step->span ? NULL : "there is nothing to choose from";
    default:
        if ((unsigned)step->kind > MD_STEP_GRAYSCALE)
            return "unknown kind";
        if (stage->type != MD_TYPE_UINT8 && stage->type != MD_TYPE_FLOAT32)
            return "it takes uint8 or float32";
        return md_step_family_of(step->kind) == MD_FAMILY_WARP ? check_warp(stage)
                                                               : check_effect(step);
    }
}

/* `left` counts the steps after this one in its group. */
static const char *check_nesting(const md_typed_step *stage, size_t left, int depth) {
    const md_step *step = &stage->step;
    if (md_step_span(step) > left)
        return "its span goes past the last step, or past the end of its group";
    if (depth == MD_MAX_GROUP_DEPTH && md_step_span(step))
        return "its groups are nested too deeply";
    if (!(step->weight >= 0 && step->weight <= FLT_MAX))
        return "weight must not be negative";
    if (depth && step->kind == MD_STEP_VARIANT)
        return "a variant cannot begin in a group";
    bool changes_form =
        md_step_family_of(step->kind) == MD_FAMILY_CONVERSION ||
        step->kind == MD_STEP_CONVERT_BOXES ||
        (step->kind == MD_STEP_GRAYSCALE && step->channels && step->channels != stage->channels);
    return depth && changes_form ? "it changes the type or the channels, so it cannot be in a group"
                                 : NULL;
}

static void change_form(md_typed_step *form, const md_step *step) {
    if (step->kind == MD_STEP_TO_DTYPE)
        form->type = step->type;
    if (step->kind == MD_STEP_GRAYSCALE && step->channels)
        form->channels = step->channels;
    form->is_tensor |= step->kind == MD_STEP_TO_DTYPE || step->kind == MD_STEP_PIL_TO_TENSOR;
}

md_status md_steps_check(const md_step *steps, size_t count, md_typed_step *form,
                         md_typed_step *stages, md_error *error) {
    size_t ends[MD_MAX_GROUP_DEPTH + 1] = {count}; /* of the list, and of each open group */
    int depth = 0;
    const md_typed_step *fork = NULL; /* the first variant */
    for (size_t i = 0; i < count; i++) {
        while (ends[depth] == i)
            depth--;
        if (steps[i].kind == MD_STEP_VARIANT && fork)
            *form = *fork;
        else if (steps[i].kind == MD_STEP_VARIANT)
            fork = &stages[i];
        stages[i] = *form;
        stages[i].step = steps[i];
        const char *fault =
            either(check(&stages[i]), check_nesting(&stages[i], ends[depth] - i - 1, depth));
        if (fault)
            return md_fail(error, MD_ERROR_ARGUMENT, "step %zu of the transform: %s", i, fault);
        if (md_step_span(&steps[i]))
            ends[++depth] = i + 1 + steps[i].span;
        change_form(form, &steps[i]);
    }
    return MD_OK;
}
