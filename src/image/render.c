/* Steps that change values commute with those that only copy pixels. So pixels stay bytes, and all
 * their changes of value are made at once in the final store, unless a move mixes or fills values
 * that are no longer 8-bit ones. From such a move on, the picture holds floats. */
#include "image/render.h"

#include "base/type.h"
#include "image/remap.h"
#include "image/resample.h"
#include "image/taps.h"

typedef struct renderer {
    const md_kernels *kernels;
    md_scratch *scratch;
    md_picture picture;
    const md_typed_step *pending; /* the first stage whose change of values the picture lacks */
    md_error *error;
} renderer;

static md_status bytes_to_floats(renderer *at, size_t stage_count) {
    float table[MD_PIXEL_VALUES][MD_LEVELS] = {0};
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int level = 0; level < MD_LEVELS; level++)
            table[c][level] = md_value_apply(at->pending, stage_count, c, (float)level);
    md_picture bytes = at->picture;
    MD_TRY(
        md_scratch_picture(at->scratch, bytes.width, bytes.height, true, &at->picture, at->error));
    at->picture.mirrored = bytes.mirrored;
    for (int y = 0; y < bytes.height; y++) {
        const uint8_t *from = md_picture_row(&bytes, y);
        float *to = (float *)md_picture_row(&at->picture, y);
        for (int i = 0; i < bytes.width * MD_PIXEL_VALUES; i += MD_PIXEL_VALUES)
            for (int c = 0; c < MD_PIXEL_VALUES; c++)
                to[i + c] = table[c][from[i + c]];
    }
    return MD_OK;
}

static md_status floats_to_bytes(renderer *at) {
    md_picture floats = at->picture;
    MD_TRY(md_scratch_picture(at->scratch, floats.width, floats.height, false, &at->picture,
                              at->error));
    at->picture.mirrored = floats.mirrored;
    for (int y = 0; y < floats.height; y++) {
        const float *from = (const float *)md_picture_row(&floats, y);
        uint8_t *to = md_picture_row(&at->picture, y);
        for (int i = 0; i < floats.width * MD_PIXEL_VALUES; i++)
            to[i] = (uint8_t)from[i];
    }
    return MD_OK;
}

/* Makes the picture hold, as floats, the values that reach `stage`. */
static md_status catch_up(renderer *at, const md_typed_step *stage) {
    if (!at->picture.is_float)
        MD_TRY(bytes_to_floats(at, (size_t)(stage - at->pending)));
    else
        for (const md_typed_step *next = at->pending; next < stage; next++)
            md_values_apply(next, &at->picture);
    at->pending = stage;
    return MD_OK;
}

static void flip(const md_move *move, md_picture *picture) {
    picture->mirrored ^= move->axes[MD_X].flips;
    if (move->axes[MD_Y].flips) {
        picture->data = md_picture_row(picture, picture->height - 1);
        picture->stride = -picture->stride;
    }
}

static md_status resample(renderer *at, const md_move *move) {
    if (md_taps_are_float(move->stage))
        MD_TRY(catch_up(at, move->stage));
    MD_TRY(md_resample(move, at->kernels, at->scratch, &at->picture, at->error));
    if (!at->picture.is_float)
        return MD_OK;
    md_values_round(&at->picture, move->stage->type);
    return move->stage->type == MD_TYPE_UINT8 ? floats_to_bytes(at) : MD_OK;
}

static md_status make_move(renderer *at, const md_move *move) {
    switch (move->kind) {
    case MD_MOVE_CROP: /* the picture never had more than the crop wants */
        return MD_OK;
    case MD_MOVE_FLIP:
        flip(move, &at->picture);
        return MD_OK;
    case MD_MOVE_TRANSPOSE:
        return md_transpose(at->scratch, &at->picture, at->error);
    case MD_MOVE_RESAMPLE:
        return resample(at, move);
    default:
        if (md_remap_fills(move) && move->stage->type != MD_TYPE_UINT8)
            MD_TRY(catch_up(at, move->stage));
        return md_remap(move, at->scratch, &at->picture, at->error);
    }
}

static void store_floats(const md_picture *picture, md_type type, bool channels_last,
                         void *destination) {
    md_layout layout = md_layout_of(picture, channels_last);
    size_t element_size = md_type_size(type), index = 0;
    for (int y = 0; y < picture->height; y++) {
        const float *row = (const float *)md_picture_row(picture, y);
        for (int x = 0; x < picture->width; x++, index += layout.pixel_step) {
            const float *pixel = row + md_picture_column(picture, x) * MD_PIXEL_VALUES;
            for (int c = 0; c < MD_CHANNELS; c++)
                md_value_store(destination, index + c * layout.channel_step, element_size,
                               md_value_bits(pixel[c], type));
        }
    }
}

md_status md_render(const md_plan *plan, const md_kernels *kernels, md_scratch *scratch,
                    md_picture decoded, bool channels_last, void *destination, md_error *error) {
    const md_transform *transform = plan->transform;
    renderer at = {kernels, scratch, decoded, transform->stages, error};
    for (size_t i = 0; i < plan->moves.count; i++)
        MD_TRY(make_move(&at, &plan->moves.items[i]));
    const md_conversion *conversion = &transform->conversion;
    if (at.picture.is_float) {
        MD_TRY(catch_up(&at, transform->stages + transform->count));
        store_floats(&at.picture, conversion->type, channels_last, destination);
    } else if (conversion->has_formula && at.picture.width >= MD_NARROWEST_STORE) {
        kernels->store(&at.picture, conversion, channels_last, destination);
    } else {
        md_store_by_table(&at.picture, conversion, channels_last, destination);
    }
    return MD_OK;
}
