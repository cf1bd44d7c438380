/* The steps that change values and not positions, computed as torch computes them. Any thread. */
#ifndef MD_IMAGE_VALUES_H
#define MD_IMAGE_VALUES_H

#include "image/picture.h"

/* A step, and what reaches it. */
typedef struct md_typed_step {
    md_step step;
    md_type type;
    int channels; /* with 1, only the first of a picture's counts */
    bool is_tensor;
} md_typed_step;

/* The nearest value that an image type (uint8, float16, bfloat16 or float32) can hold. */
float md_element_round(float value, md_type type);

/* The bits of that value, as the type stores them. */
uint32_t md_element_bits(float value, md_type type);

/* What a step's fill puts in `channel`. */
float md_element_of_fill(const md_typed_step *stage, int channel);

/* Takes a value of `channel` through `count` stages. */
float md_element_convert(const md_typed_step *stages, size_t count, int channel, float value);

/* Round, or take through one stage, every value of a picture of floats, in place. */
void md_picture_round(const md_picture *picture, md_type type);
void md_picture_convert(const md_typed_step *stage, const md_picture *picture);

/* Writes element `index` of an array whose elements have 1, 2 or 4 bytes. */
static inline void md_element_store(void *array, size_t index, size_t element_size, uint32_t bits) {
    if (element_size == sizeof(uint8_t))
        ((uint8_t *)array)[index] = (uint8_t)bits;
    else if (element_size == sizeof(uint16_t))
        ((uint16_t *)array)[index] = (uint16_t)bits;
    else
        ((uint32_t *)array)[index] = bits;
}

#endif
