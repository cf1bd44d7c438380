/* What a plan is made of: one change to one image, with its size and random choices known. */
#ifndef MD_IMAGE_OP_H
#define MD_IMAGE_OP_H

#include "base/vector.h"
#include "image/values.h"

typedef enum md_op_kind {
    MD_OP_CROP,
    MD_OP_FLIP,
    MD_OP_TRANSPOSE,
    MD_OP_PAD,
    MD_OP_NEAREST,
    MD_OP_RESAMPLE,
    MD_OP_WARP,
    MD_OP_ERASE,
    MD_OP_EFFECT, /* of colour, tone or sharpness: its stage says which */
    MD_OP_BOXES,  /* which leaves the image as it is */
} md_op_kind;

/* An op along one axis. */
typedef struct md_axis {
    int input, output; /* the whole sizes */
    int offset;        /* of a crop or a pad: where output pixel 0 lies in the input */
    bool flips;
    int reach; /* of an effect: how far away the input that decides a pixel may lie */
    md_span erased;
    md_span wanted; /* the part of the output that the final result depends on */
    md_span source; /* the part of the input that `wanted` depends on */
} md_axis;

/* An op is given its `source` alone, and makes its `wanted` alone. */
typedef struct md_op {
    md_op_kind kind;
    const md_typed_step *stage; /* that it comes from; NULL for EXIF orientation */
    md_axis axes[MD_AXES];
    union {
        double amount;      /* of an effect */
        uint64_t noise_key; /* of an erasure */
        /* Of a warp: from a position (x, y, 1) in the output to one in the input. Pixel 0 lies
         * between 0 and 1. In a perspective, that is divided by 1 + `depth` times (x, y). */
        struct {
            double matrix[MD_AXES][3], depth[MD_AXES];
        };
    };
} md_op;

typedef MD_VECTOR(md_op) md_op_list;

static inline bool md_op_is_perspective(const md_op *op) {
    return op->stage->step.kind == MD_STEP_RANDOM_PERSPECTIVE;
}

#endif
