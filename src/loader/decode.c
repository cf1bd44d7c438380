#include "loader/decode.h"

#include "field/annotations.h"
#include "field/files.h"
#include "loader/links.h"
#include "loader/read.h"

#include <inttypes.h>
#include <stdio.h>

/* For a value that is null or bad. */
static md_status fail_value(const md_dataset_output *output, md_value value, md_error *error) {
    const md_field *field = output->decoder.field;
    if (value.state == MD_VALUE_BAD)
        return md_fail(error, MD_ERROR_SAMPLE, "\"%s\": %s", field->name, value.reason);
    return field->reason
               ? md_fail(error, MD_ERROR_SAMPLE, "%s", field->reason)
               : md_fail(error, MD_ERROR_SAMPLE, "its \"%s\" is null or missing", field->name);
}

static md_status fill_stacked(const md_dataset_output *output, const md_sample *sample,
                              md_slot slot, md_error *error) {
    md_array form = {output->decoder.type, 1, .shape = {(int64_t)output->stacked_count}};
    void *items;
    MD_TRY(md_slot_claim(slot, &form, &items, error));
    for (size_t i = 0; i < output->stacked_count; i++) {
        const md_dataset_output *member = &output->stacked[i];
        md_value value = md_sample_value(sample, member);
        if (value.state != MD_VALUE_PRESENT)
            return fail_value(member, value, error);
        if (md_type_is_float(form.type) && !md_type_is_float(member->decoder.type))
            value.real = (double)value.integer;
        md_value_to_element(value, form.type, (uint8_t *)items + i * md_type_size(form.type));
    }
    return MD_OK;
}

static md_status fill_files(const md_dataset_output *output, const md_sample *sample,
                            md_sample_context *context, md_type type, md_value value, md_slot slot,
                            md_error *error) {
    md_link_source source = {sample, output};
    context->read_file = md_link_read;
    context->files = &source;
    md_status status = md_files_decode(&output->decoder, context, type, &value, slot, error);
    context->files = NULL;
    return status;
}

static md_status fill_from_fallback(const md_dataset_output *output, const md_sample *sample,
                                    md_sample_context *context, md_slot slot, md_error *error) {
    const md_dataset_output *other = output->fallback->outputs;
    md_sample twin = {output->fallback, .index = sample->index};
    MD_TRY(md_dataset_find(twin.dataset, twin.index, &twin.stored, error));
    md_value value = md_sample_value(&twin, other);
    md_status status =
        value.state == MD_VALUE_PRESENT
            ? fill_files(output, sample, context, other->decoder.type, value, slot, error)
            : fail_value(output, value, error);
    md_rows_release(twin.stored.rows);
    return status;
}

static md_status fill_output(const md_dataset_output *output, const md_sample *sample,
                             md_sample_context *context, md_slot slot, md_error *error) {
    const md_decoder *decoder = &output->decoder;
    if (output->origin == MD_ORIGIN_STACKED)
        return fill_stacked(output, sample, slot, error);
    md_value value = md_sample_value(sample, output);
    char number[24];
    if (output->origin == MD_ORIGIN_KEY && value.state != MD_VALUE_PRESENT)
        value = md_value_bytes(number,
                               (size_t)snprintf(number, sizeof number, "%" PRId64, sample->index));
    if (value.state == MD_VALUE_PRESENT && decoder->kind->takes_files)
        return fill_files(output, sample, context, decoder->field->type, value, slot, error);
    if (value.state == MD_VALUE_PRESENT || value.state == MD_VALUE_NESTED)
        return decoder->kind->decode(decoder, context, &value, slot, error);
    if (value.state == MD_VALUE_NULL && output->fallback)
        return fill_from_fallback(output, sample, context, slot, error);
    if (value.state == MD_VALUE_BAD || !output->allows_null ||
        slot.column->info.collation != MD_COLLATE_LIST)
        return fail_value(output, value, error);
    md_slot_clear(slot);
    return MD_OK;
}

