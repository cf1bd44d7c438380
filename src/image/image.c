#include "image/image.h"

#include "base/magic.h"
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
    int orientation; /* that it is turned by */
    md_boxes *boxes;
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

void md_image_worker_use(md_image_worker *worker, md_boxes *boxes) {
    worker->boxes = boxes;
}

size_t md_transform_variants(const md_transform *transform) {
    return transform ? transform->variants.count : 0;
}

static md_status add_plan(md_image_worker *worker, const md_transform *transform, int orientation,
                          uint64_t key, md_error *error) {
    md_plan empty = {0};
    if (worker->plan_count == worker->plans.count)
        MD_TRY(md_vector_push(&worker->plans, empty, error));
    md_plan *plan = &worker->plans.items[worker->plan_count++];
    plan->boxes = worker->boxes;
    plan->is_resampled_across = false;
    MD_TRY(md_plan_make(plan, transform, worker->decoding.width, worker->decoding.height,
                        orientation, key, error));
    for (int along = 0; along < MD_AXES; along++)
        worker->region[along] = worker->plan_count == 1
                                    ? plan->region[along]
                                    : md_span_cover(worker->region[along], plan->region[along]);
    return MD_OK;
}

/* To reach it, a decoder has to go through all the coded bits. */
static void keep_last_pixel(md_image_worker *worker) {
    md_plan *plan = worker->plans.items;
    for (int along = 0; along < MD_AXES; along++) {
        worker->region[along] = plan->region[along] = (md_span){plan->size[along] - 1, 1};
        plan->size[along] = 1;
    }
}

static md_status read_whole(md_image_worker *worker, md_error *error) {
    md_decoding *decoding = &worker->decoding;
    md_span whole[MD_AXES] = {[MD_X] = {0, decoding->width}, [MD_Y] = {0, decoding->height}};
    return decoding->decoder->read_pixels(decoding, whole, &worker->decoded, error);
}

md_status md_image_decode(md_image_worker *worker, const md_transform *transform,
                          const uint8_t *data, size_t size, uint64_t key, md_pixel_mode mode,
                          int64_t counters[MD_COUNTER_COUNT], md_error *error) {
    if (!transform && !worker->no_steps)
        MD_TRY(md_transform_new(NULL, 0, false, &worker->no_steps, error));
    transform = transform ? transform : worker->no_steps;
    md_decoding *decoding = &worker->decoding;
    decoding->mode = mode;
    decoding->wants_size_alone = false;
    MD_TRY(md_decoding_begin(decoding, data, size, transform->exif_rotate, error));
    int orientation = transform->exif_rotate ? md_decoding_orientation(decoding) : 1;
    worker->orientation = orientation;
    worker->plan_count = 0;
    for (size_t i = 0; i < transform->variants.count; i++)
        MD_TRY(add_plan(worker, transform->variants.items[i], orientation, key, error));
    if (!worker->plan_count)
        MD_TRY(add_plan(worker, transform, orientation, key, error));
    if (mode >= MD_MODE_RGBA)
        return read_whole(worker, error);
    if (transform->defers && orientation == 1 && md_jpeg_channels_if_regular(decoding))
        keep_last_pixel(worker);
    else if (worker->plan_count == 1 && decoding->decoder == &md_jpeg_decoder &&
             (int64_t)worker->region[MD_X].size * worker->region[MD_Y].size >= MD_UNCACHED_PIXELS)
        MD_TRY(md_render_prepare_across(worker->plans.items, &worker->scratch, &decoding->across,
                                        error));
    md_status status =
        decoding->decoder->read_pixels(decoding, worker->region, &worker->decoded, error);
    worker->plans.items->is_resampled_across = decoding->across.resample && decoding->is_own;
    if (status != MD_OK)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    else if (decoding->decoder == &md_jpeg_decoder)
        counters[decoding->is_own ? MD_COUNTER_OWN_JPEG : MD_COUNTER_LIBJPEG]++;
    return status;
}

md_status md_image_set_scene(const md_image_worker *worker, md_scene *scene, md_error *error) {
    const md_plan *plan = worker->plans.items;
    int given = worker->decoding.fallback_orientation;
    return md_scene_set(scene, &plan->ops, plan->size,
                        given < 0 ? MD_MAX(given, -8) : md_decoding_orientation(&worker->decoding),
                        error);
}

