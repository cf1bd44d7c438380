/* Masks of class numbers, which follow their image. */
#include "base/clock.h"
#include "field/annotations.h"
#include "image/image.h"

typedef struct mask_worker {
    md_image_worker *images;
    md_mask_map map;
} mask_worker;

static void free_worker(void *scratch) {
    mask_worker *worker = scratch;
    md_image_worker_free(worker->images);
    md_mask_map_free(&worker->map);
    free(worker);
}

static md_status find_worker(const md_decoder *decoder, md_sample_context *sample,
                             mask_worker **worker, md_error *error) {
    void **scratch = md_decoder_scratch(decoder, sample);
    *worker = *scratch = *scratch ? *scratch : calloc(1, sizeof **worker);
    if (*worker && !(*worker)->images)
        (*worker)->images = md_image_worker_new();
    return *worker && (*worker)->images ? MD_OK : md_fail_memory(error);
}

static bool holds_files(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_BYTES || field->type == MD_TYPE_TEXT;
}

/* A mask that has its image's EXIF orientation is stored as that is. */
static md_status find_route(md_scene *scene, int orientation, md_route *route, md_error *error) {
    if (orientation != 1 && orientation != scene->orientation)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it has the EXIF orientation %d, and its image has %d", orientation,
                       scene->orientation);
    scene->is_placed |= orientation != 1;
    *route = orientation == 1 ? scene->route : md_route_of(&scene->ops, scene->route.end, false);
    return MD_OK;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    mask_worker *worker;
    md_plane plane;
    md_route route;
    int orientation;
    int64_t start = md_clock_now();
    MD_TRY(find_worker(decoder, sample, &worker, error));
    MD_TRY(
        md_image_read_mask(worker->images, value->data, value->size, &plane, &orientation, error));
    int64_t decoded = md_clock_now();
    MD_TRY(find_route(sample->scene, orientation, &route, error));
    MD_TRY(md_scene_check_size(sample->scene, &route, "it has", plane.size[MD_X], plane.size[MD_Y],
                               error));
    md_array form = {decoder->item_type ? decoder->item_type : plane.type,
                     2 + settings->has_channel, .shape = {1}};
    form.shape[form.dims - 2] = route.end[MD_Y];
    form.shape[form.dims - 1] = route.end[MD_X];
    MD_TRY(md_mask_map_make(&worker->map, &route, form.type, error));
    void *elements;
    MD_TRY(md_slot_claim(slot, &form, &elements, error));
    md_mask_map_apply(&worker->map, &plane, elements);
    sample->worker->decode_time += decoded - start;
    sample->worker->transform_time += md_clock_now() - decoded;
    return MD_OK;
}

const md_decoder_kind md_mask_field = {
    "mask",
    "masks",
    holds_files,
    decode,
    md_annotation_open,
    .free_scratch = free_worker,
    .shape_advice = "give them a transform that ends in one size and, with ToDtype, one type; or "
                    "pass collate_fn=md.PadCollate()",
    .takes_files = true,
    .is_annotation = true,
    .is_costly = true,
};
