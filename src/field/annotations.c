#include "field/annotations.h"

#include "field/array.h"
#include "field/nested.h"
#include "format/value/convert.h"
#include "format/value/npy.h"
#include "image/annotations/mask.h"

#include <math.h>

enum {
    FARTHEST_SHARE = 2 /* of a side, at which a normalised point may lie */
};

bool md_annotation_suits(const md_field *field, const md_output *output) {
    (void)output;
    return md_field_has_data(field) && field->type != MD_TYPE_BYTES;
}

md_status md_annotation_open(md_decoder *decoder, const md_output *output, md_arena *arena,
                             md_error *error) {
    if ((unsigned)MD_MAX(output->stored.format, output->given.format) > MD_BOXES_CXCYWH ||
        (output->point_size && output->point_size != 2 && output->point_size != 3) ||
        output->point_count < 0 || (!md_mask_takes_type(output->item_type) && output->item_type))
        return md_fail(error, MD_ERROR_ARGUMENT, "the decoder \"%s\" has a setting out of range",
                       decoder->kind->name);
    md_annotation_settings *settings = decoder->state = md_arena_alloc(arena, sizeof *settings);
    if (!settings)
        return md_fail_memory(error);
    const char *mode = output->mode ? output->mode : "";
    *settings = (md_annotation_settings){output->stored,
                                         output->given,
                                         output->point_size,
                                         output->point_count,
                                         strcmp(mode, "unchecked") == 0,
                                         strcmp(mode, "channel") == 0,
                                         strcmp(mode, "visibility") == 0};
    decoder->item_type = output->item_type;
    decoder->type = decoder->kind->takes_files ? MD_TYPE_UINT8 : MD_TYPE_NESTED;
    return MD_OK;
}

/* From `axis` on, and from the element at `*next`. */
static md_status list_elements(md_record *record, const md_array *array, int axis,
                               const uint8_t **next, md_node *node, md_error *error) {
    if (axis == array->dims) {
        md_value number = md_value_of_element(array->type, *next);
        *node = md_type_is_float(array->type)
                    ? (md_node){.real = number.real, .kind = MD_NODE_FLOAT64}
                    : md_node_integer(number.integer);
        *next += md_type_size(array->type);
        return MD_OK;
    }
    *node = (md_node){.kind = MD_NODE_LIST, .size = (uint32_t)array->shape[axis]};
    MD_TRY(md_record_nodes(record, (uint64_t)array->shape[axis], &node->items, error));
    for (uint32_t i = 0; i < node->size; i++)
        MD_TRY(list_elements(record, array, axis + 1, next, &node->items[i], error));
    return MD_OK;
}

static md_status list_npy(md_record *record, const md_value *file, md_node *node, md_error *error) {
    md_array array;
    if (file->state != MD_VALUE_PRESENT)
        return md_fail(error, MD_ERROR_SAMPLE, "%s", file->reason);
    MD_TRY(md_npy_parse(file->data, file->size, &array, record->arena, error));
    return list_elements(record, &array, 0, &(const uint8_t *){array.data}, node, error);
}

static md_status list_arrays(md_record *record, md_node *node, md_error *error) {
    for (uint32_t i = 0;
         (node->kind == MD_NODE_LIST || node->kind == MD_NODE_MAP) && i < node->size; i++)
        MD_TRY(list_arrays(record, &node->items[i], error));
    if (node->kind != MD_NODE_ARRAY)
        return MD_OK;
    md_value file;
    MD_TRY(md_node_value(node, &(md_field){.type = MD_TYPE_NPY}, record->arena, &file, error));
    return list_npy(record, &file, node, error);
}

md_status md_annotation_read(const md_decoder *decoder, const md_value *value, md_arena *arena,
                             md_node *root, md_error *error) {
    const md_field *field = decoder->field;
    md_record record = {.arena = arena};
    if (field->type == MD_TYPE_NPY)
        return list_npy(&record, value, root, error);
    if (field->is_list && value->state == MD_VALUE_PRESENT) {
        md_array array;
        MD_TRY(md_list_form(field, value, &array, error));
        return list_elements(&record, &array, 0, &(const uint8_t *){value->data}, root, error);
    }
    MD_TRY(md_nested_read(decoder, value, &record, error));
    *root = record.root;
    return list_arrays(&record, root, error);
}

md_status md_annotation_objects(md_node *root, md_arena *arena, md_error *error) {
    if (root->kind != MD_NODE_LIST && root->kind != MD_NODE_MAP)
        return md_fail(error, MD_ERROR_SAMPLE, "it is %s, and no list", md_node_describe(root));
    if (root->kind == MD_NODE_LIST && !(root->size && md_node_is_number(root->items)))
        return MD_OK;
    md_node *only = md_arena_alloc(arena, sizeof *only);
    if (!only)
        return md_fail_memory(error);
    *only = *root;
    *root = (md_node){.items = only, .size = 1, .kind = MD_NODE_LIST};
    return MD_OK;
}

md_status md_annotation_number(const md_decoder *decoder, const md_node *node, double *number,
                               md_error *error) {
    const md_annotation_settings *settings = decoder->state;
    if (!md_node_is_number(node) || node->kind == MD_NODE_BOOL)
        return md_fail(error, MD_ERROR_SAMPLE, "it has %s in place of a number",
                       md_node_describe(node));
    *number = node->kind >= MD_NODE_FLOAT32 ? node->real : (double)node->integer;
    if (!(fabs(*number) <= MD_MAX_AMOUNT))
        return md_fail(error, MD_ERROR_SAMPLE, "it has the coordinate %g", *number);
    if (settings->stored.is_normalized && fabs(*number) > FARTHEST_SHARE)
        return md_fail(error, MD_ERROR_SAMPLE, "its coordinate %g is not normalized", *number);
    return MD_OK;
}

md_status md_annotation_blame(md_status status, size_t object, md_error *error) {
    if (status == MD_ERROR_SAMPLE)
        md_error_locate(error, "object %zu", object);
    return status;
}

md_status md_annotation_drop(const md_decoder *decoder, const md_scene *scene, md_slot slot,
                             md_error *error) {
    md_array *list = &slot.column->items[slot.index];
    md_type type = decoder->field->is_list ? decoder->field->type : decoder->item_type;
    if (!list->owner)
        return md_fail(error, MD_ERROR_SAMPLE, "it is null or missing");
    for (int64_t i = 0; list->type == MD_TYPE_LIST && i < list->shape[0]; i++)
        if (md_type_is_number(type) && !md_type_is_number(((md_array *)list->data)[i].type) &&
            ((md_array *)list->data)[i].type != MD_TYPE_LIST)
            return md_annotation_blame(md_fail(error, MD_ERROR_SAMPLE, "it has no number"),
                                       (size_t)i, error);
    return md_scene_drop(scene, list, error);
}
