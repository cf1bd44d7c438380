/* The ops that only copy pixels: padding, nearest resizing and transposition. */
#ifndef MD_IMAGE_REMAP_H
#define MD_IMAGE_REMAP_H

#include "image/op.h"

/* The input pixel that a pad puts at `output`, or -1 for its fill. */
int md_remap_padded(const md_op *op, const md_axis *axis, int output);

/* The input that a pad or a nearest resize needs for `axis->wanted`; never empty. */
md_span md_remap_source(const md_op *op, const md_axis *axis);

/* Whether a pad or a nearest resize writes its stage's fill anywhere. */
bool md_remap_fills(const md_op *op);

/* A stage's fill, as a pixel of floats or of bytes. */
md_pixel md_remap_fill(const md_typed_step *stage, bool is_float);

/* These replace `picture` with their result. */
md_status md_remap(const md_op *op, md_scratch *scratch, md_picture *picture, md_error *error);
md_status md_transpose(md_scratch *scratch, md_picture *picture, md_error *error);

#endif
