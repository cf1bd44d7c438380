/* Arrays: lists of numbers, and the array in a .npy file. */
#include "field/array.h"

#include "base/type.h"
#include "field/nested.h"
#include "format/value/npy.h"

#include <inttypes.h>

static bool is_list(const md_field *field, const md_output *output) {
    (void)output;
    return md_type_is_number(field->type) && field->is_list;
}

static bool reshape(md_array *list, const md_field *field) {
    int64_t length = list->shape[0], size = 1;
    if (field->dims > MD_MAX_DIMS)
        return false;
    list->dims = (int)field->dims;
    memcpy(list->shape, field->shape, field->dims * sizeof *field->shape);
    for (int axis = list->shape[0] < 0; axis < list->dims; axis++)
        if (list->shape[axis] < 0 || __builtin_mul_overflow(size, list->shape[axis], &size))
            return false;
    if (list->shape[0] >= 0)
        return size == length;
    list->shape[0] = size ? length / size : 0;
    return list->shape[0] * size == length;
}

md_status md_list_form(const md_field *field, const md_value *value, md_array *form,
                       md_error *error) {
    int64_t length = (int64_t)(value->size / md_type_size(field->type));
    *form = (md_array){field->type, 1, .shape = {length}};
    if (field->dims && !reshape(form, field))
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its \"%s\" has %" PRId64 " numbers, which do not fill its shape",
                       field->name, length);
    return MD_OK;
}

static md_status decode_list(const md_decoder *decoder, md_sample_context *sample,
                             const md_value *value, md_slot slot, md_error *error) {
    (void)sample;
    const md_field *field = decoder->field;
    if (value->state == MD_VALUE_NESTED && slot.column->info.collation == MD_COLLATE_LIST)
        return md_nested_decode(decoder, value, NULL, NULL, slot, error);
    if (value->state == MD_VALUE_NESTED)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its \"%s\" has a null in it, which a tensor cannot hold; a collate_fn gets "
                       "such a list as it is",
                       field->name);
    md_array form;
    MD_TRY(md_list_form(field, value, &form, error));
    return md_slot_copy(slot, &form, value->data, error);
}

static bool is_npy(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_NPY;
}

static md_status decode_npy(const md_decoder *decoder, md_sample_context *sample,
                            const md_value *value, md_slot slot, md_error *error) {
    (void)decoder, (void)sample;
    MD_SCOPED_ARENA arena = {0};
    md_array array;
    MD_TRY(md_npy_parse(value->data, value->size, &array, &arena, error));
    return md_slot_copy(slot, &array, array.data, error);
}

const md_decoder_kind md_array_field = {"array", "arrays", is_list, .decode = decode_list};
const md_decoder_kind md_npy_field = {"npy", "arrays", is_npy, .decode = decode_npy};
