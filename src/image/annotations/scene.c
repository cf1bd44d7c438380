#include "image/annotations/scene.h"

#include "base/type.h"

md_status md_scene_set(md_scene *scene, const md_op_list *ops, const int size[MD_AXES],
                       int orientation, md_error *error) {
    md_op *copy = md_arena_zeroed(&scene->arena, ops->count, sizeof *copy);
    if (!copy)
        return md_fail_memory(error);
    for (size_t i = 0; i < ops->count; i++)
        copy[i] = ops->items[i];
    scene->ops = (md_op_list){copy, .count = ops->count};
    scene->route = md_route_of(&scene->ops, size, scene->annotated == MD_ANNOTATED_UPRIGHT);
    scene->orientation = abs(orientation);
    scene->came_turned = orientation < 0;
    scene->is_placed = scene->orientation == 1 || scene->annotated == MD_ANNOTATED_UPRIGHT ||
                       (scene->annotated == MD_ANNOTATED_STORED && !scene->came_turned);
    return MD_OK;
}

md_status md_scene_check_size(md_scene *scene, const md_route *route, const char *what,
                              double width, double height, md_error *error) {
    const int *size = route->start;
    bool could_be_turned = scene->orientation > 4 && width == size[MD_Y] && height == size[MD_X];
    if (width == size[MD_X] && height == size[MD_Y]) {
        scene->is_placed |= scene->orientation > 4 && !could_be_turned;
        return MD_OK;
    }
    const char *advice = route->count < scene->ops.count
                             ? " once EXIF turns it; pass annotated=\"stored\""
                             : " until EXIF turns it; pass annotated=\"upright\"";
    return md_fail(error, MD_ERROR_SAMPLE, "%s %.9gx%.9g pixels, and its image has %dx%d%s", what,
                   width, height, size[MD_X], size[MD_Y],
                   could_be_turned && !scene->came_turned ? advice : "");
}

md_status md_scene_check_place(const md_scene *scene, md_error *error) {
    if (scene->is_placed)
        return MD_OK;
    if (scene->came_turned)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its image can only be decoded upright, by its orientation %d; if its "
                       "annotations lie on it so, pass annotated=\"upright\"",
                       scene->orientation);
    return md_fail(error, MD_ERROR_SAMPLE,
                   "its image has the EXIF orientation %d, and its annotations could lie on it "
                   "either as it is stored or as a viewer shows it; pass annotated=\"stored\" or "
                   "annotated=\"upright\"",
                   scene->orientation);
}

md_status md_scene_check_count(const md_scene *scene, size_t count, md_error *error) {
    if (!scene->boxes.leads || count == scene->boxes.count)
        return MD_OK;
    return md_fail(
        error, MD_ERROR_SAMPLE,
        "it has %zu items for %zu boxes; in fields=, the lists beside boxes must have one "
        "for each",
        count, scene->boxes.count);
}

static bool is_list(const md_array *value) {
    return value->type == MD_TYPE_LIST || (md_type_is_number(value->type) && value->dims);
}

md_status md_scene_drop(const md_scene *scene, md_array *list, md_error *error) {
    for (int64_t i = 1; list->type == MD_TYPE_DICT && i < list->shape[0]; i += 2)
        MD_TRY(md_scene_drop(scene, (md_array *)list->data + i, error));
    if (!is_list(list))
        return MD_OK;
    size_t count = (size_t)list->shape[0], size = count ? list->size / count : 0, kept = 0;
    MD_TRY(md_scene_check_count(scene, count, error));
    for (size_t i = 0; i < count; i++)
        if (!md_scene_drops(scene, i))
            memmove((uint8_t *)list->data + kept++ * size, (uint8_t *)list->data + i * size, size);
    list->shape[0] = (int64_t)kept;
    list->size = kept * size;
    return MD_OK;
}

void md_scene_free(md_scene *scene) {
    md_arena_free(&scene->arena);
}
