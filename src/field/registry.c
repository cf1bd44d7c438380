#include "field/registry.h"

#include "base/numbers.h"

#include <string.h>

extern const md_decoder_kind md_class_field, md_number_field, md_array_field, md_npy_field,
    md_nested_field, md_bytes_field, md_image_field, md_pixels_field, md_file_field, md_size_field,
    md_crop_field, md_shape_field, md_mask_field, md_instances_field, md_boxes_field,
    md_keypoints_field;

/* An output that names no kind gets the first that suits it. */
static const md_decoder_kind *const kinds[] = {
    &md_class_field,  &md_number_field,    &md_array_field, &md_npy_field,
    &md_nested_field, &md_bytes_field,     &md_image_field, &md_pixels_field,
    &md_file_field,   &md_size_field,      &md_crop_field,  &md_shape_field,
    &md_mask_field,   &md_instances_field, &md_boxes_field, &md_keypoints_field,
};
_Static_assert(MD_COUNT_OF(kinds) <= MD_MOST_DECODERS, "each needs a place for its scratch");

static md_status open_kind(md_decoder *decoder, const md_output *output, md_arena *arena,
                           md_error *error) {
    const md_field *field = decoder->field;
    decoder->transform = md_transform_retain(output->transform);
    decoder->item_type = field->item_type ? field->item_type : output->item_type;
    if (output->member && !(decoder->member = md_arena_printf(arena, "%s", output->member)))
        return md_fail_memory(error);
    decoder->is_annotated = output->annotated;
    decoder->per_object = output->per_object;
    if (decoder->kind->open)
        MD_TRY(decoder->kind->open(decoder, output, arena, error));
    decoder->type = field->type == MD_TYPE_NESTED ? field->type : decoder->type;
    return MD_OK;
}

md_status md_decoder_open(md_decoder *decoder, const md_field *field, const md_output *output,
                          md_arena *arena, md_error *error) {
    for (size_t i = 0; i < MD_COUNT_OF(kinds); i++) {
        const md_decoder_kind *kind = kinds[i];
        if (output->kind ? strcmp(output->kind, kind->name) != 0 : !kind->suits(field, output))
            continue;
        if (!kind->suits(field, output))
            return md_fail(error, MD_ERROR_ARGUMENT, "the field \"%s\" holds %s, not %s",
                           field->name, md_type_name(field->type), kind->plural);
        *decoder = (md_decoder){kind, i, field, field->type, .salt = output->salt};
        return open_kind(decoder, output, arena, error);
    }
    return md_fail(error, MD_ERROR_ARGUMENT, "the field \"%s\" has no decoder \"%s\"", field->name,
                   output->kind ? output->kind : "");
}

void md_decoder_close(md_decoder *decoder) {
    if (decoder->kind && decoder->kind->close)
        decoder->kind->close(decoder);
    md_transform_release(decoder->transform);
}

void md_worker_context_free(md_worker_context *worker) {
    for (size_t i = 0; i < MD_COUNT_OF(kinds); i++)
        if (worker->scratch[i])
            kinds[i]->free_scratch(worker->scratch[i]);
    *worker = (md_worker_context){0};
}
