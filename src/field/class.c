/* Class names, or numbers that the container names, as indices into md_output.classes. */
#include "base/names.h"
#include "base/numbers.h"
#include "base/type.h"
#include "field/decoder.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_QUOTE = 200
};

static bool suits(const md_field *field, const md_output *output) {
    bool is_named = field->type == MD_TYPE_TEXT || field->type == MD_TYPE_BYTES ||
                    (md_type_is_integer(field->type) && field->class_count > 0);
    return output->classes && is_named && !field->is_list;
}

static md_status take_classes(md_decoder *decoder, const md_output *output, md_arena *arena,
                              md_error *error) {
    decoder->type = MD_TYPE_INT64;
    decoder->state = md_arena_zeroed(arena, 1, sizeof(md_names));
    if (!decoder->state)
        return md_fail_memory(error);
    for (size_t i = 0; i < output->class_count; i++) {
        int64_t number;
        const char *name = output->classes[i];
        MD_TRY(md_names_add(decoder->state, name, strlen(name), &number, error));
        if ((size_t)number != i)
            return md_fail(error, MD_ERROR_ARGUMENT, "classes has \"%s\" twice", name);
    }
    return MD_OK;
}

static void free_classes(md_decoder *decoder) {
    if (decoder->state)
        md_names_free(decoder->state);
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    (void)sample;
    const md_field *field = decoder->field;
    const char *name = (const char *)value->data;
    size_t size = value->size;
    md_array form = {.type = MD_TYPE_INT64};
    if (md_type_is_integer(field->type)) {
        if (value->integer < 0)
            return md_slot_copy(slot, &form, &value->integer, error);
        if ((uint64_t)value->integer >= field->class_count)
            return md_fail(error, MD_ERROR_SAMPLE, "its label %" PRId64 " has no class name",
                           value->integer);
        name = field->classes[value->integer];
        size = strlen(name);
    }
    int64_t number = md_names_find(decoder->state, name, size);
    if (number < 0)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its class \"%.*s\" is not among classes=", (int)MD_MIN(size, LONGEST_QUOTE),
                       size ? name : "");
    return md_slot_copy(slot, &form, &number, error);
}

const md_decoder_kind md_class_field = {
    .name = "class",
    .plural = "class names",
    .suits = suits,
    .decode = decode,
    .open = take_classes,
    .close = free_classes,
    .is_scalar = true,
};
