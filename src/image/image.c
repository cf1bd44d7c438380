#include "image/image.h"

#include "base/type.h"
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

size_t md_transform_variants(const md_transform *transform) {
    return transform ? transform->variants.count : 0;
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

md_status md_image_decode(md_image_worker *worker, const md_transform *transform,
                          const uint8_t *data, size_t size, uint64_t key, bool clips_16_bits,
                          int64_t counters[MD_COUNTER_COUNT], md_error *error) {
    if (!transform && !worker->no_steps)
        MD_TRY(md_transform_new(NULL, 0, false, &worker->no_steps, error));
    transform = transform ? transform : worker->no_steps;
    md_decoding *decoding = &worker->decoding;
    decoding->clips_16_bits = clips_16_bits;
    MD_TRY(md_decoding_begin(decoding, data, size, transform->exif_rotate, error));
    int orientation = md_exif_orientation(transform->exif_rotate ? decoding->exif : (md_cursor){0});
    worker->plan_count = 0;
    for (size_t i = 0; i < transform->variants.count; i++)
        MD_TRY(add_plan(worker, transform->variants.items[i], orientation, key, error));
    if (!worker->plan_count)
        MD_TRY(add_plan(worker, transform, orientation, key, error));
    md_status status =
        decoding->decoder->read_pixels(decoding, worker->region, &worker->decoded, error);
    if (status != MD_OK)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    else if (decoding->decoder == &md_jpeg_decoder)
        counters[decoding->is_own_jpeg ? MD_COUNTER_OWN_JPEG : MD_COUNTER_LIBJPEG]++;
    return status;
}

md_array md_image_form(const md_image_worker *worker, size_t variant, bool channels_last) {
    const md_plan *plan = &worker->plans.items[variant];
    md_type type = plan->transform->conversion.type;
    int channels = plan->transform->conversion.channels;
    int height = plan->size[MD_Y], width = plan->size[MD_X];
    size_t size = md_type_size(type) * channels * height * width;
    return channels_last ? (md_array){type, 3, {height, width, channels}, .size = size}
                         : (md_array){type, 3, {channels, height, width}, .size = size};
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

/* ---- One image, with a worker of its own ---- */

static md_status refuse_variants(md_error *error) {
    return md_fail(error, MD_ERROR_ARGUMENT, "variants need a dataset");
}

static md_status render_array(md_image_worker *worker, bool channels_last, md_array *result,
                              md_error *error) {
    md_array array = md_image_form(worker, 0, channels_last);
    array.owner = md_buffer_new(array.size);
    if (!array.owner)
        return md_fail_memory(error);
    array.data = array.owner->data;
    md_status status = md_image_render(worker, 0, array.data, channels_last, error);
    if (status == MD_OK)
        *result = array;
    else
        md_buffer_release(array.owner);
    return status;
}

md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                             uint64_t key, bool channels_last, md_array *result, md_error *error) {
    if (md_transform_variants(transform))
        return refuse_variants(error);
    md_image_worker *worker = md_image_worker_new();
    if (!worker)
        return md_fail_memory(error);
    int64_t unread[MD_COUNTER_COUNT] = {0};
    md_status status = md_image_decode(worker, transform, data, size, key, false, unread, error);
    if (status == MD_OK)
        status = render_array(worker, channels_last, result, error);
    md_image_worker_free(worker);
    return status;
}

static md_status check_image(const md_array *image, bool is_tensor, md_error *error) {
    if (image->type != MD_TYPE_UINT8 && !(is_tensor && image->type == MD_TYPE_FLOAT32))
        return md_fail(error, MD_ERROR_ARGUMENT, "pixels must be uint8, or a float32 tensor");
    if (image->dims != 3 || (image->shape[2] != 1 && image->shape[2] != MD_CHANNELS))
        return md_fail(error, MD_ERROR_ARGUMENT, "pixels must be HWC, with 1 or 3 channels");
    MD_TRY(md_picture_check_size(image->shape[1], image->shape[0], error));
    size_t count = (size_t)(image->shape[0] * image->shape[1] * image->shape[2]);
    if (image->size != count * md_type_size(image->type))
        return md_fail(error, MD_ERROR_ARGUMENT, "the pixels' size does not match their shape");
    return MD_OK;
}

/* In place of md_image_decode. */
static md_status take_pixels(md_image_worker *worker, const md_transform *transform,
                             const md_array *image, uint64_t key, md_error *error) {
    MD_TRY(md_decoding_set_size(&worker->decoding, image->shape[1], image->shape[0], error));
    MD_TRY(add_plan(worker, transform, 1, key, error));
    return md_scratch_copy(&worker->scratch, image->data, (size_t)image->shape[1],
                           md_type_size(image->type) * (size_t)image->shape[2],
                           image->type == MD_TYPE_FLOAT32, worker->region, &worker->decoded, error);
}

md_status md_steps_apply(const md_step *steps, size_t count, const md_array *image, bool is_tensor,
                         uint64_t key, md_array *result, md_error *error) {
    MD_TRY(check_image(image, is_tensor, error));
    for (size_t i = 0; i < count; i++)
        if (steps[i].kind == MD_STEP_VARIANT)
            return refuse_variants(error);
    md_typed_step form = {
        .type = image->type, .channels = (int)image->shape[2], .is_tensor = is_tensor};
    md_transform *transform;
    MD_TRY(md_transform_make(steps, count, form, &transform, error));
    md_image_worker *worker = md_image_worker_new();
    md_status status =
        worker ? take_pixels(worker, transform, image, key, error) : md_fail_memory(error);
    if (status == MD_OK)
        status = render_array(worker, false, result, error);
    md_image_worker_free(worker);
    md_transform_release(transform);
    return status;
}
