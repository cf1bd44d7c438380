/* A checked list of steps. It never changes once it is made. */
#ifndef MD_IMAGE_TRANSFORM_H
#define MD_IMAGE_TRANSFORM_H

#include "base/arena.h"
#include "base/refcount.h"
#include "image/kernels/kernels.h"
#include "image/values.h"

struct md_transform {
    md_refcount refcount;
    bool exif_rotate;
    bool defers; /* see md_transform_new_deferring */
    md_kernels kernels;
    md_conversion conversion; /* all the steps that change values, in one */
    md_arena lists;           /* that its steps point to */
    /* A transform with variants is never planned itself. Each of these has the shared steps, one
     * MD_STEP_VARIANT and that variant's steps, and knows its number. */
    MD_VECTOR(md_transform *) variants;
    size_t variant;
    size_t count;
    md_typed_step stages[];
};

/* Like md_transform_new, for an image that starts with the type and channels of `form`. */
md_status md_transform_make(const md_step *steps, size_t count, md_typed_step form,
                            md_transform **transform, md_error *error);

#endif
