#include "loader/batch.h"

#include "base/numbers.h"
#include "loader/decode.h"
#include "loader/read.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct bad_slot {
    int64_t slot;
    md_bad_sample sample;
    md_arena arena;
} bad_slot;

struct md_batch {
    const md_dataset *dataset; /* until it is sealed */
    int64_t length;
    int64_t *indices; /* and after them, the keys */
    pthread_mutex_t mutex;
    MD_VECTOR(bad_slot) bad;
    int64_t failed_slot;
    md_error error;
    size_t width;
    md_column columns[];
};

static size_t count_members(const md_batch_spec *spec, size_t output) {
    return md_decoder_members(&spec->dataset->outputs[output].decoder, spec->transform);
}

static bool add_column(md_batch *batch, const md_batch_spec *spec, size_t output) {
    const md_dataset_output *own = &spec->dataset->outputs[output];
    md_type type = own->decoder.type;
    bool is_list = !spec->collations || own->is_listed || type == MD_TYPE_TEXT ||
                   type == MD_TYPE_BYTES || type == MD_TYPE_NESTED;
    md_column_info info = {output, count_members(spec, output) > 0,
                           is_list ? MD_COLLATE_LIST : spec->collations[output]};
    md_column *column = &batch->columns[batch->width++];
    *column = (md_column){info, batch->length, spec->pool, .lent = spec->lent};
    column->padding = spec->paddings ? spec->paddings[output] : column->padding;
    return md_column_init(column);
}

md_batch *md_batch_new(const md_batch_spec *spec, int64_t length) {
    size_t width = 0;
    for (size_t i = 0; i < spec->dataset->output_count; i++)
        width += MD_MAX(count_members(spec, i), 1);
    md_batch *batch = calloc(1, sizeof *batch + width * sizeof *batch->columns);
    if (!batch)
        return NULL;
    pthread_mutex_init(&batch->mutex, NULL);
    batch->dataset = spec->dataset;
    batch->length = length;
    batch->failed_slot = INT64_MAX;
    batch->indices = calloc(2 * (size_t)length + 1, sizeof *batch->indices);
    bool is_made = batch->indices;
    for (size_t i = 0; i < spec->dataset->output_count; i++)
        for (size_t left = MD_MAX(count_members(spec, i), 1); is_made && left > 0; left--)
            is_made = add_column(batch, spec, i);
    if (is_made)
        return batch;
    md_batch_free(batch);
    return NULL;
}

void md_batch_free(md_batch *batch) {
    if (!batch)
        return;
    for (size_t i = 0; i < batch->width; i++)
        md_column_free(&batch->columns[i]);
    for (size_t i = 0; i < batch->bad.count; i++)
        md_arena_free(&batch->bad.items[i].arena);
    free(batch->bad.items);
    free(batch->indices);
    pthread_mutex_destroy(&batch->mutex);
    free(batch);
}

md_status md_batch_fill(md_batch *batch, int64_t slot, const md_sample *sample,
                        md_sample_context *context, md_error *error) {
    return md_sample_decode(sample, context, (md_slot){batch->columns, slot}, batch->width, error);
}

void md_batch_set_draw(md_batch *batch, int64_t slot, md_draw draw) {
    batch->indices[slot] = draw.index;
    batch->indices[batch->length + slot] = (int64_t)draw.key;
}

void md_batch_clear(md_batch *batch, int64_t slot) {
    for (size_t i = 0; i < batch->width; i++)
        md_slot_clear((md_slot){&batch->columns[i], slot});
}

void md_batch_fail(md_batch *batch, int64_t slot, const md_error *error) {
    pthread_mutex_lock(&batch->mutex);
    if (slot < batch->failed_slot) {
        batch->failed_slot = slot;
        batch->error = *error;
    }
    pthread_mutex_unlock(&batch->mutex);
}

