#include "image/transform.h"

#include "base/type.h"
#include "image/image.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The checks return what is wrong with a step, or NULL. */

static bool is_side(int size) {
    return size >= 1 && size <= MD_MAX_SIDE;
}

static const char *check_size(const md_step *step) {
    return is_side(step->height) && is_side(step->width)
               ? NULL
               : "height and width must be from 1 to MD_MAX_SIDE";
}

static const char *check_interpolation(const md_step *step) {
    return (unsigned)step->interpolation <= MD_INTERPOLATION_BICUBIC ? NULL
                                                                     : "unknown interpolation";
}

static const char *check_resize(const md_step *step) {
    if (!step->short_side && !step->max_size)
        return check_size(step) ? check_size(step) : check_interpolation(step);
    if (step->height || step->width)
        return "give height and width, or short_side and max_size, but not both";
    if (step->short_side && !is_side(step->short_side))
        return "short_side must be from 1 to MD_MAX_SIDE";
    if (step->max_size && step->max_size <= step->short_side)
        return "max_size must be greater than short_side";
    return check_interpolation(step);
}

static const char *check_resized_crop(const md_step *step) {
    if (!(step->scale[0] >= 0 && step->scale[0] <= step->scale[1] && isfinite(step->scale[1])))
        return "scale must be a range of numbers that are not negative";
    if (!(step->ratio[0] > 0 && step->ratio[0] <= step->ratio[1] && isfinite(step->ratio[1])))
        return "ratio must be a range of positive numbers";
    return check_size(step) ? check_size(step) : check_interpolation(step);
}

static const char *check_random_crop(const md_step *step, md_type type) {
    for (int i = 0; i < 2 * MD_AXES; i++)
        if (step->padding[i] < 0 || step->padding[i] > MD_MAX_SIDE)
            return "padding must be from 0 to MD_MAX_SIDE";
    if ((unsigned)step->padding_mode > MD_PADDING_SYMMETRIC)
        return "unknown padding mode";
    for (int c = 0; c < MD_CHANNELS; c++)
        if (type == MD_TYPE_UINT8 && !(step->fill[c] >= 0 && step->fill[c] <= UINT8_MAX))
            return "the fill of an 8-bit image must be from 0 to 255";
    return check_size(step);
}

static const char *check_normalize(const md_step *step, md_type type) {
    if (type == MD_TYPE_UINT8)
        return "only a float tensor can be normalised; convert it first";
    for (int c = 0; c < MD_CHANNELS; c++)
        if (md_value_round((float)step->std[c], type) == 0)
            return "std must not be 0";
    return NULL;
}

static const char *check(const md_step *step, md_type type) {
    switch (step->kind) {
    case MD_STEP_RESIZE:
        return check_resize(step);
    case MD_STEP_CENTER_CROP:
        return check_size(step);
    case MD_STEP_RANDOM_CROP:
        return check_random_crop(step, type);
    case MD_STEP_RANDOM_RESIZED_CROP:
        return check_resized_crop(step);
    case MD_STEP_RANDOM_HORIZONTAL_FLIP:
    case MD_STEP_RANDOM_VERTICAL_FLIP:
        return step->probability >= 0 && step->probability <= 1 ? NULL
                                                                : "probability must be from 0 to 1";
    case MD_STEP_PIL_TO_TENSOR:
        return NULL;
    case MD_STEP_TO_DTYPE:
        return md_type_is_float(step->type) && step->type != MD_TYPE_FLOAT64
                   ? NULL
                   : "the type must be float32, float16 or bfloat16";
    case MD_STEP_NORMALIZE:
        return check_normalize(step, type);
    }
    return "unknown kind";
}

/* Right for one rescaling and one normalisation at most; formula_is_exact finds the rest out. */
static md_formula guess_formula(const md_transform *transform) {
    md_formula formula = {.gain = 1, .std = {1, 1, 1}};
    for (size_t i = 0; i < transform->count; i++) {
        const md_step *step = &transform->stages[i].step;
        md_type type = transform->stages[i].type;
        if (step->kind == MD_STEP_TO_DTYPE && step->rescale && type == MD_TYPE_UINT8) {
            formula.gain = (float)(1.0 / UINT8_MAX);
            formula.gain_rest = step->v1 ? (float)(1.0 / UINT8_MAX - formula.gain) : 0;
        }
        for (int c = 0; step->kind == MD_STEP_NORMALIZE && c < MD_CHANNELS; c++) {
            formula.mean[c] = md_value_round((float)step->mean[c], type);
            formula.std[c] = md_value_round((float)step->std[c], type);
            formula.rounds_each_step = type != MD_TYPE_FLOAT32;
        }
    }
    return formula;
}

/* Tries the kernel that will use the formula on every value. */
static bool formula_is_exact(const md_conversion *conversion, const md_kernels *kernels) {
    uint8_t ramp[MD_LEVELS * MD_PIXEL_VALUES + MD_ROW_ALIGNMENT];
    for (size_t i = 0; i < sizeof ramp; i++)
        ramp[i] = (uint8_t)(i / MD_PIXEL_VALUES);
    md_picture picture = {.data = ramp, .width = MD_LEVELS, .height = 1};
    uint32_t by_table[MD_CHANNELS * MD_LEVELS], by_formula[MD_CHANNELS * MD_LEVELS];
    md_store_by_table(&picture, conversion, false, by_table);
    kernels->store(&picture, conversion, false, by_formula);
    size_t size = md_type_size(conversion->type) * MD_CHANNELS * MD_LEVELS;
    return memcmp(by_table, by_formula, size) == 0;
}

static void prepare_conversion(md_transform *transform, md_type type, const md_kernels *kernels) {
    md_conversion *conversion = &transform->conversion;
    conversion->type = type;
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int level = 0; level < MD_LEVELS; level++)
            conversion->table[c][level] = md_value_bits(
                md_value_apply(transform->stages, transform->count, c, (float)level), type);
    conversion->formula = guess_formula(transform);
    conversion->has_formula = formula_is_exact(conversion, kernels);
}

md_status md_transform_new(const md_step *steps, size_t count, bool exif_rotate,
                           md_transform **transform, md_error *error) {
    const md_kernels *kernels;
    MD_TRY(md_kernels_get(&kernels, error));
    md_transform *made = calloc(1, sizeof *made + count * sizeof(md_typed_step));
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->holders, 1);
    made->exif_rotate = exif_rotate;
    made->count = count;
    md_type type = MD_TYPE_UINT8;
    bool is_tensor = false;
    for (size_t i = 0; i < count; i++) {
        const char *fault = check(&steps[i], type);
        if (fault) {
            free(made);
            return md_fail(error, MD_ERROR_ARGUMENT, "step %zu of the transform: %s", i, fault);
        }
        made->stages[i] = (md_typed_step){.step = steps[i], .type = type, .is_tensor = is_tensor};
        type = steps[i].kind == MD_STEP_TO_DTYPE ? steps[i].type : type;
        is_tensor |= steps[i].kind == MD_STEP_TO_DTYPE || steps[i].kind == MD_STEP_PIL_TO_TENSOR;
    }
    prepare_conversion(made, type, kernels);
    *transform = made;
    return MD_OK;
}

md_transform *md_transform_retain(md_transform *transform) {
    if (transform)
        md_refcount_add(&transform->holders);
    return transform;
}

void md_transform_release(md_transform *transform) {
    if (transform && md_refcount_drop(&transform->holders))
        free(transform);
}
