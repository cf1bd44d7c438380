/* Hue, saturation and value. */
#ifndef MD_IMAGE_EFFECTS_HSV_H
#define MD_IMAGE_EFFECTS_HSV_H

#include "image/effects/strip.h"

MD_INLINE float md_largest(float a, float b, float c) {
    float first = a > b ? a : b;
    return first > c ? first : c;
}

MD_INLINE float md_smallest(float a, float b, float c) {
    float first = a < b ? a : b;
    return first < c ? first : c;
}

/* From -1 to 5: red is 0, green 2 and blue 4. `span` is the pixel's largest value less its least.
 */
MD_INLINE float md_hue_in_sixths(float red, float green, float blue, float top, float span) {
    float base = red == top ? 0.0f : green == top ? 2.0f : 4.0f;
    float before = red == top ? blue : green == top ? red : green;
    float after = red == top ? green : green == top ? blue : red;
    float divisor = span == 0 ? 1 : span;
    return (float)((double)base + (top - before) / divisor - (top - after) / divisor);
}

/* In each sixth of the circle one channel is at its top, one at its bottom, and one on its way. */
MD_INLINE void md_set_from_sixth(md_strip *strip, int i, float sixth, float top, float bottom,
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

/* Pillow's HSV has 8 bits, where one step of hue is up to 6 levels. So every rounding that decides
 * the hue is its own. */
MD_INLINE void md_strip_to_hsv(md_strip *strip) {
    for (int i = 0; i < MD_STRIP; i++) {
        float red = strip->values[0][i], green = strip->values[1][i], blue = strip->values[2][i];
        float top = md_largest(red, green, blue), span = top - md_smallest(red, green, blue);
        double circle = md_hue_in_sixths(red, green, blue, top, span) / 6.0 + 1;
        float share = (float)(circle - (int32_t)circle);
        strip->values[0][i] = (float)(int32_t)(share * 255.0);
        strip->values[1][i] = (float)(int32_t)(span / (top == 0 ? 1 : top) * 255.0);
        strip->values[2][i] = top;
    }
}

/* Adds `turn` to the hue first. */
MD_INLINE void md_strip_from_hsv(md_strip *strip, int32_t turn) {
    for (int i = 0; i < MD_STRIP; i++) {
        int32_t hue = ((int32_t)strip->values[0][i] + turn) & UINT8_MAX;
        float saturation = strip->values[1][i], top = strip->values[2][i];
        int32_t sixth = (hue * 6 + 1) * 257 >> 16; /* hue * 6 / 255 */
        int32_t past = hue * 6 - sixth * UINT8_MAX;
        float fall = (float)(sixth & 1 ? past : UINT8_MAX - past);
        /* Whole numbers below 2^24, and quotients that are never near a half. */
        float bottom = md_nearest_whole(top * (255 - saturation) / 255);
        float moving = md_nearest_whole(top * (255 * 255 - saturation * fall) / (255 * 255));
        md_set_from_sixth(strip, i, (float)(sixth == 6 ? 0 : sixth), top, bottom, moving);
    }
}

#endif
