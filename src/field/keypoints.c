/* Keypoints, which follow their image. An object's are a list of points, or all their numbers end
 * to end. A point's third number is its visibility. */
#include "field/annotations.h"
#include "image/annotations/points.h"

static bool is_flat(const md_node *object) {
    return object->size && object->items->kind != MD_NODE_LIST;
}

static md_status count_points(const md_annotation_settings *settings, const md_node *object,
                              uint32_t *count, md_error *error) {
    if (object->kind != MD_NODE_LIST)
        return md_fail(error, MD_ERROR_SAMPLE, "it has %s in place of keypoints",
                       md_node_describe(object));
    *count = object->size;
    if (!is_flat(object))
        return MD_OK;
    uint32_t size = settings->point_size ? (uint32_t)settings->point_size : 2 + *count % 2;
    if (!settings->point_size && *count % 6 == 0)
        return md_fail(
            error, MD_ERROR_SAMPLE,
            "its %u numbers could be points with a visibility or without; pass dims=3 or "
            "dims=2 to md.Keypoints",
            *count);
    if (*count % size)
        return md_fail(error, MD_ERROR_SAMPLE, "its %u numbers are not whole points", *count);
    *count /= size;
    return MD_OK;
}

static md_status read_point(const md_decoder *decoder, const md_route *route,
                            const md_node *numbers, uint32_t size, float *point, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    for (int along = 0; along < MD_AXES; along++) {
        double number;
        MD_TRY(md_annotation_number(decoder, &numbers[along], &number, error));
        point[along] =
            (float)(settings->stored.is_normalized ? number * route->start[along] : number);
    }
    bool is_shown = md_keypoint_follow(route, point);
    for (int along = 0; settings->given.is_normalized && along < MD_AXES; along++)
        point[along] /= (float)route->end[along];
    if (!settings->has_visibility)
        return MD_OK;
    double visibility = 1;
    if (size > MD_AXES)
        MD_TRY(md_annotation_number(decoder, &numbers[MD_AXES], &visibility, error));
    point[MD_AXES] = is_shown ? (float)visibility : 0;
    return MD_OK;
}

static md_status read_object(const md_decoder *decoder, const md_route *route,
                             const md_node *object, const md_array *form, float *points,
                             md_error *error) {
    uint32_t count = (uint32_t)form->shape[1];
    for (uint32_t i = 0; i < count; i++) {
        const md_node *point = &object->items[i * (object->size / count)];
        if (!is_flat(object) && (point->kind != MD_NODE_LIST || point->size / 2 != 1))
            return md_fail(error, MD_ERROR_SAMPLE, "its point %u is not 2 or 3 numbers", i);
        MD_TRY(read_point(decoder, route, is_flat(object) ? point : point->items,
                          is_flat(object) ? object->size / count : point->size,
                          points + i * form->shape[2], error));
    }
    return MD_OK;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    md_scene *scene = sample->scene;
    md_node root;
    MD_TRY(md_annotation_read(decoder, value, &scene->arena, &root, error));
    MD_TRY(md_annotation_objects(&root, &scene->arena, error));
    uint32_t count = (uint32_t)settings->point_count;
    for (uint32_t i = 0, own = 0; i < root.size; i++, count = own) {
        MD_TRY(md_annotation_blame(count_points(settings, &root.items[i], &own, error), i, error));
        if (i && own != count)
            return md_fail(error, MD_ERROR_SAMPLE,
                           "object %u has %u keypoints, and object 0 has %u", i, own, count);
    }
    md_array form = {MD_TYPE_FLOAT32, 3,
                     .shape = {root.size, count, MD_AXES + settings->has_visibility}};
    void *elements;
    MD_TRY(md_slot_claim(slot, &form, &elements, error));
    for (size_t i = 0; i < root.size; i++)
        MD_TRY(md_annotation_blame(
            read_object(decoder, &scene->route, &root.items[i], &form,
                        (float *)elements + i * count * (size_t)form.shape[2], error),
            i, error));
    return MD_OK;
}

const md_decoder_kind md_keypoints_field = {
    "keypoints", "keypoints",        md_annotation_suits,
    decode,      md_annotation_open, .is_annotation = true,
};
