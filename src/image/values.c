#include "image/values.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum {
    FLOAT32_FRACTION_BITS = 23,
    FLOAT16_FRACTION_BITS = 10,
    BFLOAT16_FRACTION_BITS = 7,
    FLOAT16_INFINITY = 0x7c00,
    FLOAT16_NAN = 0x7e00,
    FLOAT16_SIGN = 0x8000,
};

#define FLOAT16_LARGEST 65504.0f
#define FLOAT16_SMALLEST_NORMAL 0x1p-14f
#define FLOAT16_SMALLEST 0x1p-24f

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds to nearest, ties to even. A carry out of the fraction rightly raises the exponent. */
static float keep_fraction_bits(float value, int kept) {
    if (isnan(value))
        return NAN;
    uint32_t bits = bits_of(value), unit = UINT32_C(1) << (FLOAT32_FRACTION_BITS - kept);
    bits = (bits + unit / 2 - 1 + ((bits & unit) != 0)) & ~(unit - 1);
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float round_to_float16(float value) {
    if (fabsf(value) < FLOAT16_SMALLEST_NORMAL)
        return rintf(value / FLOAT16_SMALLEST) * FLOAT16_SMALLEST;
    value = keep_fraction_bits(value, FLOAT16_FRACTION_BITS);
    return fabsf(value) > FLOAT16_LARGEST ? copysignf(INFINITY, value) : value;
}

float md_value_round(float value, md_type type) {
    switch (type) {
    case MD_TYPE_UINT8:
        return rintf(MD_CLAMP(value, 0.0f, (float)UINT8_MAX));
    case MD_TYPE_FLOAT16:
        return round_to_float16(value);
    case MD_TYPE_BFLOAT16:
        return keep_fraction_bits(value, BFLOAT16_FRACTION_BITS);
    default:
        return value;
    }
}

static uint32_t float16_magnitude_bits(float magnitude) {
    if (!isfinite(magnitude))
        return isnan(magnitude) ? FLOAT16_NAN : FLOAT16_INFINITY;
    if (magnitude < FLOAT16_SMALLEST_NORMAL)
        return (uint32_t)(magnitude / FLOAT16_SMALLEST);
    /* The exponent field is 0 one binade below the smallest normal number. */
    return (bits_of(magnitude) - bits_of(FLOAT16_SMALLEST_NORMAL / 2)) >>
           (FLOAT32_FRACTION_BITS - FLOAT16_FRACTION_BITS);
}

uint32_t md_value_bits(float value, md_type type) {
    value = md_value_round(value, type);
    switch (type) {
    case MD_TYPE_UINT8:
        return (uint32_t)value;
    case MD_TYPE_FLOAT16:
        return (signbit(value) ? FLOAT16_SIGN : 0) | float16_magnitude_bits(fabsf(value));
    case MD_TYPE_BFLOAT16:
        return bits_of(value) >> (FLOAT32_FRACTION_BITS - BFLOAT16_FRACTION_BITS);
    default:
        return bits_of(value);
    }
}

float md_value_of_fill(const md_typed_step *stage, int channel) {
    const md_step *step = &stage->step;
    double value = step->no_fill || step->kind == MD_STEP_CENTER_CROP ? 0 : step->fill[channel];
    return md_value_round((float)(stage->type == MD_TYPE_UINT8 ? trunc(value) : value),
                          stage->type);
}

/* torch does each operation on 16-bit floats in float32, and rounds its result. */
static float apply(const md_typed_step *stage, int channel, float value) {
    const md_step *step = &stage->step;
    if (step->kind == MD_STEP_TO_DTYPE) {
        if (step->rescale && stage->type == MD_TYPE_UINT8)
            value = step->v1 ? value / UINT8_MAX : value * (float)(1.0 / UINT8_MAX);
        return md_value_round(value, step->type);
    }
    if (step->kind == MD_STEP_NORMALIZE) {
        float mean = md_value_round((float)step->mean[channel], stage->type);
        float std = md_value_round((float)step->std[channel], stage->type);
        return md_value_round(md_value_round(value - mean, stage->type) / std, stage->type);
    }
    return value;
}

float md_value_apply(const md_typed_step *stages, size_t count, int channel, float value) {
    for (size_t i = 0; i < count; i++)
        value = apply(&stages[i], channel, value);
    return value;
}

void md_values_round(const md_picture *picture, md_type type) {
    for (int y = 0; type != MD_TYPE_FLOAT32 && y < picture->height; y++) {
        float *values = (float *)md_picture_row(picture, y);
        for (int i = 0; i < picture->width * MD_PIXEL_VALUES; i++)
            values[i] = md_value_round(values[i], type);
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

void md_values_apply(const md_typed_step *stage, const md_picture *picture) {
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
