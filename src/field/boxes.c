/* Bounding boxes, which follow their image. */
#include "field/annotations.h"

enum {
    NUMBERS = 2 * MD_AXES
};

static md_status read_box(const md_decoder *decoder, const md_node *numbers, md_boxes *boxes,
                          md_box *box, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    *box = (md_box){.format = settings->stored.format};
    for (int i = 0; i < NUMBERS; i++) {
        double number;
        MD_TRY(md_annotation_number(decoder, &numbers[i], &number, error));
        box->at[i / MD_AXES][i % MD_AXES] = (float)number;
        boxes->are_integers &= numbers[i].kind == MD_NODE_INTEGER;
    }
    if (box->format == MD_BOXES_XYXY &&
        (box->at[1][MD_X] < box->at[0][MD_X] || box->at[1][MD_Y] < box->at[0][MD_Y]))
        return md_fail(
            error, MD_ERROR_SAMPLE,
            "as \"xyxy\", its box ends before it begins; if boxes are stored with a width "
            "and a height, tell md.Boxes their format");
    if (box->format != MD_BOXES_XYXY && !settings->is_unchecked &&
        MD_MIN(box->at[1][MD_X], box->at[1][MD_Y]) < 0)
        return md_fail(error, MD_ERROR_SAMPLE, "its box has a negative width or height");
    return MD_OK;
}

static md_status check_box(const md_node *box, md_error *error) {
    if (box->kind != MD_NODE_LIST)
        return md_fail(error, MD_ERROR_SAMPLE, "it has %s in place of a box",
                       md_node_describe(box));
    return box->size == NUMBERS
               ? MD_OK
               : md_fail(error, MD_ERROR_SAMPLE, "its box has %u numbers, and not 4", box->size);
}

/* They are a list of boxes, or all their numbers end to end. */
static md_status read_boxes(const md_decoder *decoder, md_scene *scene, const md_value *value,
                            md_boxes *boxes, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    md_node root;
    MD_TRY(md_annotation_read(decoder, value, &scene->arena, &root, error));
    bool is_flat = root.kind == MD_NODE_LIST && root.size && root.size % NUMBERS == 0 &&
                   md_node_is_number(root.items);
    if (!is_flat)
        MD_TRY(md_annotation_objects(&root, &scene->arena, error));
    size_t count = is_flat ? root.size / NUMBERS : root.size;
    md_box *all = md_arena_zeroed(&scene->arena, 2 * count, sizeof *all);
    if (!all)
        return md_fail_memory(error);
    *boxes = (md_boxes){count,
                        all,
                        all + count,
                        settings->stored.is_normalized,
                        settings->given.format,
                        .are_integers = settings->is_unchecked && count,
                        .is_upright = scene->annotated == MD_ANNOTATED_UPRIGHT};
    for (size_t i = 0; i < count; i++) {
        md_status status = is_flat ? MD_OK : check_box(&root.items[i], error);
        if (status == MD_OK)
            status = read_box(decoder, is_flat ? &root.items[i * NUMBERS] : root.items[i].items,
                              boxes, &all[i], error);
        MD_TRY(md_annotation_blame(status, i, error));
    }
    return MD_OK;
}

static md_status prepare(const md_decoder *decoder, md_sample_context *sample,
                         const md_value *value, md_error *error) {
    MD_TRY(read_boxes(decoder, sample->scene, value, &sample->scene->boxes, error));
    sample->scene->boxes.leads = true;
    return MD_OK;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    const md_route *route = &sample->scene->route;
    md_boxes boxes = sample->scene->boxes;
    if (decoder != sample->prepared) {
        MD_TRY(read_boxes(decoder, sample->scene, value, &boxes, error));
        md_boxes_follow(&boxes, route);
    }
    md_array form = {boxes.are_integers ? MD_TYPE_INT64 : MD_TYPE_FLOAT32, 2,
                     .shape = {(int64_t)boxes.count, NUMBERS}};
    void *elements;
    MD_TRY(md_slot_claim(slot, &form, &elements, error));
    for (size_t i = 0; i < boxes.count * NUMBERS; i++) {
        float number = boxes.moved[i / NUMBERS].at[i / MD_AXES % 2][i % MD_AXES];
        number /= settings->given.is_normalized ? (float)route->end[i % MD_AXES] : 1;
        if (boxes.are_integers)
            ((int64_t *)elements)[i] = (int64_t)MD_CLAMP(number, -0x1p62f, 0x1p62f);
        else
            ((float *)elements)[i] = number;
    }
    return MD_OK;
}

const md_decoder_kind md_boxes_field = {
    "boxes",
    "boxes",
    md_annotation_suits,
    decode,
    md_annotation_open,
    .prepare = prepare,
    .is_annotation = true,
};
