/* The kinds of step, and what makes a list of them valid. Any thread. */
#ifndef MD_IMAGE_STEPS_H
#define MD_IMAGE_STEPS_H

#include "image/values.h"

typedef enum md_step_family {
    MD_FAMILY_SIZE, /* crops, pads, flips and resizes */
    MD_FAMILY_CONVERSION,
    MD_FAMILY_ERASURE,
    MD_FAMILY_WARP,
    MD_FAMILY_EFFECT,
    MD_FAMILY_BOXES,
    MD_FAMILY_GROUP,
    MD_FAMILY_VARIANT,
} md_step_family;

md_step_family md_step_family_of(md_step_kind kind);

/* How many of the steps after it a step governs. */
static inline size_t md_step_span(const md_step *step) {
    return md_step_family_of(step->kind) == MD_FAMILY_GROUP ? step->span : 0;
}

/* Fills `stages` with the steps and what reaches each. `form` holds the type, channels and
 * `is_tensor` of the image before them, and is left with those of their result. */
md_status md_steps_check(const md_step *steps, size_t count, md_typed_step *form,
                         md_typed_step *stages, md_error *error);

#endif
