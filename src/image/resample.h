/* Bilinear and bicubic resizing, one axis after the other. */
#ifndef MD_IMAGE_RESAMPLE_H
#define MD_IMAGE_RESAMPLE_H

#include "image/kernels/kernels.h"
#include "image/op.h"

/* Replaces `picture`, which has floats if md_taps_are_float says so, with the result of `op`. */
md_status md_resample(const md_op *op, const md_kernels *kernels, md_scratch *scratch,
                      md_picture *picture, md_error *error);

#endif
