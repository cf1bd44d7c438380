/* The vector store, which each tier compiles for itself, having defined TARGET, INLINE and
 * VECTOR_SIZE. It takes as many pixels as a vector has 32-bit lanes, and makes three vectors of
 * elements from them: one a channel for CHW, or three in a row for HWC. */
#ifndef MD_IMAGE_KERNELS_STORE_H
#define MD_IMAGE_KERNELS_STORE_H

#include "base/type.h"
#include "image/kernels/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    LANES = VECTOR_SIZE / 4
};

typedef uint32_t words __attribute__((vector_size(VECTOR_SIZE)));
typedef float floats __attribute__((vector_size(VECTOR_SIZE)));

/* For each lane of one of those vectors, where its level comes from and how it is converted. */
typedef struct converter {
    words pixel;
    words byte_shuffle; /* brings the channel down, and zeroes the rest */
    floats gain, gain_rest, mean, std, inverse;
    bool rounds_each_step;
} converter;

/* The tier defines these. The first rounds once. */
INLINE floats multiply_add(floats a, floats b, floats addend);
INLINE floats round_to_float16(floats values);
INLINE void store_vector(const converter *by, words pixels, md_type type, bool streams, void *to);

INLINE converter converter_for(const md_formula *formula, int vector, bool mirrored,
                               bool channels_last) {
    const uint32_t zero_upper_bytes = 0x80808000, pixels_per_shuffle = 4;
    converter by = {.rounds_each_step = formula->rounds_each_step};
    for (int lane = 0; lane < LANES; lane++) {
        int element = vector * LANES + lane;
        int pixel = channels_last ? element / MD_CHANNELS : lane;
        int channel = channels_last ? element % MD_CHANNELS : vector;
        by.pixel[lane] = mirrored ? LANES - 1 - pixel : pixel;
        by.byte_shuffle[lane] =
            zero_upper_bytes | (lane % pixels_per_shuffle * MD_PIXEL_VALUES + channel);
        by.gain[lane] = formula->gain;
        by.gain_rest[lane] = formula->gain_rest;
        by.mean[lane] = formula->mean[channel];
        by.std[lane] = formula->std[channel];
    }
    by.inverse = 1 / by.std;
    return by;
}

/* In the low half of each lane; ties go to even. */
INLINE words to_bfloat16(floats values) {
    words bits = (words)values;
    return (bits + (INT16_MAX + (bits >> 16 & 1))) >> 16;
}

INLINE floats round_step(const converter *by, floats values, md_type type) {
    if (type == MD_TYPE_FLOAT32 || !by->rounds_each_step)
        return values;
    return type == MD_TYPE_FLOAT16 ? round_to_float16(values) : (floats)(to_bfloat16(values) << 16);
}

INLINE floats convert(const converter *by, floats levels, md_type type) {
    floats values = multiply_add(levels, by->gain, levels * by->gain_rest);
    values = round_step(by, round_step(by, values, type) - by->mean, type);
    /* A quotient by the inverse, corrected by its remainder, rounds as a division does. */
    floats quotient = values * by->inverse;
    return multiply_add(multiply_add(-quotient, by->std, values), by->inverse, quotient);
}

/* Where the rows of a float32 result are whole cache lines, they can be written without being read
 * into the cache. */
INLINE bool can_stream(const md_picture *picture, const md_target *target) {
    const size_t cache_line = 64;
    return target->streams && (uintptr_t)target->data % cache_line == 0 &&
           picture->width * sizeof(float) % cache_line == 0;
}

/* Each LANES pixels give a vector for each of the `count` converters, side by side. */
INLINE void store_rows(md_type type, md_picture picture, const converter *by, int count,
                       bool streams, uint8_t *to) {
    size_t element_size = md_type_size(type), pixel_size = count * element_size;
    int last = picture.width - LANES;
    for (int y = 0; y < picture.height; y++, to += picture.width * pixel_size) {
        const uint8_t *row = md_picture_row(&picture, y);
        for (int next = 0; next < picture.width; next += LANES) {
            int x = MD_MIN(next, last); /* the last vector may overlap the one before */
            words pixels;
            memcpy(&pixels, row + (picture.mirrored ? last - x : x) * MD_PIXEL_VALUES, VECTOR_SIZE);
            for (int i = 0; i < count; i++)
                store_vector(&by[i], pixels, type, streams,
                             to + x * pixel_size + i * LANES * element_size);
        }
    }
}

/* A plane at a time: three converters would spill, and other stores hold up streaming ones. */
INLINE void store_as(md_type type, md_picture picture, const md_conversion *conversion,
                     const md_target *target) {
    bool channels_last = target->layout == MD_TARGET_HWC, streams = can_stream(&picture, target);
    size_t plane_size = (size_t)picture.width * picture.height * md_type_size(type);
    converter by[MD_CHANNELS];
    for (int i = 0; i < MD_CHANNELS; i++)
        by[i] = converter_for(&conversion->formula, i, picture.mirrored, channels_last);
    if (channels_last)
        store_rows(type, picture, by, MD_CHANNELS, streams, target->data);
    else
        for (int i = 0; i < MD_CHANNELS; i++)
            store_rows(type, picture, &by[i], 1, streams, (uint8_t *)target->data + i * plane_size);
}

TARGET static void store(const md_picture *picture, const md_conversion *conversion,
                         const md_target *target) {
    if (conversion->type == MD_TYPE_UINT8)
        store_as(MD_TYPE_UINT8, *picture, conversion, target);
    else if (conversion->type == MD_TYPE_FLOAT16)
        store_as(MD_TYPE_FLOAT16, *picture, conversion, target);
    else if (conversion->type == MD_TYPE_BFLOAT16)
        store_as(MD_TYPE_BFLOAT16, *picture, conversion, target);
    else
        store_as(MD_TYPE_FLOAT32, *picture, conversion, target);
#ifdef __x86_64__
    _mm_sfence(); /* no lock or atomic orders streaming stores */
#endif
}

#endif
