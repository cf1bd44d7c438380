/* A mask for each object, from its polygons or run lengths. They follow their image. */
#include "base/clock.h"
#include "field/annotations.h"
#include "image/annotations/raster.h"

typedef struct drawing {
    md_raster raster;
    md_mask_map map;
} drawing;

static void free_drawing(void *scratch) {
    md_raster_free(&((drawing *)scratch)->raster);
    md_mask_map_free(&((drawing *)scratch)->map);
    free(scratch);
}

static md_status draw_polygon(const md_decoder *decoder, md_scene *scene, const md_node *polygon,
                              md_raster *raster, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    if (polygon->kind != MD_NODE_LIST)
        return md_fail(error, MD_ERROR_SAMPLE, "it has %s in place of a polygon",
                       md_node_describe(polygon));
    if (polygon->size % MD_AXES)
        return md_fail(error, MD_ERROR_SAMPLE, "its polygon has %u numbers, which are not pairs",
                       polygon->size);
    double *points = md_arena_alloc(&scene->arena, polygon->size * sizeof *points);
    if (!points)
        return md_fail_memory(error);
    for (uint32_t i = 0; i < polygon->size; i++) {
        MD_TRY(md_annotation_number(decoder, &polygon->items[i], &points[i], error));
        points[i] *= settings->stored.is_normalized ? scene->route.start[i % MD_AXES] : 1;
    }
    return md_raster_polygon(raster, points, polygon->size / MD_AXES, error);
}

static double number_of(const md_node *node) {
    return node->kind == MD_NODE_INTEGER                              ? (double)node->integer
           : md_node_is_number(node) && node->kind >= MD_NODE_FLOAT32 ? node->real
                                                                      : -1;
}

static md_status draw_runs(md_scene *scene, const md_node *object, md_raster *raster,
                           md_error *error) {
    const md_node *size = md_node_get(object, "size"), *counts = md_node_get(object, "counts");
    if (!size || size->kind != MD_NODE_LIST || size->size != MD_AXES || !counts ||
        !(md_node_is_string(counts) || counts->kind == MD_NODE_LIST))
        return md_fail(error, MD_ERROR_SAMPLE, "its run lengths lack their \"size\" or \"counts\"");
    MD_TRY(md_scene_check_size(scene, &scene->route, "its mask has", number_of(&size->items[1]),
                               number_of(&size->items[0]), error));
    if (md_node_is_string(counts))
        MD_TRY(md_raster_runs(raster, md_node_bytes(counts), error));
    for (uint32_t i = 0; counts->kind == MD_NODE_LIST && i < counts->size; i++)
        MD_TRY(md_raster_run(raster, number_of(&counts->items[i]), error));
    return md_raster_end_runs(raster, error);
}

/* It is run lengths, a list of polygons, or one. */
static md_status draw_object(const md_decoder *decoder, md_scene *scene, const md_node *object,
                             md_raster *raster, md_error *error) {
    MD_TRY(md_raster_begin(raster, scene->route.start, error));
    if (object->kind == MD_NODE_MAP)
        return draw_runs(scene, object, raster, error);
    if (object->kind != MD_NODE_LIST || (object->size && md_node_is_number(object->items)))
        return draw_polygon(decoder, scene, object, raster, error);
    bool are_points = object->size > 0;
    for (uint32_t i = 0; i < object->size; i++) {
        MD_TRY(draw_polygon(decoder, scene, &object->items[i], raster, error));
        are_points &= object->items[i].size == MD_AXES;
    }
    if (are_points && object->size > 2)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it is a list of points; store a polygon as x, y, x, y and so on");
    return MD_OK;
}

/* Its rows would pass for polygons. */
static bool is_array_of_pixels(const md_node *root, const int size[MD_AXES]) {
    const md_node *rows = root;
    if (root->size && root->items->kind == MD_NODE_LIST && root->items->size &&
        root->items->items->kind == MD_NODE_LIST)
        rows = root->items;
    return rows->size == (uint32_t)size[MD_Y] && rows->items->kind == MD_NODE_LIST &&
           rows->items->size == (uint32_t)size[MD_X];
}

/* A dropped object is drawn too, so that chance does not decide whether a sample is bad. */
static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    md_scene *scene = sample->scene;
    void **scratch = md_decoder_scratch(decoder, sample);
    drawing *worker = *scratch = *scratch ? *scratch : calloc(1, sizeof *worker);
    if (!worker)
        return md_fail_memory(error);
    md_node root;
    int64_t start = md_clock_now();
    MD_TRY(md_annotation_read(decoder, value, &scene->arena, &root, error));
    MD_TRY(md_annotation_objects(&root, &scene->arena, error));
    if (is_array_of_pixels(&root, scene->route.start))
        return md_fail(error, MD_ERROR_SAMPLE, "it has a number for each pixel; store it as a PNG");
    if (decoder->per_object)
        MD_TRY(md_scene_check_count(scene, root.size, error));
    md_array form = {decoder->item_type ? decoder->item_type : MD_TYPE_UINT8, 3,
                     .shape = {root.size, scene->route.end[MD_Y], scene->route.end[MD_X]}};
    size_t size = md_type_size(form.type) * (size_t)(form.shape[1] * form.shape[2]);
    size_t drawn = (size_t)scene->route.start[MD_X] * (size_t)scene->route.start[MD_Y];
    if ((double)root.size * (double)MD_MAX(size, drawn / 8) >
        (double)md_limit_get(MD_LIMIT_VALUE_BYTES))
        return md_fail(error, MD_ERROR_SAMPLE, "its %u masks are over the value_bytes limit",
                       root.size);
    for (uint32_t i = 0; decoder->per_object && i < root.size; i++)
        form.shape[0] -= md_scene_drops(scene, i);
    MD_TRY(md_mask_map_make(&worker->map, &scene->route, form.type, error));
    void *elements;
    MD_TRY(md_slot_claim(slot, &form, &elements, error));
    for (size_t i = 0, kept = 0; i < root.size; i++) {
        MD_TRY(md_annotation_blame(
            draw_object(decoder, scene, &root.items[i], &worker->raster, error), i, error));
        if (!(decoder->per_object && md_scene_drops(scene, i)))
            md_mask_map_apply(&worker->map, &worker->raster.plane,
                              (uint8_t *)elements + kept++ * size);
    }
    sample->worker->transform_time += md_clock_now() - start;
    return MD_OK;
}

const md_decoder_kind md_instances_field = {
    "instances",        "polygons or run lengths",    md_annotation_suits,   decode,
    md_annotation_open, .free_scratch = free_drawing, .is_annotation = true, .drops_objects = true,
    .is_costly = true,
};
