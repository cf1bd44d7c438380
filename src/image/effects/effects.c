#include "image/effects/effects.h"

#include "image/effects/strip.h"

static md_effect_fn *function_for(const md_op *op, md_cpu_flags cpu) {
    switch (op->stage->step.kind) {
    case MD_STEP_GAUSSIAN_BLUR:
        return md_blur_for(cpu);
    case MD_STEP_SHARPNESS:
        return md_sharpen_for(cpu);
    case MD_STEP_CONTRAST:
    case MD_STEP_AUTOCONTRAST:
    case MD_STEP_EQUALIZE:
        return md_tone_for(cpu);
    default:
        return op->kind == MD_OP_WARP ? md_warp_for(cpu) : md_colour_for(cpu);
    }
}

md_status md_effect_apply(const md_op *op, md_cpu_flags cpu, md_scratch *scratch,
                          md_picture *picture, md_error *error) {
    const md_typed_step *stage = op->stage;
    md_reference for_tensors = stage->step.v1 ? MD_LIKE_V1 : MD_LIKE_V2;
    md_effect effect = {
        .op = op,
        .kind = stage->step.kind,
        .like = stage->is_tensor ? for_tensors : MD_LIKE_PILLOW,
        .is_grey = stage->channels == 1,
        .white = picture->is_float ? 1 : UINT8_MAX,
        .input = *picture,
    };
    /* A warp makes what is wanted. The others treat their source as a whole image, whose edges,
     * where they are not the image's, are then cut off. None can tell left from right. */
    bool is_warp = op->kind == MD_OP_WARP;
    const md_axis *across = &op->axes[MD_X], *down = &op->axes[MD_Y];
    MD_TRY(md_scratch_picture(scratch, is_warp ? across->wanted.size : picture->width,
                              is_warp ? down->wanted.size : picture->height, picture->is_float,
                              &effect.output, error));
    if (effect.kind == MD_STEP_GAUSSIAN_BLUR)
        MD_TRY(md_blur_prepare(&effect, &scratch->tables, error));
    function_for(op, cpu)(&effect);
    *picture = effect.output;
    if (!is_warp) {
        picture->mirrored = effect.input.mirrored;
        md_picture_keep(picture, md_span_within(across->wanted, across->source),
                        md_span_within(down->wanted, down->source));
    }
    return MD_OK;
}
