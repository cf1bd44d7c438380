/* Single numbers, as stored, but integers as int64 where they are sure to fit. */
#include "base/type.h"
#include "field/decoder.h"
#include "image/values.h"

static bool suits(const md_field *field, const md_output *output) {
    (void)output;
    return md_type_is_number(field->type) && !field->is_list;
}

static md_status widen(md_decoder *decoder, const md_output *output, md_arena *arena,
                       md_error *error) {
    (void)output, (void)arena, (void)error;
    if (md_type_is_integer(decoder->type) && decoder->type != MD_TYPE_UINT64)
        decoder->type = MD_TYPE_INT64;
    return MD_OK;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    (void)sample;
    md_array form = {.type = decoder->type};
    switch (form.type) {
    case MD_TYPE_BOOL:
        return md_slot_copy(slot, &form, &(bool){value->integer != 0}, error);
    case MD_TYPE_FLOAT16:
    case MD_TYPE_BFLOAT16:
        return md_slot_copy(slot, &form,
                            &(uint16_t){md_element_bits((float)value->real, form.type)}, error);
    case MD_TYPE_FLOAT32:
        return md_slot_copy(slot, &form, &(float){(float)value->real}, error);
    case MD_TYPE_FLOAT64:
        return md_slot_copy(slot, &form, &value->real, error);
    default:
        return md_slot_copy(slot, &form, &value->integer, error);
    }
}

const md_decoder_kind md_number_field = {"number", "numbers",     suits,
                                         decode,   .open = widen, .is_scalar = true};
