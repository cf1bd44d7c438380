#include "image/image.h"

#include "image/decode/decoder.h"
#include "image/render.h"

#include <stdlib.h>

/* A worker keeps buffers up to this size between images: enough for a photo of 8 megapixels. */
#define KEPT_SCRATCH ((size_t)40 << 20)

struct md_image_worker {
    md_transform *no_steps; /* made on first use */
    md_scratch scratch;
    md_decoding decoding;
    md_scratch variant_scratch; /* so that the decoded picture outlasts each variant's work */
    MD_VECTOR(md_plan) plans;
    size_t plan_count;       /* of this image */
    md_span region[MD_AXES]; /* that holds all their regions */
    md_picture decoded;
    md_jpeg_counts counts;
};

md_image_worker *md_image_worker_new(void) {
    md_image_worker *worker = calloc(1, sizeof *worker);
    if (worker)
        worker->decoding.scratch = &worker->scratch;
    return worker;
}

void md_image_worker_free(md_image_worker *worker) {
    if (!worker)
        return;
    md_transform_release(worker->no_steps);
    md_decoding_free(&worker->decoding);
    md_scratch_trim(&worker->scratch, 0);
    md_scratch_trim(&worker->variant_scratch, 0);
    for (size_t i = 0; i < worker->plans.count; i++)
        free(worker->plans.items[i].ops.items);
    free(worker->plans.items);
    free(worker);
}

void md_image_worker_clip(md_image_worker *worker, bool clips_16_bits) {
    worker->decoding.clips_16_bits = clips_16_bits;
}

md_jpeg_counts md_image_worker_take_counts(md_image_worker *worker) {
    md_jpeg_counts counts = worker->counts;
    worker->counts = (md_jpeg_counts){0};
    return counts;
}

size_t md_transform_variants(const md_transform *transform) {
    return transform ? transform->variants.count : 0;
}

md_transform *md_transform_retain(md_transform *transform) {
    if (transform)
        md_refcount_add(&transform->refcount);
    return transform;
}

static md_span cover(md_span a, md_span b) {
    int start = MD_MIN(a.start, b.start);
    return (md_span){start, MD_MAX(a.start + a.size, b.start + b.size) - start};
}

static md_status add_plan(md_image_worker *worker, const md_transform *transform, int orientation,
                          uint64_t key, md_error *error) {
    md_plan empty = {0};
    if (worker->plan_count == worker->plans.count)
        MD_TRY(md_vector_push(&worker->plans, empty, error));
    md_plan *plan = &worker->plans.items[worker->plan_count++];
    MD_TRY(md_plan_make(plan, transform, worker->decoding.width, worker->decoding.height,
                        orientation, key, error));
    for (int along = 0; along < MD_AXES; along++)
        worker->region[along] = worker->plan_count == 1
                                    ? plan->region[along]
                                    : cover(worker->region[along], plan->region[along]);
    return MD_OK;
}

md_status md_image_plan(md_image_worker *worker, const md_transform *transform, const uint8_t *data,
                        size_t size, uint64_t key, md_error *error) {
    if (!transform && !worker->no_steps)
        MD_TRY(md_transform_new(NULL, 0, false, &worker->no_steps, error));
    transform = transform ? transform : worker->no_steps;
    md_decoding *decoding = &worker->decoding;
    MD_TRY(md_decoding_begin(decoding, data, size, transform->exif_rotate, error));
    int orientation = md_exif_orientation(transform->exif_rotate ? decoding->exif : (md_cursor){0});
    worker->plan_count = 0;
    for (size_t i = 0; i < transform->variants.count; i++)
        MD_TRY(add_plan(worker, transform->variants.items[i], orientation, key, error));
    return worker->plan_count ? MD_OK : add_plan(worker, transform, orientation, key, error);
}

md_status md_image_decode(md_image_worker *worker, md_error *error) {
    md_decoding *decoding = &worker->decoding;
    md_status status =
        decoding->decoder->read_pixels(decoding, worker->region, &worker->decoded, error);
    if (status != MD_OK)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    else if (decoding->decoder == &md_jpeg_decoder)
        ++*(decoding->is_own_jpeg ? &worker->counts.own : &worker->counts.libjpeg);
    return status;
}

md_image_shape md_image_shape_of(const md_image_worker *worker, size_t variant) {
    const md_plan *plan = &worker->plans.items[variant];
    return (md_image_shape){.type = plan->transform->conversion.type,
                            .channels = plan->transform->channels,
                            .height = plan->size[MD_Y],
                            .width = plan->size[MD_X]};
}

md_status md_image_render(md_image_worker *worker, size_t variant, void *destination,
                          bool channels_last, md_error *error) {
    const md_plan *plan = &worker->plans.items[variant];
    md_picture picture = worker->decoded;
    md_picture_keep(&picture, md_span_within(plan->region[MD_X], worker->region[MD_X]),
                    md_span_within(plan->region[MD_Y], worker->region[MD_Y]));
    md_scratch *scratch = worker->plan_count > 1 ? &worker->variant_scratch : &worker->scratch;
    md_status status = md_render(plan, scratch, picture, channels_last, destination, error);
    md_scratch_trim(&worker->variant_scratch, KEPT_SCRATCH);
    if (status != MD_OK || variant + 1 == worker->plan_count)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    return status;
}

md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                             uint64_t key, bool channels_last, md_array *result, md_error *error) {
    if (md_transform_variants(transform))
        return md_fail(error, MD_ERROR_ARGUMENT, "variants need a dataset");
    md_image_worker *worker = md_image_worker_new();
    if (!worker)
        return md_fail_memory(error);
    md_status status = md_image_plan(worker, transform, data, size, key, error);
    if (status == MD_OK)
        status = md_image_decode(worker, error);
    if (status == MD_OK)
        status = md_render_array(worker->plans.items, &worker->scratch, worker->decoded,
                                 channels_last, result, error);
    md_image_worker_free(worker);
    return status;
}
