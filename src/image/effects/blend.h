/* Grey and blending, as each reference rounds them. */
#ifndef MD_IMAGE_EFFECTS_BLEND_H
#define MD_IMAGE_EFFECTS_BLEND_H

#include "image/effects/strip.h"

/* v2 adds with a fused multiply-add. The product of two floats is exact in a double. */
MD_INLINE float md_add_fused(float sum, float value, float factor) {
    return (float)(sum + (double)value * factor);
}

/* Of an 8-bit image, the grey is a whole number. */
MD_INLINE void md_strip_grey(const md_effect *effect, const md_strip *restrict strip,
                             float *restrict grey) {
    const float *red = strip->values[0], *green = strip->values[1], *blue = strip->values[2];
    if (effect->is_grey)
        memcpy(grey, red, sizeof strip->values[0]);
    else if (effect->like == MD_LIKE_PILLOW) /* in 16-bit fixed point, which a float holds */
        for (int i = 0; i < MD_STRIP; i++)
            grey[i] = (red[i] * 19595 + green[i] * 38470 + blue[i] * 7471 + 0x8000) * 0x1p-16f;
    else if (effect->like == MD_LIKE_V1)
        for (int i = 0; i < MD_STRIP; i++)
            grey[i] = red[i] * 0.2989f + green[i] * 0.587f + blue[i] * 0.114f;
    else
        for (int i = 0; i < MD_STRIP; i++)
            grey[i] =
                md_add_fused(md_add_fused(red[i] * 0.2989f, green[i], 0.587f), blue[i], 0.114f);
    for (int i = 0; !effect->input.is_float && i < MD_STRIP; i++)
        grey[i] = md_whole_part(grey[i]);
}

/* Multiplies the distance of one channel's `values` from `base` by the op's amount. */
MD_INLINE void md_strip_blend(const md_effect *effect, float *restrict values,
                              const float *restrict base) {
    float factor = (float)effect->op->amount, rest = (float)(1 - effect->op->amount);
    float white = effect->white;
    if (effect->like == MD_LIKE_PILLOW)
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value(base[i] + factor * (values[i] - base[i]), white);
    else if (effect->like == MD_LIKE_V1)
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value(values[i] * factor + base[i] * rest, white);
    else
        for (int i = 0; i < MD_STRIP; i++)
            values[i] = md_clamp_value(md_add_fused(values[i] * factor, base[i], rest), white);
}

/* What torchvision multiplies a float by, before it drops the fraction, to make a byte. */
#define MD_FLOAT_TO_LEVEL 255.999f

#endif
