/* What a transform does to one image, once its size is known and the random choices are made. */
#ifndef MD_IMAGE_PLAN_H
#define MD_IMAGE_PLAN_H

#include "base/vector.h"
#include "image/transform.h"

typedef enum md_move_kind {
    MD_MOVE_CROP,
    MD_MOVE_FLIP,
    MD_MOVE_TRANSPOSE,
    MD_MOVE_PAD,
    MD_MOVE_NEAREST,
    MD_MOVE_RESAMPLE,
    MD_MOVE_WARP,
    MD_MOVE_ERASE,
    MD_MOVE_EFFECT, /* of colour, tone or sharpness: its stage says which */
} md_move_kind;

/* A move along one axis. */
typedef struct md_axis {
    int input, output; /* the whole sizes */
    int offset;        /* of a crop or a pad: where output pixel 0 lies in the input */
    bool flips;
    int reach; /* of an effect: how far away the input that decides a pixel may lie */
    md_span erased;
    md_span wanted; /* the part of the output that the final result depends on */
    md_span source; /* the part of the input that `wanted` depends on */
} md_axis;

/* One change to the image. It is given its `source` alone, and makes its `wanted` alone. */
typedef struct md_move {
    md_move_kind kind;
    const md_typed_step *stage; /* that it comes from; NULL for EXIF orientation */
    md_axis axes[MD_AXES];
    union {
        double amount;      /* of an effect */
        uint64_t noise_key; /* of an erasure */
        /* Of a warp: from a place (x, y, 1) in the output to one in the input. Pixel 0 lies
         * between 0 and 1. */
        double matrix[MD_AXES][3];
    };
} md_move;

/* A zeroed one is ready for md_plan_make; free(plan.moves.items) ends it. */
typedef struct md_plan {
    const md_transform *transform;
    MD_VECTOR(md_move) moves;
    md_span region[MD_AXES]; /* of the stored image: all that has to be decoded */
    int size[MD_AXES];       /* of the result */
} md_plan;

/* Plans for a stored image of that size and EXIF orientation. The draws from `key` are part of what
 * a saved loader state rests on, and tests pin them. */
md_status md_plan_make(md_plan *plan, const md_transform *transform, int width, int height,
                       int orientation, uint64_t key, md_error *error);

#endif
