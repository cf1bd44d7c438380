#include "image/image.h"

#include "image/decode/decoder.h"
#include "image/render.h"

#include <stdlib.h>

/* A worker keeps buffers up to this size between images: enough for a photo of 8 megapixels. */
#define KEPT_SCRATCH ((size_t)40 << 20)

struct md_image_worker {
    const md_kernels *kernels;
    md_transform *no_steps; /* made on first use */
    md_scratch scratch;
    md_decoding decoding;
    md_plan plan;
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
    free(worker->plan.moves.items);
    free(worker);
}

md_jpeg_counts md_image_worker_take_counts(md_image_worker *worker) {
    md_jpeg_counts counts = worker->counts;
    worker->counts = (md_jpeg_counts){0};
    return counts;
}

md_status md_image_plan(md_image_worker *worker, const md_transform *transform, const uint8_t *data,
                        size_t size, uint64_t key, md_image_shape *shape, md_error *error) {
    if (!worker->kernels)
        MD_TRY(md_kernels_get(&worker->kernels, error));
    if (!transform && !worker->no_steps)
        MD_TRY(md_transform_new(NULL, 0, false, &worker->no_steps, error));
    transform = transform ? transform : worker->no_steps;
    md_decoding *decoding = &worker->decoding;
    MD_TRY(md_decoding_begin(decoding, data, size, transform->exif_rotate, error));
    int orientation = md_exif_orientation(transform->exif_rotate ? decoding->exif : (md_cursor){0});
    MD_TRY(md_plan_make(&worker->plan, transform, decoding->width, decoding->height, orientation,
                        key, error));
    *shape = (md_image_shape){.type = transform->conversion.type,
                              .channels = transform->channels,
                              .height = worker->plan.size[MD_Y],
                              .width = worker->plan.size[MD_X]};
    return MD_OK;
}

md_status md_image_decode(md_image_worker *worker, md_error *error) {
    md_decoding *decoding = &worker->decoding;
    md_status status =
        decoding->decoder->read_pixels(decoding, worker->plan.region, &worker->decoded, error);
    if (status != MD_OK)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    else if (decoding->decoder == &md_jpeg_decoder)
        ++*(decoding->is_own_jpeg ? &worker->counts.own : &worker->counts.libjpeg);
    return status;
}

md_status md_image_render(md_image_worker *worker, void *destination, bool channels_last,
                          md_error *error) {
    md_status status = md_render(&worker->plan, worker->kernels, &worker->scratch, worker->decoded,
                                 channels_last, destination, error);
    md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    return status;
}

md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                             uint64_t key, bool channels_last, md_array *result, md_error *error) {
    md_image_worker *worker = md_image_worker_new();
    if (!worker)
        return md_fail_memory(error);
    md_image_shape shape;
    md_status status = md_image_plan(worker, transform, data, size, key, &shape, error);
    if (status == MD_OK)
        status = md_image_decode(worker, error);
    if (status == MD_OK)
        status = md_render_array(&worker->plan, worker->kernels, &worker->scratch, worker->decoded,
                                 channels_last, result, error);
    md_image_worker_free(worker);
    return status;
}
