/* Bilinear and bicubic resizing, one axis after the other. */
#ifndef MD_IMAGE_RESAMPLE_H
#define MD_IMAGE_RESAMPLE_H

#include "image/plan.h"

/* Replaces `picture`, which has floats if md_taps_are_float says so, with the result of `move`. */
md_status md_resample(const md_move *move, const md_kernels *kernels, md_scratch *scratch,
                      md_picture *picture, md_error *error);

#endif