/* Why a picture's first channel cannot be taken for a mask; or NULL. */
static const char *fault_as_mask(const md_picture *picture, bool has_alpha) {
    unsigned colours = 0, greys = 0, alphas = 0;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *pixel = md_picture_row(picture, y);
        for (int x = 0; x < picture->width; x++, pixel += MD_PIXEL_VALUES) {
            colours |= (pixel[0] ^ pixel[1]) | (pixel[0] ^ pixel[2]);
            greys |= pixel[0] ^ picture->data[0];
            alphas |= has_alpha ? pixel[MD_CHANNELS] ^ picture->data[MD_CHANNELS] : 0;
        }
    }
    return colours ? "colours" : alphas && !greys ? "transparency" : NULL;
}

md_status md_image_read_mask(md_image_worker *worker, const uint8_t *data, size_t size,
                             md_plane *plane, int *orientation, md_error *error) {
    md_decoding *decoding = &worker->decoding;
    const md_picture *picture = &worker->decoded;
    md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    decoding->mode = MD_MODE_MASK;
    MD_TRY(md_decoding_begin(decoding, data, size, false, error));
    MD_TRY(read_whole(worker, error));
    int bytes = decoding->mask_bytes;
    const char *fault =
        bytes ? NULL : fault_as_mask(picture, decoding->decoder != &md_jpeg_decoder);
    if (fault)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "it has %s in place of class numbers; store it as a paletted or a grey PNG",
                       fault);
    *orientation = md_decoding_orientation(decoding);
    *plane = (md_plane){picture->data,
                        bytes == sizeof(uint16_t) ? MD_TYPE_UINT16 : MD_TYPE_UINT8,
                        {bytes && !decoding->is_in_mode ? bytes : MD_PIXEL_VALUES, picture->stride},
                        {picture->width, picture->height},
                        {{0, picture->width}, {0, picture->height}}};
    return MD_OK;
}

md_status md_image_read_size(md_image_worker *worker, const md_transform *transform,
                             const uint8_t *data, size_t size, int64_t sides[2], md_error *error) {
    md_decoding *decoding = &worker->decoding;
    bool turns = transform && transform->exif_rotate;
    decoding->wants_size_alone = true;
    MD_TRY(md_decoding_begin(decoding, data, size, turns, error));
    worker->orientation = turns ? md_decoding_orientation(decoding) : 1;
    sides[worker->orientation > 4] = decoding->height;
    sides[worker->orientation <= 4] = decoding->width;
    return MD_OK;
}

md_status md_image_find_crop(md_image_worker *worker, const md_transform *transform, uint64_t key,
                             int64_t crop[4], md_error *error) {
    if (!transform && !worker->no_steps)
        MD_TRY(md_transform_new(NULL, 0, false, &worker->no_steps, error));
    if (md_transform_variants(transform))
        return md_fail(error, MD_ERROR_ARGUMENT, "an image with variants has no one crop");
    worker->plan_count = 0;
    MD_TRY(add_plan(worker, transform ? transform : worker->no_steps, worker->orientation, key,
                    error));
    md_span shown[MD_AXES];
    md_plan_find_shown(worker->plans.items, shown);
    memcpy(crop,
           (int64_t[]){shown[MD_Y].start, shown[MD_X].start, shown[MD_Y].size, shown[MD_X].size},
           4 * sizeof *crop);
    return MD_OK;
}

md_status md_transform_measure(const md_transform *transform, int height, int width, md_array *form,
                               md_error *error) {
    MD_TRY(md_picture_check_size(width, height, error));
    transform = transform->variants.count ? transform->variants.items[0] : transform;
    md_plan plan = {0};
    md_status status = md_plan_make(&plan, transform, width, height, 1, 0, error);
    free(plan.ops.items);
    *form = (md_array){transform->conversion.type, 3,
                       .shape = {transform->conversion.channels, plan.size[MD_Y], plan.size[MD_X]}};
    return status;
}

