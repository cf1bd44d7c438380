/* Arrays: lists of numbers, and the array in a .npy file. */
#include "base/type.h"
#include "field/decoder.h"
#include "format/value/npy.h"

static bool is_list(const md_field *field, const md_output *output) {
    (void)output;
    return md_type_is_number(field->type) && field->is_list;
}

static md_status decode_list(const md_decoder *decoder, md_sample_context *sample,
                             const md_value *value, md_slot slot, md_error *error) {
    (void)sample;
    int64_t length = (int64_t)(value->size / md_type_size(decoder->type));
    return md_slot_copy(slot, &(md_array){decoder->type, 1, .shape = {length}}, value->data, error);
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
