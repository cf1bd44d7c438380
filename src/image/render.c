/* Steps that change values commute with those that only copy pixels. So pixels stay bytes, and all
 * their changes of value are made at once in the final store, unless an op mixes, fills or alters
 * values that are no longer 8-bit ones. From such an op on, the picture holds floats. */
#include "image/render.h"

#include "base/type.h"
#include "image/effects/effects.h"
#include "image/remap.h"
#include "image/resample.h"

typedef struct renderer {
    const md_kernels *kernels;
    md_scratch *scratch;
    md_picture picture;
    const md_typed_step *pending; /* the first stage whose change of values the picture lacks */
    md_error *error;
    bool is_resampled_across; /* as the next resampling would */
} renderer;

static md_status bytes_to_floats(renderer *at, size_t stage_count) {
    float table[MD_PIXEL_VALUES][MD_LEVELS] = {0};
    for (int c = 0; c < MD_CHANNELS; c++)
        for (int level = 0; level < MD_LEVELS; level++)
            table[c][level] = md_element_convert(at->pending, stage_count, c, (float)level);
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
static md_status convert_up_to(renderer *at, const md_typed_step *stage) {
    if (!at->picture.is_float)
        MD_TRY(bytes_to_floats(at, (size_t)(stage - at->pending)));
    else
        for (const md_typed_step *next = at->pending; next < stage; next++)
            md_picture_convert(next, &at->picture);
    at->pending = stage;
    return MD_OK;
}

static void flip(const md_op *op, md_picture *picture) {
    picture->mirrored ^= op->axes[MD_X].flips;
    if (op->axes[MD_Y].flips) {
        picture->data = md_picture_row(picture, picture->height - 1);
        picture->stride = -picture->stride;
    }
}

static md_status resample(renderer *at, const md_op *op) {
    if (md_resample_is_float(op->stage))
        MD_TRY(convert_up_to(at, op->stage));
    md_op rest = *op;
    if (at->is_resampled_across)
        rest.axes[MD_X].input = rest.axes[MD_X].output;
    at->is_resampled_across = false;
    MD_TRY(md_resample(&rest, at->kernels, at->scratch, &at->picture, at->error));
    if (!at->picture.is_float)
        return MD_OK;
    md_picture_round(&at->picture, op->stage->type);
    return op->stage->type == MD_TYPE_UINT8 ? floats_to_bytes(at) : MD_OK;
}

static md_status apply_effect(renderer *at, const md_op *op) {
    if (op->stage->type != MD_TYPE_UINT8)
        MD_TRY(convert_up_to(at, op->stage));
    return md_effect_apply(op, at->kernels->cpu, at->scratch, &at->picture, at->error);
}

/* Floats are always the renderer's own copy, which it may write to. */
static md_status erase_picture(renderer *at, const md_op *op) {
    MD_TRY(convert_up_to(at, op->stage));
    const md_picture *picture = &at->picture;
    md_canvas canvas = {
        .data = picture->data + md_picture_column(picture, 0) * md_pixel_size(picture),
        .type = MD_TYPE_FLOAT32,
        .channels = MD_CHANNELS,
        .row_step = picture->stride / (ptrdiff_t)sizeof(float),
        .pixel_step = picture->mirrored ? -MD_PIXEL_VALUES : MD_PIXEL_VALUES,
        .channel_step = 1,
    };
    md_erase(op, 0, &canvas);
    return op->stage->type == MD_TYPE_UINT8 ? floats_to_bytes(at) : MD_OK;
}

static md_status apply_op(renderer *at, const md_op *op) {
    switch (op->kind) {
    case MD_OP_BOXES:
    case MD_OP_CROP: /* the picture never had more than the crop wants */
        return MD_OK;
    case MD_OP_FLIP:
        flip(op, &at->picture);
        return MD_OK;
    case MD_OP_TRANSPOSE:
        return md_transpose(at->scratch, &at->picture, at->error);
    case MD_OP_RESAMPLE:
        return resample(at, op);
    case MD_OP_WARP:
    case MD_OP_EFFECT:
        return apply_effect(at, op);
    case MD_OP_ERASE:
        return erase_picture(at, op);
    default:
        if (md_remap_fills(op) && op->stage->type != MD_TYPE_UINT8)
            MD_TRY(convert_up_to(at, op->stage));
        return md_remap(op, at->scratch, &at->picture, at->error);
    }
}

/* Inlined, so that `type` can be a constant. */
static inline void store_floats(const md_picture *picture, md_type type, md_canvas canvas) {
    size_t element_size = type == MD_TYPE_FLOAT32 ? sizeof(float) : md_type_size(type);
    for (int y = 0; y < picture->height; y++) {
        const float *row = (const float *)md_picture_row(picture, y);
        for (int c = 0; c < canvas.channels; c++) {
            ptrdiff_t index = y * canvas.row_step + c * canvas.channel_step;
            for (int x = 0; x < picture->width; x++, index += canvas.pixel_step) {
                float value = row[md_picture_column(picture, x) * MD_PIXEL_VALUES + c];
                if (type == MD_TYPE_FLOAT32)
                    ((float *)canvas.data)[index] = value;
                else
                    md_element_store(canvas.data, (size_t)index, element_size,
                                     md_element_bits(value, type));
            }
        }
    }
}

static md_status store(renderer *at, const md_transform *transform, const md_target *target,
                       md_canvas canvas) {
    const md_conversion *conversion = &transform->conversion;
    if (at->picture.is_float) {
        MD_TRY(convert_up_to(at, transform->stages + transform->count));
        if (canvas.type == MD_TYPE_FLOAT32)
            store_floats(&at->picture, MD_TYPE_FLOAT32, canvas);
        else
            store_floats(&at->picture, canvas.type, canvas);
    } else if (conversion->has_formula && at->picture.width >= MD_NARROWEST_STORE) {
        at->kernels->store(&at->picture, conversion, target);
    } else {
        md_store_by_table(&at->picture, conversion, target);
    }
    return MD_OK;
}

static void store_pixels(md_picture picture, const md_target *target) {
    const uint32_t colours = 0xffffff, fourth = (uint32_t)target->fourth << 24;
    uint32_t *restrict to = target->data;
    for (int y = 0; y < picture.height; y++, to += picture.width) {
        const uint32_t *restrict from = (const uint32_t *)md_picture_row(&picture, y);
        if (picture.mirrored)
            for (int x = 0; x < picture.width; x++)
                to[x] = (from[picture.width - 1 - x] & colours) | fourth;
        else
            for (int x = 0; x < picture.width; x++)
                to[x] = (from[x] & colours) | fourth;
    }
}

md_status md_render_prepare_across(const md_plan *plan, md_scratch *scratch, md_across_pass *pass,
                                   md_error *error) {
    const md_op *op = plan->ops.items;
    size_t left = plan->ops.count;
    for (; left && (op->kind == MD_OP_CROP || op->kind == MD_OP_BOXES); left--)
        op++;
    return left && op->kind == MD_OP_RESAMPLE
               ? md_resample_prepare_across(op, &plan->transform->kernels, &scratch->early_tables,
                                            pass, error)
               : MD_OK;
}

md_status md_render(const md_plan *plan, md_scratch *scratch, md_picture decoded,
                    const md_target *target, md_error *error) {
    const md_transform *transform = plan->transform;
    const md_op *ops = plan->ops.items;
    /* Erasures that no other op follows are made in the result, so that pixels can stay bytes. */
    size_t before_store = plan->ops.count;
    while (target->layout != MD_TARGET_PIXELS && before_store > 0 &&
           ops[before_store - 1].kind == MD_OP_ERASE)
        before_store--;
    renderer at = {&transform->kernels, scratch, decoded,
                   transform->stages,   error,   plan->is_resampled_across};
    for (size_t i = 0; i < before_store; i++)
        MD_TRY(apply_op(&at, &ops[i]));
    if (target->layout == MD_TARGET_PIXELS) {
        store_pixels(at.picture, target);
        return MD_OK;
    }
    md_canvas canvas = md_canvas_of(&at.picture, &transform->conversion, target);
    MD_TRY(store(&at, transform, target, canvas));
    for (size_t i = before_store; i < plan->ops.count; i++)
        md_erase(&ops[i], (size_t)(transform->stages + transform->count - ops[i].stage), &canvas);
    return MD_OK;
}
