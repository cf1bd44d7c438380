/* What a transform does to one image, once its size is known and the random choices are made. */
#ifndef MD_IMAGE_PLAN_PLAN_H
#define MD_IMAGE_PLAN_PLAN_H

#include "image/annotations/boxes.h"
#include "image/transform.h"

/* A zeroed one is ready for md_plan_make; free(plan.ops.items) ends it. */
typedef struct md_plan {
    const md_transform *transform;
    md_op_list ops;
    md_span region[MD_AXES];  /* of the stored image: all that has to be decoded */
    int size[MD_AXES];        /* of the result */
    md_boxes *boxes;          /* that an IoU crop goes by, which the caller may set */
    bool is_resampled_across; /* the decoder has made the first pass of its first resampling */
} md_plan;

/* Plans for a stored image of that size and EXIF orientation. The draws from `key` are part of what
 * a saved loader state rests on, and tests pin them. */
md_status md_plan_make(md_plan *plan, const md_transform *transform, int width, int height,
                       int orientation, uint64_t key, md_error *error);

/* The smallest rectangle of the upright image that holds all that the result shows of it. */
void md_plan_find_shown(const md_plan *plan, md_span shown[MD_AXES]);

#endif
