#include "loader/sample.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/type.h"
#include "format/npy.h"
#include "image/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    CHUNK_BYTES = 60 << 10,
    LONGEST_QUOTE = 200
};

typedef struct place {
    md_batch *batch;
    size_t column;
    int64_t slot;
} place;

static md_status put_array(place at, const md_array *form, const void *data, size_t size,
                           md_error *error) {
    void *destination;
    MD_TRY(md_batch_claim(at.batch, at.column, at.slot, form, &destination, error));
    if (size)
        memcpy(destination, data, size);
    return MD_OK;
}

static md_status put_scalar(place at, md_type type, const void *value, md_error *error) {
    return put_array(at, &(md_array){.type = type}, value, md_type_size(type), error);
}

static md_status put_vector(place at, md_type type, const void *data, size_t size,
                            md_error *error) {
    size_t count = size / md_type_size(type);
    md_array form = {.type = type, .dims = 1, .shape = {(int64_t)count}};
    return put_array(at, &form, data, count * md_type_size(type), error);
}

static md_status put_bytes(md_filler *filler, place at, md_type type, const md_value *value,
                           md_error *error) {
    size_t size = value->size;
    if (size == 0 || size > CHUNK_BYTES / 8)
        return put_vector(at, type, value->data, size, error);
    if (!filler->chunk || size > CHUNK_BYTES - filler->chunk_used) {
        md_buffer_release(filler->chunk);
        filler->chunk = md_buffer_new(CHUNK_BYTES);
        filler->chunk_used = 0;
        if (!filler->chunk)
            return md_fail_memory(error);
    }
    void *copy = memcpy(filler->chunk->data + filler->chunk_used, value->data, size);
    filler->chunk_used += size;
    md_batch_put(at.batch, at.column, at.slot,
                 &(md_array){type, 1, {(int64_t)size}, copy, size, filler->chunk});
    return MD_OK;
}

static md_status put_number(place at, md_type type, const md_value *value, md_error *error) {
    switch (type) {
    case MD_TYPE_BOOL:
        return put_scalar(at, type, &(bool){value->integer != 0}, error);
    case MD_TYPE_FLOAT16:
    case MD_TYPE_BFLOAT16:
        return put_scalar(at, type, &(uint16_t){md_value_bits((float)value->real, type)}, error);
    case MD_TYPE_FLOAT32:
        return put_scalar(at, type, &(float){(float)value->real}, error);
    case MD_TYPE_FLOAT64:
        return put_scalar(at, type, &value->real, error);
    default:
        return put_scalar(at, type, &value->integer, error);
    }
}

static md_status put_npy(place at, const md_value *value, md_error *error) {
    md_arena arena = {0};
    md_array array;
    md_status status = md_npy_parse(value->data, value->size, &array, &arena, error);
    if (status == MD_OK)
        status = put_array(at, &array, array.data, array.size, error);
    md_arena_free(&arena);
    return status;
}

static md_status put_class(place at, const md_dataset_output *output, const md_value *value,
                           md_error *error) {
    const md_field *field = output->field;
    const char *name = (const char *)value->data;
    size_t size = value->size;
    if (md_type_is_integer(field->type)) {
        if (value->integer < 0)
            return put_scalar(at, MD_TYPE_INT64, &value->integer, error);
        if ((uint64_t)value->integer >= field->class_count)
            return md_fail(error, MD_ERROR_SAMPLE, "its label %" PRId64 " has no class name",
                           value->integer);
        name = field->classes[value->integer];
        size = strlen(name);
    }
    int64_t number = md_names_find(&output->classes, name, size);
    if (number < 0)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its class \"%.*s\" is not among classes=", (int)MD_MIN(size, LONGEST_QUOTE),
                       size ? name : "");
    return put_scalar(at, MD_TYPE_INT64, &number, error);
}

static md_status put_variant(md_image_worker *images, size_t variant, place at, md_error *error) {
    size_t column = at.column + variant * md_batch_width(at.batch);
    bool channels_last = md_batch_is_channels_last(at.batch, column);
    md_image_shape shape = md_image_shape_of(images, variant);
    md_array form = {.type = shape.type, .dims = 3};
    form.shape[channels_last ? 2 : 0] = shape.channels;
    form.shape[channels_last ? 0 : 1] = shape.height;
    form.shape[channels_last ? 1 : 2] = shape.width;
    void *destination;
    MD_TRY(md_batch_claim(at.batch, column, at.slot, &form, &destination, error));
    return md_image_render(images, variant, destination, channels_last, error);
}

