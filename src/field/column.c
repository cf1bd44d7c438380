#include "field/column.h"

#include "base/type.h"
#include "field/padding.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_POOLED_ITEM = 1 << 20 /* malloc uses smaller ones again by itself */
};

bool md_column_init(md_column *column) {
    pthread_mutex_init(&column->mutex, NULL);
    column->items = calloc((size_t)column->length + 1, sizeof *column->items);
    return column->items;
}

void md_column_free(md_column *column) {
    for (int64_t i = 0; column->items && i < column->length; i++)
        md_slot_clear((md_slot){column, i});
    md_buffer_release(column->stack.owner);
    free(column->items);
    pthread_mutex_destroy(&column->mutex);
}

void md_slot_clear(md_slot slot) {
    md_array *item = &slot.column->items[slot.index];
    if (!slot.column->has_stack || item->owner != slot.column->stack.owner)
        md_buffer_release(item->owner);
    item->owner = NULL;
}

static bool has_form(const md_array *form, md_type type, int dims, const int64_t *shape) {
    return form->type == type && form->dims == dims &&
           memcmp(form->shape, shape, (size_t)dims * sizeof *shape) == 0;
}

static md_status new_stack(const md_column *column, const md_array *form, md_array *stack,
                           md_error *error) {
    size_t size;
    if (__builtin_mul_overflow(form->size, (size_t)column->length, &size))
        return md_fail_memory(error);
    md_buffer *buffer = column->lent ? md_pool_take_lent(column->lent, size) : NULL;
    if (!buffer)
        buffer = column->pool ? md_pool_take(column->pool, size) : md_buffer_new(size);
    if (!buffer)
        return md_fail(error, MD_ERROR_MEMORY,
                       "out of memory for a batch of %zu bytes; use a smaller batch_size", size);
    *stack = (md_array){form->type, form->dims + 1, {column->length}, buffer->data, size, buffer};
    memcpy(stack->shape + 1, form->shape, (size_t)form->dims * sizeof *form->shape);
    return MD_OK;
}

static md_status ensure_stack(md_column *column, const md_array *form, md_error *error) {
    if (form->dims == MD_MAX_DIMS)
        return md_fail(error, MD_ERROR_SAMPLE, "it has too many dimensions to be stacked");
    if (column->has_stack)
        return MD_OK;
    pthread_mutex_lock(&column->mutex);
    md_status status = column->has_stack ? MD_OK : new_stack(column, form, &column->stack, error);
    column->has_stack = status == MD_OK;
    pthread_mutex_unlock(&column->mutex);
    return status;
}

static md_array with_size(md_array form) {
    form.size = md_type_size(form.type);
    for (int i = 0; i < form.dims; i++)
        form.size *= (size_t)form.shape[i];
    return form;
}

static md_status allocate(const md_column *column, md_array *item, md_error *error) {
    item->owner = column->pool && item->size >= SMALLEST_POOLED_ITEM
                      ? md_pool_take(column->pool, item->size)
                      : md_buffer_new(item->size);
    if (!item->owner)
        return md_fail_memory(error);
    item->data = item->owner->data;
    return MD_OK;
}

md_status md_slot_claim(md_slot slot, const md_array *form, void **destination, md_error *error) {
    md_array item = with_size(*form);
    md_slot_clear(slot);

    const md_array *stack = &slot.column->stack;
    bool stacks = md_column_stacks_at_once(slot.column);
    if (stacks)
        MD_TRY(ensure_stack(slot.column, &item, error));
    if (stacks && has_form(form, stack->type, stack->dims - 1, stack->shape + 1)) {
        item.owner = stack->owner;
        item.data = (uint8_t *)stack->data + (size_t)slot.index * item.size;
    } else {
        MD_TRY(allocate(slot.column, &item, error));
    }
    slot.column->items[slot.index] = item;
    *destination = item.data;
    return MD_OK;
}

