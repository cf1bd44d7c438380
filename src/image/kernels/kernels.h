/* The inner loops, in a table that plain C fills and each CPU tier overwrites. Every tier gives the
 * same bytes. Any thread may call them. */
#ifndef MD_IMAGE_KERNELS_KERNELS_H
#define MD_IMAGE_KERNELS_KERNELS_H

#include "image/cpu.h"
#include "image/picture.h"

enum {
    MD_WEIGHT_BITS = 22, /* Pillow's. With fewer, ties between two levels fall differently. */
    MD_TAP_GROUP = 4,
    MD_NARROWEST_STORE = 16,
};

typedef union md_weight {
    int32_t fixed; /* with MD_WEIGHT_BITS fraction bits; between -1.5 and 1.5 */
    float real;
} md_weight;

/* Output pixel i is the weighted sum of `width` input pixels from starts[i]. For bytes, `count` and
 * `width` are padded with weights of 0 to multiples of MD_TAP_GROUP, so that the last taps may lie
 * up to 3 pixels past the input. */
typedef struct md_taps {
    int count, width;
    const int32_t *starts;
    md_weight *weights;
} md_taps;

static inline const md_weight *md_taps_weights(const md_taps *taps, int output) {
    return taps->weights + (size_t)output * taps->width;
}

/* The input row under a tap of a vertical pass; some other row for a tap past the input. */
static inline const uint8_t *md_taps_row(const md_taps *taps, const md_picture *input, int output,
                                         int tap) {
    int y = taps->starts[output] + tap;
    return md_picture_row(input, y < input->height ? y : 0);
}

/* The rows that share each load of weights in a horizontal pass. Past the last, that one repeats.
 */
typedef struct md_four_rows {
    const uint8_t *from[4];
    uint8_t *to[4];
} md_four_rows;

MD_INLINE md_four_rows md_four_rows_at(const md_picture *input, const md_picture *output, int top) {
    md_four_rows rows;
    for (int i = 0; i < 4; i++) {
        int y = MD_MIN(top + i, output->height - 1);
        rows.from[i] = md_picture_row(input, y);
        rows.to[i] = md_picture_row(output, y);
    }
    return rows;
}

/* (level * (gain + gain_rest) - mean) / std, for vector units, where a table is slow. The second
 * gain lets a multiplication round as a division by 255 does. */
typedef struct md_formula {
    float gain, gain_rest;
    float mean[MD_CHANNELS], std[MD_CHANNELS];
    bool rounds_each_step; /* to the 16-bit type, and not only the last */
} md_formula;

/* From each channel's levels to the elements of the result. */
typedef struct md_conversion {
    md_type type;
    int channels;
    uint32_t table[MD_CHANNELS][MD_LEVELS]; /* their bits */
    md_formula formula;
    bool has_formula; /* the kernels in use get exactly the table from it */
} md_conversion;

/* The CHW or HWC tensor that `picture` is converted to. */
static inline md_canvas md_canvas_of(const md_picture *picture, const md_conversion *conversion,
                                     const md_target *target) {
    bool channels_last = target->layout == MD_TARGET_HWC;
    ptrdiff_t width = picture->width, pixel_step = channels_last ? conversion->channels : 1;
    return (md_canvas){target->data,
                       conversion->type,
                       conversion->channels,
                       .row_step = width * pixel_step,
                       .pixel_step = pixel_step,
                       .channel_step = channels_last ? 1 : width * picture->height};
}

/* Both pictures hold bytes, and `output` is from md_scratch_picture. */
typedef void md_resample_fn(const md_picture *input, const md_taps *taps, const md_picture *output);

/* A horizontal pass that is ready to be made, on any rows. */
typedef struct md_across_pass {
    md_resample_fn *resample; /* NULL for none */
    md_taps taps;
    int width; /* of its output */
} md_across_pass;

/* Writes a picture of bytes as a tensor, and nothing beyond it. */
typedef void md_store_fn(const md_picture *picture, const md_conversion *conversion,
                         const md_target *target);

typedef struct md_kernels {
    md_cpu_flags cpu; /* that they were chosen by */
    /* Rewrites fixed-point weights, in place, in the form that the next two take. */
    void (*pack_weights)(const md_taps *taps);
    md_resample_fn *resample_across, *resample_down;
    md_store_fn *store; /* needs `has_formula`, and a width of MD_NARROWEST_STORE or more */
} md_kernels;

/* The plain C store, which takes any conversion and any width. */
md_store_fn md_store_by_table;

md_kernels md_kernels_for(md_cpu_flags cpu);

/* Each overwrites the entries that its tier has. */
void md_kernels_fill_neon(md_kernels *kernels);
void md_kernels_fill_avx2(md_kernels *kernels);
void md_kernels_fill_avx512(md_kernels *kernels);

#endif
