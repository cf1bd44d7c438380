#include "image/effects/effects.h"

#include "image/effects/strip.h"

static md_effect_fn *const *functions_for(const md_move *move) {
    switch (move->stage->step.kind) {
    case MD_STEP_GAUSSIAN_BLUR:
        return md_blur;
    case MD_STEP_SHARPNESS:
        return md_sharpen;
    case MD_STEP_CONTRAST:
    case MD_STEP_AUTOCONTRAST:
    case MD_STEP_EQUALIZE:
        return md_tone;
    default:
        return move->kind == MD_MOVE_WARP ? md_warp : md_colour;
    }
}

static md_span wanted_part(const md_axis *axis) {
    return (md_span){axis->wanted.start - axis->source.start, axis->wanted.size};
}

md_status md_effect_apply(const md_move *move, md_tier tier, md_scratch *scratch,
                          md_picture *picture, md_error *error) {
    const md_typed_step *stage = move->stage;
    md_reference for_tensors = stage->step.v1 ? MD_LIKE_V1 : MD_LIKE_V2;
    md_effect effect = {
        .move = move,
        .kind = stage->step.kind,
        .like = stage->is_tensor ? for_tensors : MD_LIKE_PILLOW,
        .is_grey = stage->channels == 1,
        .white = picture->is_float ? 1 : UINT8_MAX,
        .input = *picture,
    };
    /* A warp makes what is wanted. The others treat their source as a whole image, whose edges,
     * where they are not the image's, are then cut off. None can tell left from right. */
    bool is_warp = move->kind == MD_MOVE_WARP;
    const md_axis *across = &move->axes[MD_X], *down = &move->axes[MD_Y];
    MD_TRY(md_scratch_picture(scratch, is_warp ? across->wanted.size : picture->width,
                              is_warp ? down->wanted.size : picture->height, picture->is_float,
                              &effect.output, error));
    if (effect.kind == MD_STEP_GAUSSIAN_BLUR) {
        MD_TRY(md_scratch_reserve(&scratch->tables, md_blur_memory(move, picture->width), error));
        effect.memory = scratch->tables->data;
    }
    functions_for(move)[tier](&effect);
    *picture = effect.output;
    if (!is_warp) {
        picture->mirrored = effect.input.mirrored;
        md_picture_keep(picture, wanted_part(across), wanted_part(down));
    }
    return MD_OK;
}