md_status md_image_take(md_image_worker *worker, const md_transform *transform,
                        const md_array *image, uint64_t key, md_error *error) {
    MD_TRY(md_decoding_set_size(&worker->decoding, image->shape[1], image->shape[0], error));
    worker->plan_count = 0;
    MD_TRY(add_plan(worker, transform, 1, key, error));
    if (image->shape[2] != MD_PIXEL_VALUES)
        return md_scratch_copy(&worker->scratch, image->data, (size_t)image->shape[1],
                               md_type_size(image->type) * (size_t)image->shape[2],
                               image->type == MD_TYPE_FLOAT32, worker->region, &worker->decoded,
                               error);
    worker->decoded = md_picture_of(image);
    md_picture_keep(&worker->decoded, worker->region[MD_X], worker->region[MD_Y]);
    return MD_OK;
}

bool md_image_is_regular_jpeg(md_image_worker *worker, const uint8_t *data, size_t size,
                              int64_t shape[3]) {
    md_decoding *decoding = &worker->decoding;
    md_error ignored;
    const char *kind = md_image_kind(data, size);
    if (!kind || strcmp(kind, md_jpeg_decoder.kind) != 0 ||
        md_decoding_begin(decoding, data, size, false, &ignored) != MD_OK)
        return false;
    shape[0] = decoding->height;
    shape[1] = decoding->width;
    shape[2] = md_jpeg_channels_if_regular(decoding);
    return shape[2] != 0;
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

md_status md_image_render(md_image_worker *worker, size_t variant, const md_target *target,
                          md_error *error) {
    const md_plan *plan = &worker->plans.items[variant];
    md_picture picture = worker->decoded;
    if (worker->plan_count > 1)
        md_picture_keep(&picture, md_span_within(plan->region[MD_X], worker->region[MD_X]),
                        md_span_within(plan->region[MD_Y], worker->region[MD_Y]));
    md_scratch *scratch = worker->plan_count > 1 ? &worker->variant_scratch : &worker->scratch;
    md_status status = md_render(plan, scratch, picture, target, error);
    md_scratch_trim(&worker->variant_scratch, KEPT_SCRATCH);
    if (status != MD_OK || variant + 1 == worker->plan_count)
        md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
    return status;
}

md_array md_image_planes_form(const md_image_worker *worker, bool channels_last) {
    bool is_grey = worker->decoding.mode == MD_MODE_L16, is_transposed = worker->orientation > 4;
    int channels = is_grey ? 1 : MD_PIXEL_VALUES;
    int height = is_transposed ? worker->decoded.width : worker->decoded.height;
    int width = is_transposed ? worker->decoded.height : worker->decoded.width;
    md_type type = is_grey ? MD_TYPE_UINT16 : MD_TYPE_UINT8;
    return channels_last ? (md_array){type, 3, .shape = {height, width, channels}}
                         : (md_array){type, 3, .shape = {channels, height, width}};
}

void md_image_copy_planes(md_image_worker *worker, bool channels_last, void *target) {
    const md_picture *picture = &worker->decoded;
    md_array form = md_image_planes_form(worker, false);
    int64_t height = form.shape[1], width = form.shape[2],
            plane = channels_last ? 1 : height * width;
    /* Of the stored image, by the orientation's number. */
    bool mirrors_x = 0x18c >> worker->orientation & 1, mirrors_y = 0xd8 >> worker->orientation & 1;
    bool is_transposed = worker->orientation > 4, is_in_mode = worker->decoding.is_in_mode;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *pixel = md_picture_row(picture, mirrors_y ? picture->height - 1 - y : y);
        for (int stored = 0; stored < picture->width; stored++, pixel += MD_PIXEL_VALUES) {
            int64_t x = mirrors_x ? picture->width - 1 - stored : stored;
            int64_t at = is_transposed ? x * width + y : y * width + x;
            if (form.type == MD_TYPE_UINT16) {
                ((uint16_t *)target)[at] =
                    (uint16_t)(is_in_mode ? (uint32_t)(pixel[0] | pixel[1] << 8)
                                          : md_luma(pixel[0], pixel[1], pixel[2]));
                continue;
            }
            uint8_t *out = (uint8_t *)target + at * (channels_last ? MD_PIXEL_VALUES : 1);
            for (int channel = 0; channel < MD_PIXEL_VALUES; channel++)
                out[channel * plane] =
                    channel < MD_CHANNELS || is_in_mode ? pixel[channel] : UINT8_MAX;
        }
    }
    md_scratch_trim(&worker->scratch, KEPT_SCRATCH);
}
