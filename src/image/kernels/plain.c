/* The kernels in plain C, which define what the others must give. */
#include "base/numbers.h"
#include "base/type.h"
#include "image/kernels/kernels.h"
#include "image/values.h"

enum {
    HALF = 1 << (MD_WEIGHT_BITS - 1)
};

static inline uint8_t to_level(int32_t sum) {
    int32_t level = (sum + HALF) >> MD_WEIGHT_BITS;
    return (uint8_t)MD_CLAMP(level, 0, UINT8_MAX);
}

static void pack_weights(const md_taps *taps) {
    (void)taps;
}

static void resample_across(const md_picture *input, const md_taps *taps,
                            const md_picture *output) {
    const md_taps by = *taps; /* a copy, which stores of bytes cannot alias */
    int width = output->width;
    for (int y = 0; y < output->height; y++) {
        const uint8_t *row = md_picture_row(input, y);
        uint8_t *to = md_picture_row(output, y);
        for (int x = 0; x < width; x++, to += MD_PIXEL_VALUES) {
            const uint8_t *from = row + by.starts[x] * MD_PIXEL_VALUES;
            const md_weight *weights = md_taps_weights(&by, x);
            int32_t sums[MD_CHANNELS] = {0};
            for (int group = 0; group < by.width; group += MD_TAP_GROUP)
                for (int k = 0; k < MD_TAP_GROUP; k++, from += MD_PIXEL_VALUES)
                    for (int c = 0; c < MD_CHANNELS; c++)
                        sums[c] += from[c] * weights[group + k].fixed;
            for (int c = 0; c < MD_CHANNELS; c++)
                to[c] = to_level(sums[c]);
            to[MD_CHANNELS] = 0;
        }
    }
}

/* Works on runs of a fixed length, which compilers turn into vector code. */
static void resample_down(const md_picture *input, const md_taps *taps, const md_picture *output) {
    for (int y = 0; y < output->height; y++) {
        const md_weight *weights = md_taps_weights(taps, y);
        uint8_t *to = md_picture_row(output, y);
        for (int at = 0; at < output->width * MD_PIXEL_VALUES; at += MD_ROW_ALIGNMENT) {
            int32_t sums[MD_ROW_ALIGNMENT] = {0};
            for (int k = 0; k < taps->width; k++) {
                const uint8_t *from = md_taps_row(taps, input, y, k) + at;
                int32_t weight = weights[k].fixed;
                for (int i = 0; weight && i < MD_ROW_ALIGNMENT; i++)
                    sums[i] += from[i] * weight;
            }
            for (int i = 0; i < MD_ROW_ALIGNMENT; i++)
                to[at + i] = to_level(sums[i]);
        }
    }
}

/* Inlined, so that `channels` and `element_size` can be constants. */
MD_INLINE void store_elements(md_picture picture, const md_conversion *conversion, md_canvas canvas,
                              int channels, size_t element_size) {
    ptrdiff_t step = picture.mirrored ? -MD_PIXEL_VALUES : MD_PIXEL_VALUES;
    size_t index = 0;
    for (int y = 0; y < picture.height; y++) {
        const uint8_t *first =
            md_picture_row(&picture, y) + md_picture_column(&picture, 0) * MD_PIXEL_VALUES;
        for (int x = 0; x < picture.width; x++, index += canvas.pixel_step)
            for (int c = 0; c < channels; c++)
                md_element_store(canvas.data, index + c * canvas.channel_step, element_size,
                                 conversion->table[c][first[x * step + c]]);
    }
}

void md_store_by_table(const md_picture *picture, const md_conversion *conversion,
                       const md_target *target) {
    md_canvas canvas = md_canvas_of(picture, conversion, target);
    size_t element_size = md_type_size(conversion->type);
    if (conversion->channels == 1)
        store_elements(*picture, conversion, canvas, 1, element_size);
    else if (element_size == sizeof(uint8_t))
        store_elements(*picture, conversion, canvas, MD_CHANNELS, sizeof(uint8_t));
    else if (element_size == sizeof(uint16_t))
        store_elements(*picture, conversion, canvas, MD_CHANNELS, sizeof(uint16_t));
    else
        store_elements(*picture, conversion, canvas, MD_CHANNELS, sizeof(uint32_t));
}

md_kernels md_kernels_for(md_cpu_flags cpu) {
    md_kernels kernels = {cpu, pack_weights, resample_across, resample_down, md_store_by_table};
#ifdef __x86_64__
    if (cpu & MD_CPU_AVX2)
        md_kernels_fill_avx2(&kernels);
    if (cpu & MD_CPU_AVX512)
        md_kernels_fill_avx512(&kernels);
#elif defined __aarch64__
    if (cpu & MD_CPU_NEON)
        md_kernels_fill_neon(&kernels);
#endif
    return kernels;
}
