/* The effects in which each pixel depends on itself alone. */
#include "image/effects/blend.h"
#include "image/effects/hsv.h"

#include <math.h>

MD_INLINE void turn_hue_in_floats(md_strip *strip, float amount) {
    for (int i = 0; i < MD_STRIP; i++) {
        float red = strip->values[0][i], green = strip->values[1][i], blue = strip->values[2][i];
        float top = md_largest(red, green, blue), span = top - md_smallest(red, green, blue);
        float saturation = span / (span == 0 ? 1 : top);
        float circle = md_hue_in_sixths(red, green, blue, top, span) * (1.0f / 6) + 1;
        circle = circle - floorf(circle) + amount;
        float sixths = (circle - floorf(circle)) * 6, sixth = floorf(sixths), past = sixths - sixth;
        float fall = floorf(sixth / 2) * 2 == sixth ? 1 - past : past;
        md_set_from_sixth(strip, i, sixth == 6 ? 0 : sixth, top,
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
        md_strip_to_hsv(strip);
        md_strip_from_hsv(strip, (int32_t)(effect->op->amount * UINT8_MAX));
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

MD_INLINE void permute(md_strip *strip, int order) {
    static const int sources[][MD_CHANNELS] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                               {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    md_strip before = *strip;
    for (int c = 0; c < MD_CHANNELS; c++)
        memcpy(strip->values[c], before.values[sources[order][c]], sizeof before.values[c]);
}

MD_INLINE void change_strip(const md_effect *effect, md_strip *strip) {
    if (effect->kind == MD_STEP_PERMUTE_CHANNELS) {
        permute(strip, (int)effect->op->amount);
        return;
    }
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
