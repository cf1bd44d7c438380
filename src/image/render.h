/* Carrying out a plan. */
#ifndef MD_IMAGE_RENDER_H
#define MD_IMAGE_RENDER_H

#include "image/plan/plan.h"

/* Gives the pass that the plan begins with, if it is one that a decoder can make on its rows while
 * they are in the cache. Its weights are in `scratch`. */
md_status md_render_prepare_across(const md_plan *plan, md_scratch *scratch, md_across_pass *pass,
                                   md_error *error);

/* Takes `decoded`, the plan's region, to `target`. It is the last picture of `scratch`;
 * or it lies elsewhere, and is then left as it was. */
md_status md_render(const md_plan *plan, md_scratch *scratch, md_picture decoded,
                    const md_target *target, md_error *error);

#endif
