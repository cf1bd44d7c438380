/* What the vector stores share. A store takes as many pixels as a vector has 32-bit lanes, and
 * makes three vectors of elements from them: one a channel for CHW, or three in a row for HWC. */
#ifndef MD_IMAGE_KERNELS_STORE_H
#define MD_IMAGE_KERNELS_STORE_H

#include "image/kernels/kernels.h"

/* For each lane of one of those vectors, where its level comes from and how it is converted. */
typedef struct md_store_lanes {
    int32_t pixel[MD_NARROWEST_STORE];
    uint32_t byte_shuffle[MD_NARROWEST_STORE]; /* brings the channel down, and zeroes the rest */
    float mean[MD_NARROWEST_STORE], std[MD_NARROWEST_STORE];
} md_store_lanes;

static inline void md_store_lanes_fill(md_store_lanes *lanes, int lane_count, int vector,
                                       bool mirrored, bool channels_last,
                                       const md_formula *formula) {
    const uint32_t zero_upper_bytes = 0x80808000, pixels_per_shuffle = 4;
    for (int lane = 0; lane < lane_count; lane++) {
        int element = vector * lane_count + lane;
        int pixel = channels_last ? element / MD_CHANNELS : lane;
        int channel = channels_last ? element % MD_CHANNELS : vector;
        lanes->pixel[lane] = mirrored ? lane_count - 1 - pixel : pixel;
        lanes->byte_shuffle[lane] =
            zero_upper_bytes | (lane % pixels_per_shuffle * MD_PIXEL_VALUES + channel);
        lanes->mean[lane] = formula->mean[channel];
        lanes->std[lane] = formula->std[channel];
    }
}

/* A batch is far larger than the caches, and is read by another core or by a GPU. So where the rows
 * of a float32 result are whole cache lines, they are written without being read into the cache. */
static inline bool md_store_can_stream(const md_picture *picture, const void *destination) {
    const size_t cache_line = 64;
    return (uintptr_t)destination % cache_line == 0 &&
           picture->width * sizeof(float) % cache_line == 0;
}

#endif
