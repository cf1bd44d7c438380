#include "loader/batch.h"

#include "base/numbers.h"
#include "base/type.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct batch_column {
    size_t variants;
    bool stacks;
    md_array stack;        /* its first value sets the shape; `owner` is NULL until then */
    atomic_bool has_stack; /* set once `stack` may be read without the mutex */
    md_array *items;       /* those outside the stack hold their own buffers; NULL if unused */
} batch_column;

typedef struct bad_slot {
    int64_t slot;
    md_bad_sample sample;
    md_arena arena;
} bad_slot;

struct md_batch {
    const md_batch_style *style;
    int64_t length;
    size_t width;
    size_t column_count; /* a row of `width` for each variant; images alone use the later rows */
    int64_t *indices;    /* and after them, the keys */
    pthread_mutex_t mutex;
    MD_VECTOR(bad_slot) bad;
    int64_t failed_slot;
    md_error error;
    batch_column columns[];
};

static bool add_column(md_batch *batch) {
    const md_batch_style *style = batch->style;
    size_t index = batch->column_count++, number = index % batch->width;
    const md_dataset_output *output = &style->dataset->outputs[number];
    batch_column *column = &batch->columns[index];
    column->variants = output->kind == MD_OUTPUT_IMAGE ? style->variants : 0;
    if (index >= batch->width && !column->variants)
        return true;
    column->stacks = style->stacks && style->stacks[number] && output->type != MD_TYPE_TEXT &&
                     output->type != MD_TYPE_BYTES;
    column->items = calloc((size_t)batch->length + 1, sizeof *column->items);
    return column->items;
}

md_batch *md_batch_new(const md_batch_style *style, int64_t length) {
    size_t width = style->dataset->output_count, column_count = width * MD_MAX(style->variants, 1);
    md_batch *batch = calloc(1, sizeof *batch + column_count * sizeof *batch->columns);
    if (!batch)
        return NULL;
    pthread_mutex_init(&batch->mutex, NULL);
    batch->style = style;
    batch->length = length;
    batch->width = width;
    batch->failed_slot = INT64_MAX;
    batch->indices = calloc(2 * (size_t)length + 1, sizeof *batch->indices);
    while (batch->column_count < column_count) {
        if (!batch->indices || !add_column(batch)) {
            md_batch_free(batch);
            return NULL;
        }
    }
    return batch;
}

void md_batch_set_draw(md_batch *batch, int64_t slot, md_draw draw) {
    batch->indices[slot] = draw.index;
    batch->indices[batch->length + slot] = (int64_t)draw.key;
}

void md_batch_clear(md_batch *batch, size_t column, int64_t slot) {
    batch_column *values = &batch->columns[column];
    md_array *item = &values->items[slot];
    if (!values->has_stack || item->owner != values->stack.owner)
        md_buffer_release(item->owner);
    item->owner = NULL;
}

void md_batch_free(md_batch *batch) {
    if (!batch)
        return;
    for (size_t i = 0; i < batch->column_count; i++) {
        for (int64_t slot = 0; batch->columns[i].items && slot < batch->length; slot++)
            md_batch_clear(batch, i, slot);
        md_buffer_release(batch->columns[i].stack.owner);
        free(batch->columns[i].items);
    }
    for (size_t i = 0; i < batch->bad.count; i++)
        md_arena_free(&batch->bad.items[i].arena);
    free(batch->bad.items);
    free(batch->indices);
    pthread_mutex_destroy(&batch->mutex);
    free(batch);
}

bool md_batch_stacks(const md_batch *batch, size_t column) {
    return batch->columns[column].stacks;
}

bool md_batch_is_channels_last(const md_batch *batch, size_t column) {
    return batch->style->channels_last && batch->columns[column].stacks;
}

static bool has_form(const md_array *form, md_type type, int dims, const int64_t *shape) {
    return form->type == type && form->dims == dims &&
           memcmp(form->shape, shape, (size_t)dims * sizeof *shape) == 0;
}

static md_status new_stack(const md_batch *batch, const md_array *form, md_array *stack,
                           md_error *error) {
    const md_batch_style *style = batch->style;
    size_t size;
    if (__builtin_mul_overflow(form->size, (size_t)batch->length, &size))
        return md_fail_memory(error);
    md_buffer *buffer = style->lent ? md_pool_take_lent(style->lent, size) : NULL;
    if (!buffer)
        buffer = style->pool ? md_pool_take(style->pool, size) : md_buffer_new(size);
    if (!buffer)
        return md_fail(error, MD_ERROR_MEMORY,
                       "out of memory for a batch of %zu bytes; use a smaller batch_size", size);
    *stack = (md_array){form->type, form->dims + 1, {batch->length}, buffer->data, size, buffer};
    memcpy(stack->shape + 1, form->shape, (size_t)form->dims * sizeof *form->shape);
    return MD_OK;
}

