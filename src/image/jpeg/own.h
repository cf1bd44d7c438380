/* Our own decoder for the commonest JPEGs. It gives exactly libjpeg-turbo's pixels, or declines. */
#ifndef MD_IMAGE_JPEG_OWN_H
#define MD_IMAGE_JPEG_OWN_H

#include "image/jpeg/frame.h"
#include "image/kernels/kernels.h"

/* One thread's tables and buffers. */
typedef struct md_own_jpeg md_own_jpeg;

/* NULL when memory runs out. */
md_own_jpeg *md_own_jpeg_new(md_cpu_flags cpu);
void md_own_jpeg_free(md_own_jpeg *decoder);

/* Whether it is sequential, its tables are valid codes, and its scan has only the markers that it
 * should. The coded bits are not looked at: libjpeg fails on none. */
bool md_own_jpeg_is_regular(md_own_jpeg *decoder, const md_frame *frame);

/* Decodes `region` and takes it through `across`, having checked the first `checked_rows` rows of
 * the image, which include it. False if anything there is irregular or memory runs out:
 * libjpeg-turbo then has the last word. */
bool md_own_jpeg_decode(md_own_jpeg *decoder, const md_frame *frame, const md_span region[MD_AXES],
                        int checked_rows, const md_across_pass *across, md_scratch *scratch,
                        md_picture *picture);

#endif
