#include "image/values.h"

#include "base/half.h"

enum {
    BFLOAT16_DROPPED_BITS = 16, /* of a float32 */
};

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds to nearest, ties to even. A carry out of the fraction rightly raises the exponent. */
static float round_to_bfloat16(float value) {
    if (isnan(value))
        return NAN;
    uint32_t bits = bits_of(value), unit = UINT32_C(1) << BFLOAT16_DROPPED_BITS;
    bits = (bits + unit / 2 - 1 + ((bits & unit) != 0)) & ~(unit - 1);
    memcpy(&value, &bits, sizeof value);
    return value;
}

float md_element_round(float value, md_type type) {
    switch (type) {
    case MD_TYPE_UINT8:
        return rintf(MD_CLAMP(value, 0.0f, (float)UINT8_MAX));
    case MD_TYPE_FLOAT16:
        return (float)md_half_round(value);
    case MD_TYPE_BFLOAT16:
        return round_to_bfloat16(value);
    default:
        return value;
    }
}

uint32_t md_element_bits(float value, md_type type) {
    if (type == MD_TYPE_FLOAT16) /* which rounds by itself; a NaN has no sign */
        return md_half_bits(isnan(value) ? NAN : value);
    value = md_element_round(value, type);
    switch (type) {
    case MD_TYPE_UINT8:
        return (uint32_t)value;
    case MD_TYPE_BFLOAT16:
        return bits_of(value) >> BFLOAT16_DROPPED_BITS;
    default:
        return bits_of(value);
    }
}

float md_element_of_fill(const md_typed_step *stage, int channel) {
    const md_step *step = &stage->step;
    double value = step->no_fill || step->kind == MD_STEP_CENTER_CROP ? 0 : step->fill[channel];
    return md_element_round((float)(stage->type == MD_TYPE_UINT8 ? trunc(value) : value),
                            stage->type);
}

/* torch does each operation on 16-bit floats in float32, and rounds its result. */
static float apply(const md_typed_step *stage, int channel, float value) {
    const md_step *step = &stage->step;
    if (step->kind == MD_STEP_TO_DTYPE) {
        if (step->rescale && stage->type == MD_TYPE_UINT8)
            value = step->v1 ? value / UINT8_MAX : value * (float)(1.0 / UINT8_MAX);
        return md_element_round(value, step->type);
    }
    if (step->kind == MD_STEP_NORMALIZE) {
        float mean = md_element_round((float)step->mean[channel], stage->type);
        float std = md_element_round((float)step->std[channel], stage->type);
        return md_element_round(md_element_round(value - mean, stage->type) / std, stage->type);
    }
    return value;
}

float md_element_convert(const md_typed_step *stages, size_t count, int channel, float value) {
    for (size_t i = 0; i < count; i++)
        value = apply(&stages[i], channel, value);
    return value;
}

void md_picture_round(const md_picture *picture, md_type type) {
    for (int y = 0; type != MD_TYPE_FLOAT32 && y < picture->height; y++) {
        float *values = (float *)md_picture_row(picture, y);
        for (int i = 0; i < picture->width * MD_PIXEL_VALUES; i++)
            values[i] = md_element_round(values[i], type);
    }
}

/* The usual case, in a form that compilers vectorise. */
static void normalize_float32(const md_step *step, const md_picture *picture) {
    float mean[MD_PIXEL_VALUES] = {0}, std[MD_PIXEL_VALUES] = {1, 1, 1, 1};
    for (int c = 0; c < MD_CHANNELS; c++) {
        mean[c] = (float)step->mean[c];
        std[c] = (float)step->std[c];
    }
    for (int y = 0; y < picture->height; y++) {
        float *pixel = (float *)md_picture_row(picture, y);
        for (int x = 0; x < picture->width; x++, pixel += MD_PIXEL_VALUES)
            for (int c = 0; c < MD_PIXEL_VALUES; c++)
                pixel[c] = (pixel[c] - mean[c]) / std[c];
    }
}

void md_picture_convert(const md_typed_step *stage, const md_picture *picture) {
    if (stage->step.kind != MD_STEP_TO_DTYPE && stage->step.kind != MD_STEP_NORMALIZE)
        return;
    if (stage->step.kind == MD_STEP_NORMALIZE && stage->type == MD_TYPE_FLOAT32) {
        normalize_float32(&stage->step, picture);
        return;
    }
    const md_typed_step copy = *stage; /* which the stores below cannot alias */
    for (int y = 0; y < picture->height; y++) {
        float *pixel = (float *)md_picture_row(picture, y);
        for (int x = 0; x < picture->width; x++, pixel += MD_PIXEL_VALUES)
            for (int c = 0; c < MD_CHANNELS; c++)
                pixel[c] = apply(&copy, c, pixel[c]);
    }
}