void md_batch_add_bad(md_batch *batch, int64_t slot, md_dataset *dataset, int64_t index,
                      const char *cause, bool is_replaced) {
    md_error error;
    bad_slot bad = {.slot = slot};
    md_status status = md_dataset_name_sample(dataset, index, &bad.arena, &bad.sample, &error);
    bad.sample.cause = md_arena_text(&bad.arena, cause, strlen(cause));
    if (status == MD_OK && !bad.sample.cause)
        status = md_fail_memory(&error);
    if (status == MD_OK) {
        pthread_mutex_lock(&batch->mutex);
        status = md_vector_push(&batch->bad, bad, &error);
        pthread_mutex_unlock(&batch->mutex);
    }
    if (status == MD_OK)
        md_error_set(&error, MD_ERROR_SAMPLE, "%s: sample %" PRId64 " (%s): %s", bad.sample.file,
                     index, bad.sample.key, cause);
    else
        md_arena_free(&bad.arena);
    if (status != MD_OK || !is_replaced)
        md_batch_fail(batch, slot, &error);
}

static void finish_column(md_batch *batch, md_column *column) {
    const md_decoder *decoder = &batch->dataset->outputs[column->info.output].decoder;
    const char *advice = decoder->kind->shape_advice;
    md_error error;
    md_status status = md_column_finish(column, &error);
    if (status == MD_ERROR_SHAPE)
        md_error_set(&batch->error, status,
                     "%s of different sizes cannot share a batch: \"%s\" is %s; %s",
                     decoder->kind->plural, decoder->field->name, error.message,
                     advice ? advice
                            : "pass a collate_fn that pads them or, if they are annotations, name "
                              "them with md.Boxes, md.Keypoints or md.Mask in fields=");
    else if (status != MD_OK)
        batch->error = error;
}

static int compare_slots(const void *left, const void *right) {
    const bad_slot *a = left, *b = right;
    return (a->slot > b->slot) - (a->slot < b->slot);
}

void md_batch_seal(md_batch *batch) {
    if (batch->bad.count > 1)
        qsort(batch->bad.items, batch->bad.count, sizeof *batch->bad.items, compare_slots);
    while (batch->bad.count && batch->bad.items[batch->bad.count - 1].slot > batch->failed_slot)
        md_arena_free(&batch->bad.items[--batch->bad.count].arena);
    for (size_t i = 0; i < batch->width && batch->error.status == MD_OK; i++)
        finish_column(batch, &batch->columns[i]);
    batch->dataset = NULL;
}

uint64_t md_batch_bytes(const md_batch *batch) {
    uint64_t bytes = 0;
    for (const md_column *column = batch->columns; column < batch->columns + batch->width;
         column++) {
        bytes += column->has_stack ? column->stack.size : 0;
        for (int64_t slot = 0; !column->has_stack && slot < batch->length; slot++)
            bytes += column->items[slot].size;
    }
    return bytes;
}

int64_t md_batch_length(const md_batch *batch) {
    return batch->length;
}

size_t md_batch_width(const md_batch *batch) {
    return batch->width;
}

const md_column_info *md_batch_describe(const md_batch *batch, size_t column) {
    return &batch->columns[column].info;
}

const md_array *md_batch_column(const md_batch *batch, size_t column) {
    return batch->columns[column].has_stack ? &batch->columns[column].stack : NULL;
}

const md_array *md_batch_item(const md_batch *batch, size_t column, int64_t slot) {
    const md_array *item = &batch->columns[column].items[slot];
    return item->owner ? item : NULL;
}

const int64_t *md_batch_indices(const md_batch *batch) {
    return batch->indices;
}

const uint64_t *md_batch_keys(const md_batch *batch) {
    return (const uint64_t *)batch->indices + batch->length;
}

const md_bad_sample *md_batch_bad_sample(const md_batch *batch, size_t index) {
    return index < batch->bad.count ? &batch->bad.items[index].sample : NULL;
}

md_status md_batch_check(const md_batch *batch, md_error *error) {
    if (batch->error.status != MD_OK)
        *error = batch->error;
    return batch->error.status;
}
