/* The ops that augment: colour, tone, blur, warps and erasure. Any thread. */
#ifndef MD_IMAGE_EFFECTS_EFFECTS_H
#define MD_IMAGE_EFFECTS_EFFECTS_H

#include "image/cpu.h"
#include "image/op.h"

/* Replaces `picture`, which holds the values that reach the op's stage, with the result of an
 * MD_OP_EFFECT or an MD_OP_WARP. Every tier gives the same bytes. */
md_status md_effect_apply(const md_op *op, md_cpu_flags cpu, md_scratch *scratch,
                          md_picture *picture, md_error *error);

/* Makes an MD_OP_ERASE on a canvas that holds what the op wants, and has been through
 * `stage_count` stages from the op's own on. */
void md_erase(const md_op *op, size_t stage_count, const md_canvas *canvas);

#endif
