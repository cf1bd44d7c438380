/* Images, decoded and transformed straight into the batch: a column for each variant. */
#include "image/image.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "field/decoder.h"

#include <string.h>

static bool suits(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_BYTES;
}

/* The state is whether 16-bit grey is clipped. */
static md_status take_mode(md_decoder *decoder, const md_output *output, md_arena *arena,
                           md_error *error) {
    if (output->mode && strcmp(output->mode, "clipped") != 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "images have no mode \"%s\"", output->mode);
    bool *clips = decoder->state = md_arena_alloc(arena, sizeof *clips);
    if (!clips)
        return md_fail_memory(error);
    *clips = output->mode != NULL;
    decoder->type = MD_TYPE_UINT8;
    return MD_OK;
}

static md_status render(md_image_worker *images, size_t variant, md_slot slot, md_error *error) {
    bool channels_last = slot.column->info.collation == MD_COLLATE_CHANNELS_LAST;
    md_array form = md_image_form(images, variant, channels_last);
    md_target target = {.size = form.size, .layout = channels_last ? MD_TARGET_HWC : MD_TARGET_CHW};
    /* A stack is far larger than the caches, and is read by another core or by a GPU. */
    target.streams = slot.column->info.collation != MD_COLLATE_LIST;
    MD_TRY(md_slot_claim(slot, &form, &target.data, error));
    return md_image_render(images, variant, &target, error);
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    void **scratch = md_decoder_scratch(decoder, sample);
    if (!*scratch && !(*scratch = md_image_worker_new()))
        return md_fail_memory(error);
    md_image_worker *images = *scratch;
    md_worker_context *worker = sample->worker;
    int64_t start = md_clock_now();
    MD_TRY(md_image_decode(images, sample->transform, value->data, value->size, sample->key,
                           *(const bool *)decoder->state, worker->counters, error));
    int64_t decoded = md_clock_now();
    size_t variants = md_transform_variants(sample->transform);
    for (size_t i = 0; i < MD_MAX(variants, 1); i++)
        MD_TRY(render(images, i, (md_slot){slot.column + i, slot.index}, error));
    worker->decode_time += decoded - start;
    worker->transform_time += md_clock_now() - decoded;
    return MD_OK;
}

static void free_worker(void *images) {
    md_image_worker_free(images);
}

const md_decoder_kind md_image_field = {
    .name = MD_OUTPUT_IMAGE,
    .plural = "images",
    .suits = suits,
    .decode = decode,
    .open = take_mode,
    .free_scratch = free_worker,
    .count_members = md_transform_variants,
    .shape_advice = "pass image_size=(height, width), or a transform that ends in one size, such "
                    "as Resize with CenterCrop, or RandomResizedCrop",
    .is_costly = true,
};
