/* The last two rows of MCUs, as planes of samples, and the making of pixels from them. */
#ifndef MD_IMAGE_JPEG_MCU_ROWS_H
#define MD_IMAGE_JPEG_MCU_ROWS_H

#include "image/jpeg/kernels.h"
#include "image/kernels/kernels.h"

/* A zeroed one is ready for md_mcu_rows_begin; md_buffer_release(planes.memory) ends it. */
typedef struct md_mcu_rows {
    const md_jpeg_kernels *kernels;
    const md_frame *frame;
    md_span mcus[MD_AXES]; /* those that the region depends on, which are all that it holds */
    md_buffer *memory;
    size_t stride;

    md_span columns, rows; /* of the image, that it makes */
    int next_row;
    md_picture picture; /* of those; with a pass, of the rows that one row of MCUs gives */
    const md_across_pass *across;
    int odd_column; /* 1 if `columns` has one more than the region, on the left */
    md_picture result;
} md_mcu_rows;

/* Takes a picture from `scratch`, in which `picture` is the region, taken through `across`. */
md_status md_mcu_rows_begin(md_mcu_rows *planes, const md_jpeg_kernels *kernels,
                            const md_frame *frame, const md_span region[MD_AXES],
                            const md_across_pass *across, md_scratch *scratch, md_picture *picture,
                            md_error *error);

/* Where a component's row of samples is, from the first MCU that is held. `row` is counted from
 * the top of the image. The rows of a block lie `stride` apart. */
uint8_t *md_mcu_rows_samples(const md_mcu_rows *planes, int component, int row);

/* Makes the pixels that have become possible with this row of MCUs. */
void md_mcu_rows_finish(md_mcu_rows *planes, int mcu_row);

#endif
