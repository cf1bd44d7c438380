/* Carrying out a plan. */
#ifndef MD_IMAGE_RENDER_H
#define MD_IMAGE_RENDER_H

#include "image/plan/plan.h"

/* Takes `decoded`, the plan's region, to `target`. It is the last picture of `scratch`;
 * or it lies elsewhere, and is then left as it was. */
md_status md_render(const md_plan *plan, md_scratch *scratch, md_picture decoded,
                    const md_target *target, md_error *error);

#endif
