/* Resizing with a filter, one axis after the other, as Pillow or torch does it. */
#ifndef MD_IMAGE_RESAMPLE_H
#define MD_IMAGE_RESAMPLE_H

#include "image/kernels/kernels.h"
#include "image/op.h"

/* Whether torchvision resizes what reaches `stage` in floating point. */
bool md_resample_is_float(const md_typed_step *stage);

/* The input that `axis->wanted` needs. */
md_span md_resample_source(const md_typed_step *stage, const md_axis *axis);

/* If `op` begins with a horizontal pass over bytes, makes that ready for a picture that is not
 * mirrored. It lasts until `tables` is used again. */
md_status md_resample_prepare_across(const md_op *op, const md_kernels *kernels, md_buffer **tables,
                                     md_across_pass *pass, md_error *error);

/* Replaces `picture`, which has floats if md_resample_is_float says so, with the result of `op`. */
md_status md_resample(const md_op *op, const md_kernels *kernels, md_scratch *scratch,
                      md_picture *picture, md_error *error);

#endif
