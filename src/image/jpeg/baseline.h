/* Our own decoder for the commonest JPEGs. It gives exactly libjpeg-turbo's pixels, or declines. */
#ifndef MD_IMAGE_JPEG_BASELINE_H
#define MD_IMAGE_JPEG_BASELINE_H

#include "image/cpu.h"
#include "image/jpeg/frame.h"

/* One thread's tables and buffers. */
typedef struct md_baseline md_baseline;

/* NULL when memory runs out. */
md_baseline *md_baseline_new(md_cpu_flags cpu);
void md_baseline_free(md_baseline *decoder);

/* Whether its tables are valid codes, and its scan has only the markers that it should. The coded
 * bits are not looked at: libjpeg fails on none. */
bool md_baseline_is_regular(md_baseline *decoder, const md_frame *frame);

/* Decodes `region`, having checked the first `checked_rows` rows of the image, which include it.
 * False if anything there is irregular or memory runs out: libjpeg-turbo then has the last word. */
bool md_baseline_decode(md_baseline *decoder, const md_frame *frame, const md_span region[MD_AXES],
                        int checked_rows, md_scratch *scratch, md_picture *picture);

#endif
