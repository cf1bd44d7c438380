/* Images, decoded and transformed straight into the batch: a column for each variant. And what
 * their headers say. */
#include "image/image.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "field/files.h"

#include <string.h>

static md_status take_mode(md_decoder *decoder, const md_output *output, md_arena *arena,
                           md_error *error) {
    static const char *const names[] = {[MD_MODE_RGB] = "RGB",
                                        [MD_MODE_CLIPPED] = "clipped",
                                        [MD_MODE_RGBA] = "RGBA",
                                        [MD_MODE_L16] = "L16"};
    bool has_steps = decoder->kind->count_members;
    md_pixel_mode *mode = decoder->state = md_arena_alloc(arena, sizeof *mode);
    if (!mode)
        return md_fail_memory(error);
    const char *name = output->mode ? output->mode : names[MD_MODE_RGB];
    *mode = has_steps ? MD_MODE_RGB : MD_MODE_RGBA;
    *mode += strcmp(name, names[*mode]) != 0;
    if (strcmp(name, names[*mode]) != 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "the decoder \"%s\" has no mode \"%s\"",
                       decoder->kind->name, name);
    decoder->type = *mode == MD_MODE_L16 ? MD_TYPE_UINT16 : MD_TYPE_UINT8;
    return MD_OK;
}

static md_status render(md_image_worker *images, size_t variant, md_slot slot, md_error *error) {
    bool channels_last = slot.column->info.collation == MD_COLLATE_CHANNELS_LAST;
    md_array form = md_image_form(images, variant, channels_last);
    md_target target = {.size = form.size, .layout = channels_last ? MD_TARGET_HWC : MD_TARGET_CHW};
    /* A stack is far larger than the caches, and is read by another core or by a GPU. */
    target.streams = md_column_stacks_at_once(slot.column);
    MD_TRY(md_slot_claim(slot, &form, &target.data, error));
    return md_image_render(images, variant, &target, error);
}

static md_status copy_planes(md_image_worker *images, md_slot slot, md_error *error) {
    bool channels_last = slot.column->info.collation == MD_COLLATE_CHANNELS_LAST;
    md_array form = md_image_planes_form(images, channels_last);
    MD_TRY(md_slot_claim(slot, &form, &form.data, error));
    md_image_copy_planes(images, channels_last, form.data);
    return MD_OK;
}

/* NULL when memory runs out. */
static md_image_worker *worker_of(const md_decoder *decoder, md_sample_context *sample) {
    void **scratch = md_decoder_scratch(decoder, sample);
    *scratch = *scratch ? *scratch : md_image_worker_new();
    if (*scratch)
        md_image_worker_use(*scratch, sample->scene ? &sample->scene->boxes : NULL);
    return *scratch;
}

static uint64_t key_of(const md_decoder *decoder, const md_sample_context *sample) {
    return decoder->salt ? md_key_derive(sample->key, decoder->salt) : sample->key;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    md_image_worker *images = worker_of(decoder, sample);
    if (!images)
        return md_fail_memory(error);
    md_worker_context *worker = sample->worker;
    md_pixel_mode mode = *(const md_pixel_mode *)decoder->state;
    const md_transform *transform = md_decoder_transform(decoder, sample->transform);
    uint64_t key = key_of(decoder, sample);
    int64_t start = md_clock_now();
    MD_TRY(md_image_decode(images, transform, value->data, value->size, key, mode, worker->counters,
                           error));
    int64_t decoded = md_clock_now();
    if (decoder->is_annotated)
        MD_TRY(md_image_set_scene(images, sample->scene, error));
    if (mode >= MD_MODE_RGBA)
        MD_TRY(copy_planes(images, slot, error));
    for (size_t i = 0; mode < MD_MODE_RGBA && i < MD_MAX(md_transform_variants(transform), 1); i++)
        MD_TRY(render(images, i, (md_slot){slot.column + i, slot.index}, error));
    worker->decode_time += decoded - start;
    worker->transform_time += md_clock_now() - decoded;
    return MD_OK;
}

static md_status give_integers(md_decoder *decoder, const md_output *output, md_arena *arena,
                               md_error *error) {
    (void)output, (void)arena, (void)error;
    decoder->type = MD_TYPE_INT64;
    return MD_OK;
}

static md_status read_size(const md_decoder *decoder, md_sample_context *sample,
                           const md_value *value, int64_t sides[2], md_error *error) {
    md_image_worker *images = worker_of(decoder, sample);
    return images ? md_image_read_size(images, md_decoder_transform(decoder, sample->transform),
                                       value->data, value->size, sides, error)
                  : md_fail_memory(error);
}

static md_status decode_size(const md_decoder *decoder, md_sample_context *sample,
                             const md_value *value, md_slot slot, md_error *error) {
    int64_t sides[2];
    MD_TRY(read_size(decoder, sample, value, sides, error));
    return md_slot_copy(slot, &(md_array){MD_TYPE_INT64, 1, .shape = {2}}, sides, error);
}

static md_status decode_crop(const md_decoder *decoder, md_sample_context *sample,
                             const md_value *value, md_slot slot, md_error *error) {
    int64_t crop[4];
    MD_TRY(read_size(decoder, sample, value, crop, error));
    MD_TRY(md_image_find_crop(worker_of(decoder, sample),
                              md_decoder_transform(decoder, sample->transform),
                              key_of(decoder, sample), crop, error));
    return md_slot_copy(slot, &(md_array){MD_TYPE_INT64, 1, .shape = {4}}, crop, error);
}

static bool is_index(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_INT64;
}

static md_status decode_shape(const md_decoder *decoder, md_sample_context *sample,
                              const md_value *value, md_slot slot, md_error *error) {
    (void)decoder, (void)value;
    const int *size = sample->scene->route.end;
    return md_slot_copy(slot, &(md_array){MD_TYPE_INT64, 1, .shape = {2}},
                        (int64_t[]){size[MD_Y], size[MD_X]}, error);
}

static void free_worker(void *images) {
    md_image_worker_free(images);
}

const md_decoder_kind md_image_field = {
    .name = MD_OUTPUT_IMAGE,
    .plural = "images",
    .suits = md_files_suit,
    .decode = decode,
    .open = take_mode,
    .free_scratch = free_worker,
    .count_members = md_transform_variants,
    .shape_advice =
        "pass image_size=(height, width), or a transform that ends in one size, such "
        "as Resize with CenterCrop, or RandomResizedCrop; or collate_fn=md.PadCollate()",
    .takes_files = true,
    .can_be_annotated = true,
    .is_costly = true,
};

const md_decoder_kind md_pixels_field = {
    .name = "pixels",
    .plural = "images",
    .suits = md_files_suit,
    .decode = decode,
    .open = take_mode,
    .free_scratch = free_worker,
    .shape_advice = "give them a transform that ends in one size",
    .takes_files = true,
    .can_be_annotated = true,
    .is_costly = true,
};

const md_decoder_kind md_shape_field = {"shape", "indices", is_index, decode_shape,
                                        .is_annotation = true};

const md_decoder_kind md_size_field = {
    .name = "size",
    .plural = "images",
    .suits = md_files_suit,
    .decode = decode_size,
    .open = give_integers,
    .free_scratch = free_worker,
    .takes_files = true,
    .reads_header = true,
};

const md_decoder_kind md_crop_field = {
    .name = "crop",
    .plural = "images",
    .suits = md_files_suit,
    .decode = decode_crop,
    .open = give_integers,
    .free_scratch = free_worker,
    .takes_files = true,
    .reads_header = true,
};