static md_status find_annotation(const md_dataset_output *output, const md_sample *sample,
                                 md_value *value, md_error *error) {
    *value = md_sample_value(sample, output);
    bool is_missing = value->state == MD_VALUE_NULL && !output->fallback;
    return is_missing || value->state == MD_VALUE_BAD ? fail_value(output, *value, error) : MD_OK;
}

static md_status titled(const md_dataset_output *output, md_status status, md_error *error) {
    if (status == MD_ERROR_SAMPLE)
        md_error_locate(error, "%s", output->title);
    return status;
}

static md_status fill_annotation(const md_dataset_output *output, const md_sample *sample,
                                 md_sample_context *context, md_slot slot, md_error *error) {
    const md_decoder *decoder = &output->decoder;
    MD_TRY(find_annotation(output, sample, &(md_value){0}, error));
    md_status status = fill_output(output, sample, context, slot, error);
    if (status == MD_OK && decoder->per_object && !decoder->kind->drops_objects)
        status = md_annotation_drop(decoder, context->scene, slot, error);
    return titled(output, status, error);
}

static md_status fill_each(const md_sample *sample, md_sample_context *context, md_slot slot,
                           size_t width, bool annotations, md_error *error) {
    for (size_t number = 0; width > 0; width--, slot.column++) {
        if (slot.column->info.output != number) /* it is not an output's first */
            continue;
        const md_dataset_output *output = &sample->dataset->outputs[number++];
        if (md_decoder_is_annotation(&output->decoder) == annotations)
            MD_TRY(annotations ? fill_annotation(output, sample, context, slot, error)
                               : fill_output(output, sample, context, slot, error));
    }
    return MD_OK;
}

/* Some files give 0 for a size that they do not know. */
static md_status check_size(const md_dataset_output *leading, const md_sample *sample,
                            md_scene *scene, md_error *error) {
    double sides[MD_AXES] = {0};
    for (size_t i = 0; i < leading->stacked_count; i++) {
        md_value value = md_sample_value(sample, &leading->stacked[i]);
        if (value.state == MD_VALUE_PRESENT)
            sides[i] = md_type_is_float(leading->stacked[i].decoder.type) ? value.real
                                                                          : (double)value.integer;
    }
    if (!(sides[0] > 0 && sides[1] > 0))
        return MD_OK;
    const char *what = "its annotations are for";
    return titled(
        leading, md_scene_check_size(scene, &scene->route, what, sides[1], sides[0], error), error);
}

/* The first boxes come before the images, whose crops may depend on them, and all annotations
 * after those. */
static md_status fill_annotated(const md_sample *sample, md_sample_context *context, md_slot first,
                                size_t width, md_error *error) {
    const md_dataset *dataset = sample->dataset;
    context->prepared = NULL;
    for (size_t i = 0; i < dataset->output_count && !context->prepared; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        const md_decoder *decoder = &output->decoder;
        if (!decoder->kind->prepare)
            continue;
        md_value value;
        context->prepared = decoder;
        MD_TRY(find_annotation(output, sample, &value, error));
        MD_TRY(titled(output, decoder->kind->prepare(decoder, context, &value, error), error));
    }
    MD_TRY(fill_each(sample, context, first, width, false, error));
    MD_TRY(check_size(dataset->leading, sample, context->scene, error));
    md_scene_move_boxes(context->scene);
    MD_TRY(fill_each(sample, context, first, width, true, error));
    return md_scene_check_place(context->scene, error);
}

md_status md_sample_decode(const md_sample *sample, md_sample_context *context, md_slot first,
                           size_t width, md_error *error) {
    if (!sample->dataset->leading)
        return fill_each(sample, context, first, width, false, error);
    MD_SCOPED_BY(md_scene_free) md_scene scene = {.annotated = sample->dataset->annotated};
    context->scene = &scene;
    md_status status = fill_annotated(sample, context, first, width, error);
    context->scene = NULL;
    return status;
}
