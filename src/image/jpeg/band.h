/* The last two rows of MCUs, as planes of samples, and the making of pixels from them. */
#ifndef MD_IMAGE_JPEG_BAND_H
#define MD_IMAGE_JPEG_BAND_H

#include "image/jpeg/kernels.h"

/* A zeroed one is ready for md_band_begin; md_buffer_release(band.memory) ends it. */
typedef struct md_band {
    const md_jpeg_kernels *kernels;
    const md_frame *frame;
    md_span mcus[MD_AXES]; /* those that the region depends on, which are all that it holds */
    md_buffer *memory;
    size_t stride;

    md_span columns, rows; /* of the image, that `picture` has */
    int next_row;
    md_picture picture;
} md_band;

/* Takes a picture from `scratch`, in which `picture` is the region. */
md_status md_band_begin(md_band *band, const md_jpeg_kernels *kernels, const md_frame *frame,
                        const md_span region[MD_AXES], md_scratch *scratch, md_picture *picture,
                        md_error *error);

/* Where a component's row of samples is, from the first of the band's MCUs. `row` is counted from
 * the top of the image. The rows of a block lie `stride` apart. */
uint8_t *md_band_samples(const md_band *band, int component, int row);

/* Makes the pixels that have become possible with this row of MCUs. */
void md_band_finish_row(md_band *band, int mcu_row);

#endif
