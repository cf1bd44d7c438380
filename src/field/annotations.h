/* What the decoders of boxes, keypoints and masks share. */
#ifndef MD_FIELD_ANNOTATIONS_H
#define MD_FIELD_ANNOTATIONS_H

#include "field/decoder.h"
#include "format/value/node.h"

/* The `state` of such a decoder, from its md_output. */
typedef struct md_annotation_settings {
    md_coordinates stored, given;
    int point_size, point_count;
    bool is_unchecked, has_channel, has_visibility; /* the modes of boxes, a mask and keypoints */
} md_annotation_settings;

/* For md_decoder_kind. */
bool md_annotation_suits(const md_field *field, const md_output *output);
md_status md_annotation_open(md_decoder *decoder, const md_output *output, md_arena *arena,
                             md_error *error);

/* Reads a list, an array, a nested value or JSON text as nodes, among which an array is lists. */
md_status md_annotation_read(const md_decoder *decoder, const md_value *value, md_arena *arena,
                             md_node *root, md_error *error);

/* Makes a root that is one object's numbers, or its dict, a list of that. Refuses any other that is
 * no list. */
md_status md_annotation_objects(md_node *root, md_arena *arena, md_error *error);

/* Takes a finite number, which must be plausible as a share of a side if it is to be one. */
md_status md_annotation_number(const md_decoder *decoder, const md_node *node, double *number,
                               md_error *error);

/* Passes on a status, and names the object in its message. */
md_status md_annotation_blame(md_status status, size_t object, md_error *error);

/* For an output that is `per_object`, once its slot is filled. */
md_status md_annotation_drop(const md_decoder *decoder, const md_scene *scene, md_slot slot,
                             md_error *error);

#endif
