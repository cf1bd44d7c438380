/* Carrying out a plan. */
#ifndef MD_IMAGE_RENDER_H
#define MD_IMAGE_RENDER_H

#include "image/plan/plan.h"

/* Takes `decoded`, the plan's region, to a CHW or HWC tensor. It is the last picture of `scratch`;
 * or it lies elsewhere, and is then left as it was. */
md_status md_render(const md_plan *plan, md_scratch *scratch, md_picture decoded,
                    bool channels_last, void *destination, md_error *error);

#endif
