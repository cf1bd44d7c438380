/* The weights of bilinear and bicubic resizing along one axis, as Pillow or torch has them. */
#ifndef MD_IMAGE_TAPS_H
#define MD_IMAGE_TAPS_H

#include "image/kernels/kernels.h"
#include "image/op.h"

/* Whether torchvision resizes what reaches `stage` in floating point. */
bool md_taps_are_float(const md_typed_step *stage);

/* The input that `axis->wanted` needs. */
md_span md_taps_source(const md_typed_step *stage, const md_axis *axis);

/* Makes the taps from `axis->source`, which lies back to front if `reversed`, to `axis->wanted`.
 * The weights are floats if `is_float`. They last until `scratch->tables` is used again. */
md_status md_taps_make(const md_typed_step *stage, const md_axis *axis, bool reversed,
                       bool is_float, md_scratch *scratch, md_taps *taps, md_error *error);

#endif
