/* A checked list of steps. It never changes once it is made. */
#ifndef MD_IMAGE_TRANSFORM_H
#define MD_IMAGE_TRANSFORM_H

#include "base/refcount.h"
#include "image/kernels/kernels.h"
#include "image/values.h"

struct md_transform {
    md_refcount holders;
    bool exif_rotate;
    md_conversion conversion; /* all the steps that change values, in one */
    size_t count;
    md_typed_step stages[];
};

#endif