md_status md_slot_copy(md_slot slot, const md_array *form, const void *elements, md_error *error) {
    void *destination;
    MD_TRY(md_slot_claim(slot, form, &destination, error));
    size_t size = slot.column->items[slot.index].size;
    if (size)
        memcpy(destination, elements, size);
    return MD_OK;
}

void md_slot_share(md_slot slot, const md_array *item) {
    md_slot_clear(slot);
    slot.column->items[slot.index] = *item;
    md_buffer_retain(item->owner);
}

static void describe_form(const md_array *form, char *text, size_t size) {
    size_t used = (size_t)snprintf(text, size, "%s [", md_type_name(form->type));
    for (int i = 0; i < form->dims; i++)
        used +=
            (size_t)snprintf(text + used, size - used, "%s%" PRId64, i ? ", " : "", form->shape[i]);
    snprintf(text + used, size - used, "]");
}

static md_status fail_shapes(const md_column *column, int64_t slot, md_error *error) {
    char first[256], other[256];
    describe_form(&column->items[0], first, sizeof first);
    describe_form(&column->items[slot], other, sizeof other);
    return md_fail(error, MD_ERROR_SHAPE, "%s in its first sample and %s in sample %" PRId64, first,
                   other, slot);
}

/* Into the stack, or in a list into memory of its own. */
static md_status pad_item(md_column *column, int64_t slot, int rows, const md_array *largest,
                          md_error *error) {
    md_array *item = &column->items[slot], padded = *item;
    md_padding_widen(&column->padding, rows, largest, &padded);
    padded = with_size(padded);
    if (column->info.collation == MD_COLLATE_LIST) {
        MD_TRY(allocate(column, &padded, error));
    } else if (has_form(&padded, largest->type, largest->dims, largest->shape)) {
        MD_TRY(ensure_stack(column, &padded, error));
        padded.owner = column->stack.owner;
        padded.data = (uint8_t *)column->stack.data + (size_t)slot * padded.size;
    } else {
        return fail_shapes(column, slot, error);
    }
    md_status status = md_padding_copy(&column->padding, rows, item, &padded, error);
    md_buffer_release(item->owner);
    *item = padded;
    return status;
}

static md_status pad(md_column *column, md_error *error) {
    md_array largest = column->items[0];
    int rows = largest.dims - 2 - (column->info.collation == MD_COLLATE_CHANNELS_LAST);
    for (int64_t slot = 0; slot < column->length; slot++) {
        const md_array *item = &column->items[slot];
        if (rows < 0 || !item->owner || item->dims != largest.dims)
            return md_fail(error, MD_ERROR_ARGUMENT, "only images and masks can be padded");
        md_padding_widen(&column->padding, rows, item, &largest);
    }
    for (int64_t slot = 0; slot < column->length; slot++)
        MD_TRY(pad_item(column, slot, rows, &largest, error));
    return MD_OK;
}

/* Usually every item is in the stack already. It is not so where the first to come had another
 * shape, but belonged to a sample that then proved bad and was replaced. */
md_status md_column_finish(md_column *column, md_error *error) {
    if (!md_column_stacks_at_once(column))
        return column->padding.multiple ? pad(column, error) : MD_OK;
    const md_array *first = &column->items[0];
    for (int64_t slot = 1; slot < column->length; slot++)
        if (!has_form(&column->items[slot], first->type, first->dims, first->shape))
            return fail_shapes(column, slot, error);
    if (first->owner == column->stack.owner)
        return MD_OK;

    md_array stack;
    MD_TRY(new_stack(column, first, &stack, error));
    md_buffer_release(column->stack.owner);
    column->stack = stack;
    for (int64_t slot = 0; slot < column->length; slot++) {
        md_array *item = &column->items[slot];
        item->data =
            memcpy((uint8_t *)stack.data + (size_t)slot * item->size, item->data, item->size);
        md_buffer_release(item->owner);
        item->owner = stack.owner;
    }
    return MD_OK;
}