static md_status put_image(md_filler *filler, place at, const md_sample *sample,
                           const md_value *value, md_error *error) {
    if (!filler->images)
        filler->images = md_image_worker_new();
    if (!filler->images)
        return md_fail_memory(error);
    int64_t start = md_clock_now();
    md_image_worker_clip(filler->images, sample->dataset->outputs[at.column].clips_16_bits);
    MD_TRY(md_image_plan(filler->images, sample->transform, value->data, value->size, sample->key,
                         error));
    MD_TRY(md_image_decode(filler->images, error));
    int64_t decoded = md_clock_now();
    size_t variants = md_transform_variants(sample->transform);
    for (size_t i = 0; i < MD_MAX(variants, 1); i++)
        MD_TRY(put_variant(filler->images, i, at, error));
    filler->decode_time += decoded - start;
    filler->transform_time += md_clock_now() - decoded;
    return MD_OK;
}

static md_status put_field(md_filler *filler, place at, const md_sample *sample,
                           const md_dataset_output *output, md_error *error) {
    const md_value *value = md_rows_at(sample->values.rows, sample->values.row, output->column);
    if (value->state == MD_VALUE_BAD)
        return md_fail(error, MD_ERROR_SAMPLE, "\"%s\": %s", output->name, value->reason);
    if (value->state == MD_VALUE_NULL) {
        if (output->kind != MD_OUTPUT_VALUE || md_batch_stacks(at.batch, at.column))
            return md_fail(error, MD_ERROR_SAMPLE, "its \"%s\" is null or missing", output->name);
        md_batch_clear(at.batch, at.column, at.slot);
        return MD_OK;
    }
    if (output->kind == MD_OUTPUT_IMAGE)
        return put_image(filler, at, sample, value, error);
    if (output->has_classes)
        return put_class(at, output, value, error);
    if (output->is_scalar)
        return put_number(at, output->type, value, error);
    if (output->type == MD_TYPE_NPY)
        return put_npy(at, value, error);
    if (!md_type_is_number(output->type))
        return put_bytes(filler, at, output->type, value, error);
    return put_vector(at, output->type, value->data, value->size, error);
}

static md_status put_key(place at, const md_sample *sample, const md_dataset_output *output,
                         md_error *error) {
    const md_value *value = md_rows_at(sample->values.rows, sample->values.row, output->column);
    if (value->state == MD_VALUE_PRESENT)
        return put_vector(at, MD_TYPE_TEXT, value->data, value->size, error);
    char number[24];
    int size = snprintf(number, sizeof number, "%" PRId64, sample->index);
    return put_vector(at, MD_TYPE_TEXT, number, (size_t)size, error);
}

static md_status put_output(md_filler *filler, place at, const md_sample *sample, md_error *error) {
    const md_dataset_output *output = &sample->dataset->outputs[at.column];
    switch (output->kind) {
    case MD_OUTPUT_GIVEN:
        if (!output->is_given[sample->index])
            return md_fail(error, MD_ERROR_SAMPLE,
                           "labels= has no label for it, or one that is not among classes=");
        return put_scalar(at, output->type,
                          output->given + (size_t)sample->index * md_type_size(output->type),
                          error);
    case MD_OUTPUT_INDEX:
        return put_scalar(at, output->type, &sample->index, error);
    case MD_OUTPUT_KEY:
        return put_key(at, sample, output, error);
    case MD_OUTPUT_VALID:
        return put_scalar(at, output->type, &sample->is_valid, error);
    default:
        return put_field(filler, at, sample, output, error);
    }
}

md_status md_filler_fill(md_filler *filler, const md_sample *sample, md_batch *batch, int64_t slot,
                         md_error *error) {
    filler->decode_time = filler->transform_time = 0;
    for (size_t column = 0; column < sample->dataset->output_count; column++)
        MD_TRY(put_output(filler, (place){batch, column, slot}, sample, error));
    return MD_OK;
}

void md_filler_free(md_filler *filler) {
    md_image_worker_free(filler->images);
    md_buffer_release(filler->chunk);
    *filler = (md_filler){0};
}