static md_status ensure_stack(md_batch *batch, batch_column *column, const md_array *form,
                              md_error *error) {
    if (column->has_stack)
        return MD_OK;
    pthread_mutex_lock(&batch->mutex);
    md_status status = column->has_stack ? MD_OK : new_stack(batch, form, &column->stack, error);
    column->has_stack = status == MD_OK;
    pthread_mutex_unlock(&batch->mutex);
    return status;
}

md_status md_batch_claim(md_batch *batch, size_t column, int64_t slot, const md_array *form,
                         void **destination, md_error *error) {
    batch_column *values = &batch->columns[column];
    md_array item = *form;
    item.size = md_type_size(form->type);
    for (int i = 0; i < form->dims; i++)
        item.size *= (size_t)form->shape[i];
    md_batch_clear(batch, column, slot);

    const md_array *stack = &values->stack;
    if (values->stacks) {
        if (form->dims == MD_MAX_DIMS)
            return md_fail(error, MD_ERROR_SAMPLE, "it has too many dimensions to be stacked");
        MD_TRY(ensure_stack(batch, values, &item, error));
    }
    if (values->stacks && has_form(form, stack->type, stack->dims - 1, stack->shape + 1)) {
        item.owner = stack->owner;
        item.data = (uint8_t *)stack->data + (size_t)slot * item.size;
    } else {
        item.owner = md_buffer_new(item.size);
        if (!item.owner)
            return md_fail_memory(error);
        item.data = item.owner->data;
    }
    values->items[slot] = item;
    *destination = item.data;
    return MD_OK;
}

void md_batch_put(md_batch *batch, size_t column, int64_t slot, const md_array *item) {
    md_batch_clear(batch, column, slot);
    batch->columns[column].items[slot] = *item;
    md_buffer_retain(item->owner);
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

static void describe_form(const md_array *form, char *text, size_t size) {
    size_t used = (size_t)snprintf(text, size, "%s [", md_type_name(form->type));
    for (int i = 0; i < form->dims; i++)
        used +=
            (size_t)snprintf(text + used, size - used, "%s%" PRId64, i ? ", " : "", form->shape[i]);
    snprintf(text + used, size - used, "]");
}

static md_status fail_shapes(const md_batch *batch, size_t column, int64_t slot, md_error *error) {
    const md_dataset_output *output = &batch->style->dataset->outputs[column % batch->width];
    char first[256], other[256];
    describe_form(&batch->columns[column].items[0], first, sizeof first);
    describe_form(&batch->columns[column].items[slot], other, sizeof other);
    bool is_image = output->kind == MD_OUTPUT_IMAGE;
    return md_fail(error, MD_ERROR_SHAPE,
                   "%s of different sizes cannot share a batch: \"%s\" is %s in its first sample "
                   "and %s in sample %" PRId64 "; %s",
                   is_image ? "images" : "arrays", output->name, first, other, slot,
                   is_image ? "pass image_size=(height, width), or a transform that ends in one "
                              "size, such as Resize with CenterCrop, or RandomResizedCrop"
                            : "pass a collate_fn that pads them");
}

/* Usually every item is in the stack already. It is not so where the first to come had another
 * shape, but belonged to a sample that then proved bad and was replaced. */
static md_status finish_stack(md_batch *batch, size_t index, md_error *error) {
    batch_column *column = &batch->columns[index];
    const md_array *first = &column->items[0];
    for (int64_t slot = 1; slot < batch->length; slot++)
        if (!has_form(&column->items[slot], first->type, first->dims, first->shape))
            return fail_shapes(batch, index, slot, error);
    if (first->owner == column->stack.owner)
        return MD_OK;

    md_array stack;
    MD_TRY(new_stack(batch, first, &stack, error));
    md_buffer_release(column->stack.owner);
    column->stack = stack;
    for (int64_t slot = 0; slot < batch->length; slot++) {
        md_array *item = &column->items[slot];
        item->data =
            memcpy((uint8_t *)stack.data + (size_t)slot * item->size, item->data, item->size);
        md_buffer_release(item->owner);
        item->owner = stack.owner;
    }
    return MD_OK;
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
    for (size_t i = 0; i < batch->column_count && batch->error.status == MD_OK; i++)
        if (batch->columns[i].stacks)
            finish_stack(batch, i, &batch->error);
    batch->style = NULL;
}

int64_t md_batch_length(const md_batch *batch) {
    return batch->length;
}

size_t md_batch_width(const md_batch *batch) {
    return batch->width;
}

size_t md_batch_variants(const md_batch *batch, size_t column) {
    return batch->columns[column].variants;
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
