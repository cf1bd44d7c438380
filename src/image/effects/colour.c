/* The effects in which each pixel depends on itself alone. */
#include "image/effects/blend.h"

#include <math.h>

MD_INLINE float largest(float a, float b, float c) {
    float first = a > b ? a : b;
    return first > c ? first : c;
}

MD_INLINE float smallest(float a, float b, float c) {
    float first = a < b ? a : b;
    return first < c ? first : c;
}

/* From -1 to 5: red is 0, green 2 and blue 4. `span` is the pixel's largest value less its least.
 */
MD_INLINE float hue_in_sixths(float red, float green, float blue, float top, float span) {
    float base = red == top ? 0.0f : green == top ? 2.0f : 4.0f;
    float before = red == top ? blue : green == top ? red : green;
    float after = red == top ? green : green == top ? blue : red;
    float divisor = span == 0 ? 1 : span;
    return (float)((double)base + (top - before) / divisor - (top - after) / divisor);
}

/* In each sixth of the circle one channel is at its top, one at its bottom, and one on its way. */
MD_INLINE void set_from_sixth(md_strip *strip, int i, float sixth, float top, float bottom,
                              float moving) {
    float red = sixth == 1 ? moving : top, green = sixth == 0 ? moving : top;
    float blue = sixth == 2 ? moving : top;
    red = sixth == 2 ? bottom : red;
    red = sixth == 3 ? bottom : red;
    green = sixth == 3 ? moving : green;
    blue = sixth == 5 ? moving : blue;
    strip->values[0][i] = sixth == 4 ? moving : red;
    strip->values[1][i] = sixth >= 4 ? bottom : green;
    strip->values[2][i] = sixth <= 1 ? bottom : blue;
}

/* Pillow goes through 8-bit HSV, where one step of hue is up to 6 levels. So every rounding that
 * decides the hue is its own. */
MD_INLINE void turn_hue_in_bytes(md_strip *strip, double amount) {
    int32_t turn = (int32_t)(amount * UINT8_MAX);
    for (int i = 0; i < MD_STRIP; i++) {
        float red = strip->values[0][i], green = strip->values[1][i], blue = strip->values[2][i];
        float top = largest(red, green, blue), span = top - smallest(red, green, blue);
        double circle = hue_in_sixths(red, green, blue, top, span) / 6.0 + 1;
        float share = (float)(circle - (int32_t)circle);
        int32_t hue = ((int32_t)(share * 255.0) + turn) & UINT8_MAX;
        float saturation = (float)(int32_t)(span / (top == 0 ? 1 : top) * 255.0);

        int32_t sixth = (hue * 6 + 1) * 257 >> 16; /* hue * 6 / 255 */
        int32_t past = hue * 6 - sixth * UINT8_MAX;
        float fall = (float)(sixth & 1 ? past : UINT8_MAX - past);
        /* Whole numbers below 2^24, and quotients that are never near a half. */
        float bottom = md_nearest_whole(top * (255 - saturation) / 255);
        float moving = md_nearest_whole(top * (255 * 255 - saturation * fall) / (255 * 255));
        set_from_sixth(strip, i, (float)(sixth == 6 ? 0 : sixth), top, bottom, moving);
    }
}

MD_INLINE void turn_hue_in_floats(md_strip *strip, float amount) {
    for (int i = 0; i < MD_STRIP; i++) {
        float red = strip->values[0][i], green = strip->values[1][i], blue = strip->values[2][i];
        float top = largest(red, green, blue), span = top - smallest(red, green, blue);
        float saturation = span / (span == 0 ? 1 : top);
        float circle = hue_in_sixths(red, green, blue, top, span) * (1.0f / 6) + 1;
        circle = circle - floorf(circle) + amount;
        float sixths = (circle - floorf(circle)) * 6, sixth = floorf(sixths), past = sixths - sixth;
        float fall = floorf(sixth / 2) * 2 == sixth ? 1 - past : past;
        set_from_sixth(strip, i, sixth == 6 ? 0 : sixth, top,
                       md_clamp_value((1 - saturation) * top, 1),
                       md_clamp_value((1 - saturation * fall) * top, 1));
    }
}

MD_INLINE void multiply(md_strip *strip, float factor) {
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int i = 0; i < MD_STRIP; i++)
            strip->values[c][i] *= factor;
}

MD_INLINE void turn_hue(const md_effect *effect, md_strip *strip) {
    if (effect->like == MD_LIKE_PILLOW) {
        turn_hue_in_bytes(strip, effect->op->amount);
        return;
    }
    multiply(strip, 1 / effect->white);
    turn_hue_in_floats(strip, (float)effect->op->amount);
    multiply(strip, effect->input.is_float ? 1 : MD_FLOAT_TO_LEVEL);
}

MD_INLINE void posterize(const md_effect *effect, float *values) {
    float levels = (float)(1 << (int)effect->op->amount);
    float gain = effect->input.is_float ? levels : levels / MD_LEVELS, loss = 1 / gain;
    for (int i = 0; i < MD_STRIP; i++)
        values[i] = md_clamp_value(floorf(values[i] * gain), levels - 1) * loss;
}

MD_INLINE void solarize(const md_effect *effect, float *values) {
    /* Pillow compares in double precision. */
    double amount = effect->like == MD_LIKE_PILLOW ? ceil(effect->op->amount) : effect->op->amount;
    float threshold = effect->kind == MD_STEP_INVERT ? -INFINITY : (float)amount;
    for (int i = 0; i < MD_STRIP; i++)
        values[i] = values[i] >= threshold ? effect->white - values[i] : values[i];
}

MD_INLINE void change_strip(const md_effect *effect, md_strip *strip) {
    if (effect->kind == MD_STEP_HUE) {
        turn_hue(effect, strip);
        return;
    }
    float base[MD_STRIP] = {0};
    if (effect->kind == MD_STEP_SATURATION || effect->kind == MD_STEP_GRAYSCALE)
        md_strip_grey(effect, strip, base);
    for (int c = 0; c < MD_CHANNELS; c++) {
        if (effect->kind == MD_STEP_GRAYSCALE)
            memcpy(strip->values[c], base, sizeof base);
        else if (effect->kind == MD_STEP_POSTERIZE)
            posterize(effect, strip->values[c]);
        else if (effect->kind == MD_STEP_SOLARIZE || effect->kind == MD_STEP_INVERT)
            solarize(effect, strip->values[c]);
        else
            md_strip_blend(effect, strip->values[c], base);
    }
}

MD_INLINE void colour(const md_effect *effect) {
    for (int y = 0; y < effect->input.height; y++) {
        for (int x = 0; x < effect->input.width; x += MD_STRIP) {
            md_strip strip;
            md_strip_load(&strip, &effect->input, x, y);
            change_strip(effect, &strip);
            md_strip_store(&strip, &effect->output, x, y);
        }
    }
}

MD_DEFINE_EFFECT(colour)
