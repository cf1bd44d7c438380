/* What the effects share. They are plain C over strips: a fixed number of pixels, as floats, a
 * channel at a time. Compilers vectorise such loops, so each effect is written once, and compiled
 * for every CPU tier. No operation is fused or reordered, so the tiers agree bit for bit. */
#ifndef MD_IMAGE_EFFECTS_STRIP_H
#define MD_IMAGE_EFFECTS_STRIP_H

#include "image/cpu.h"
#include "image/op.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pixels are read as words");

enum {
    MD_STRIP = 32
};

typedef struct md_strip {
    _Alignas(MD_ROW_ALIGNMENT) float values[MD_CHANNELS][MD_STRIP];
} md_strip;

typedef int32_t md_word; /* a pixel of bytes */

/* Whose arithmetic to follow. */
typedef enum md_reference {
    MD_LIKE_PILLOW,
    MD_LIKE_V1,
    MD_LIKE_V2,
} md_reference;

typedef struct md_effect {
    const md_op *op;
    md_step_kind kind;
    md_reference like;
    bool is_grey; /* only the first channel counts */
    float white;  /* 255 or 1 */
    md_picture input, output;
    void *workspace; /* of a blur */
} md_effect;

typedef void md_effect_fn(const md_effect *effect);

/* Each gives its effect as compiled for those flags. */
md_effect_fn *md_colour_for(md_cpu_flags cpu); /* what a pixel's own value decides */
md_effect_fn *md_tone_for(md_cpu_flags cpu);   /* what the whole image decides */
md_effect_fn *md_blur_for(md_cpu_flags cpu);
md_effect_fn *md_sharpen_for(md_cpu_flags cpu);
md_effect_fn *md_warp_for(md_cpu_flags cpu);
md_effect_fn *md_mix_for(md_cpu_flags cpu); /* from here on, md_edit's */
md_effect_fn *md_box_blur_for(md_cpu_flags cpu);
md_effect_fn *md_to_hsv_for(md_cpu_flags cpu);
md_effect_fn *md_from_hsv_for(md_cpu_flags cpu);

/* Sets the `workspace` of a blur, in `memory`. */
md_status md_blur_prepare(md_effect *effect, md_buffer **memory, md_error *error);

#define MD_COMPILE_FOR(tier, function, attribute)                                                  \
    __attribute__((attribute)) static void function##_##tier(const md_effect *effect) {            \
        const md_effect copy = *effect; /* which no store can alias */                             \
        function(&copy);                                                                           \
    }

/* Defines md_`function`_for. */
#ifdef __x86_64__
#define MD_DEFINE_EFFECT(function)                                                                 \
    MD_COMPILE_FOR(c, function, )                                                                  \
    MD_COMPILE_FOR(avx2, function, target("avx2"))                                                 \
    MD_COMPILE_FOR(avx512, function, target("avx512f,avx512bw,avx512vl"))                          \
    md_effect_fn *md_##function##_for(md_cpu_flags cpu) {                                          \
        return cpu & MD_CPU_AVX512 ? function##_avx512                                             \
               : cpu & MD_CPU_AVX2 ? function##_avx2                                               \
                                   : function##_c;                                                 \
    }
#else
#define MD_DEFINE_EFFECT(function)                                                                 \
    MD_COMPILE_FOR(c, function, )                                                                  \
    md_effect_fn *md_##function##_for(md_cpu_flags cpu __attribute__((unused))) {                  \
        return function##_c;                                                                       \
    }
#endif

/* Lets a NaN through, as torch does. */
MD_INLINE float md_clamp_value(float value, float white) {
    value = value < 0 ? 0 : value;
    return value > white ? white : value;
}

/* Of a value from 0 to 2^31; unlike floorf, it needs no SSE4.1 to be fast. */
MD_INLINE float md_whole_part(float value) {
    return (float)(int32_t)value;
}

/* To nearest, ties to even, for a value from 0 to 2^22. */
MD_INLINE float md_nearest_whole(float value) {
    return value + 0x1p23f - 0x1p23f;
}

/* Each of these four takes or gives MD_STRIP pixels. */

MD_INLINE void md_strip_from_floats(md_strip *restrict strip, const float *restrict pixels) {
    for (int i = 0; i < MD_STRIP; i++) {
        strip->values[0][i] = pixels[i * MD_PIXEL_VALUES];
        strip->values[1][i] = pixels[i * MD_PIXEL_VALUES + 1];
        strip->values[2][i] = pixels[i * MD_PIXEL_VALUES + 2];
    }
}

MD_INLINE void md_strip_to_floats(const md_strip *restrict strip, float *restrict pixels) {
    for (int i = 0; i < MD_STRIP; i++) {
        pixels[i * MD_PIXEL_VALUES] = strip->values[0][i];
        pixels[i * MD_PIXEL_VALUES + 1] = strip->values[1][i];
        pixels[i * MD_PIXEL_VALUES + 2] = strip->values[2][i];
        pixels[i * MD_PIXEL_VALUES + 3] = 0;
    }
}

MD_INLINE void md_strip_from_bytes(md_strip *restrict strip, const md_word *restrict pixels) {
    for (int i = 0; i < MD_STRIP; i++) {
        strip->values[0][i] = (float)(pixels[i] & UINT8_MAX);
        strip->values[1][i] = (float)(pixels[i] >> 8 & UINT8_MAX);
        strip->values[2][i] = (float)(pixels[i] >> 16 & UINT8_MAX);
    }
}

/* Drops the fractions of the values, which must be from 0 to under 256. */
MD_INLINE void md_strip_to_bytes(const md_strip *restrict strip, md_word *restrict pixels) {
    for (int i = 0; i < MD_STRIP; i++)
        pixels[i] = (int32_t)strip->values[0][i] | (int32_t)strip->values[1][i] << 8 |
                    (int32_t)strip->values[2][i] << 16;
}

/* These two go by the order in memory, mirrored or not. Pixels past the row's end read as 0, and
 * are not written. */
MD_INLINE void md_strip_load(md_strip *strip, const md_picture *picture, int x, int y) {
    size_t pixel_size = md_pixel_size(picture);
    const void *pixels = md_picture_row(picture, y) + x * pixel_size;
    md_pixel rest[MD_STRIP];
    if (picture->width - x < MD_STRIP)
        pixels = memcpy(memset(rest, 0, MD_STRIP * pixel_size), pixels,
                        (picture->width - x) * pixel_size);
    if (picture->is_float)
        md_strip_from_floats(strip, pixels);
    else
        md_strip_from_bytes(strip, pixels);
}

MD_INLINE void md_strip_store(const md_strip *strip, const md_picture *picture, int x, int y) {
    size_t pixel_size = md_pixel_size(picture);
    void *pixels = md_picture_row(picture, y) + x * pixel_size;
    md_pixel rest[MD_STRIP];
    bool is_whole = picture->width - x >= MD_STRIP;
    void *packed = is_whole ? pixels : rest;
    if (picture->is_float)
        md_strip_to_floats(strip, packed);
    else
        md_strip_to_bytes(strip, packed);
    if (!is_whole)
        memcpy(pixels, rest, (picture->width - x) * pixel_size);
}

#endif
