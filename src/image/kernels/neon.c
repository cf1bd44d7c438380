/* The kernels for NEON. Levels are widened to 32 bits, so weights stay as plain C has them. */
#define TARGET
#define INLINE MD_INLINE
#define VECTOR_SIZE 16

#include "image/kernels/store.h"

#include <arm_neon.h>

/* The values of one of four pixels. */
INLINE int32x4_t widen(uint8x16_t pixels, uint32_t pixel) {
    const words lowest_bytes = {0xffffff00, 0xffffff01, 0xffffff02, 0xffffff03};
    return (int32x4_t)vqtbl1q_u8(pixels, (uint8x16_t)(lowest_bytes + pixel * MD_PIXEL_VALUES));
}

/* Rounds and clamps the sums of four pixels. */
INLINE uint8x16_t to_levels(const int32x4_t sums[4]) {
    uint16x8_t first = vqshrun_high_n_s32(vqshrun_n_s32(sums[0], 16), sums[1], 16);
    uint16x8_t second = vqshrun_high_n_s32(vqshrun_n_s32(sums[2], 16), sums[3], 16);
    return vqrshrn_high_n_u16(vqrshrn_n_u16(first, MD_WEIGHT_BITS - 16), second,
                              MD_WEIGHT_BITS - 16);
}

INLINE int32x4_t add_across(int32x4_t sum, const uint8_t *from, int32x4_t weights) {
    uint8x16_t pixels = vld1q_u8(from);
    sum = vmlaq_laneq_s32(sum, widen(pixels, 0), weights, 0);
    sum = vmlaq_laneq_s32(sum, widen(pixels, 1), weights, 1);
    sum = vmlaq_laneq_s32(sum, widen(pixels, 2), weights, 2);
    return vmlaq_laneq_s32(sum, widen(pixels, 3), weights, 3);
}

/* Four rows share each load of weights. */
INLINE void resample_rows_across(const md_picture *input, md_taps by, const md_picture *output) {
    for (int y = 0; y < output->height; y += 4) {
        const md_four_rows rows = md_four_rows_at(input, output, y);
        for (int x = 0; x < by.count; x++) {
            int32x4_t sums[4] = {0};
            for (int k = 0; k < by.width; k += MD_TAP_GROUP) {
                int32x4_t weights = vld1q_s32(&md_taps_weights(&by, x)[k].fixed);
                size_t at = (size_t)(by.starts[x] + k) * MD_PIXEL_VALUES;
#pragma GCC unroll 4
                for (int i = 0; i < 4; i++)
                    sums[i] = add_across(sums[i], rows.from[i] + at, weights);
            }
            words pixels = (words)to_levels(sums);
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++)
                ((uint32_t *)rows.to[i])[x] = pixels[i];
        }
    }
}

/* The usual width is compiled apart, with no loop over the taps. */
static void resample_across(const md_picture *input, const md_taps *taps,
                            const md_picture *output) {
    if (taps->width == MD_TAP_GROUP)
        resample_rows_across(
            input, (md_taps){taps->count, MD_TAP_GROUP, taps->starts, taps->weights}, output);
    else
        resample_rows_across(input, *taps, output);
}

static void resample_down(const md_picture *input, const md_taps *taps, const md_picture *output) {
    enum {
        VECTORS = MD_ROW_ALIGNMENT / VECTOR_SIZE
    };
    const md_picture from = *input, to = *output;
    for (int y = 0; y < to.height; y++) {
        const md_weight *weights = md_taps_weights(taps, y);
        int count = MD_MIN(taps->width, from.height - taps->starts[y]);
        const uint8_t *top = md_picture_row(&from, taps->starts[y]);
        for (int at = 0; at < to.width * MD_PIXEL_VALUES; at += MD_ROW_ALIGNMENT) {
            int32x4_t sums[VECTORS][4] = {0};
            for (int k = 0; k < count; k++) {
                if (!weights[k].fixed)
                    continue;
#pragma GCC unroll 16
                for (int i = 0; i < VECTORS * 4; i++) {
                    uint8x16_t pixels = vld1q_u8(top + k * from.stride + at + i / 4 * VECTOR_SIZE);
                    sums[i / 4][i % 4] += widen(pixels, i % 4) * weights[k].fixed;
                }
            }
#pragma GCC unroll 4
            for (int i = 0; i < VECTORS; i++)
                vst1q_u8(md_picture_row(&to, y) + at + i * VECTOR_SIZE, to_levels(sums[i]));
        }
    }
}

INLINE floats multiply_add(floats a, floats b, floats addend) {
    return vfmaq_f32(addend, a, b);
}

INLINE floats round_to_float16(floats values) {
    return vcvt_f32_f16(vcvt_f16_f32(values));
}

INLINE void store_vector(const converter *by, words pixels, md_type type, bool streams, void *to) {
    (void)streams; /* Arm's cores notice such writes by themselves */
    words channel = by->byte_shuffle & ~(uint32_t)((LANES - 1) * MD_PIXEL_VALUES);
    words levels =
        (words)vqtbl1q_u8((uint8x16_t)pixels, (uint8x16_t)(channel + by->pixel * MD_PIXEL_VALUES));
    floats values = convert(by, vcvtq_f32_u32(levels), type);
    if (type == MD_TYPE_UINT8) {
        uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(levels), vdup_n_u16(0)));
        memcpy(to, &bytes, LANES);
    } else if (type == MD_TYPE_FLOAT16) {
        vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(values)));
    } else if (type == MD_TYPE_BFLOAT16) {
        vst1_u16(to, vmovn_u32(to_bfloat16(values)));
    } else {
        vst1q_f32(to, values);
    }
}

void md_kernels_fill_neon(md_kernels *kernels) {
    kernels->resample_across = resample_across;
    kernels->resample_down = resample_down;
    kernels->store = store;
}
