#include "format/value/convert.h"

#include "base/utf8.h"
#include "format/value/npy.h"
#include "format/value/packer.h"
#include "format/value/pixels.h"
#include "format/value/text.h"

#include <math.h>
#include <stdio.h>

#define TWO_TO_THE_63 0x1p63

/* False if the number would change. */
static bool to_real(const md_node *node, md_type type, double *real) {
    if (node->kind == MD_NODE_UNSIGNED) {
        *real = (double)(uint64_t)node->integer;
        if (*real >= 2 * TWO_TO_THE_63 || (uint64_t)*real != (uint64_t)node->integer)
            return false;
    } else if (node->kind == MD_NODE_FLOAT32 || node->kind == MD_NODE_FLOAT64) {
        *real = node->real;
    } else {
        *real = (double)node->integer;
        if (*real >= TWO_TO_THE_63 || (int64_t)*real != node->integer)
            return false;
    }
    return type == MD_TYPE_FLOAT64 || isnan(*real) || (double)(float)*real == *real;
}

static bool to_integer(const md_node *node, md_type type, int64_t *integer) {
    *integer = node->integer;
    if (node->kind == MD_NODE_UNSIGNED)
        return type == MD_TYPE_UINT64;
    if (node->kind == MD_NODE_FLOAT32 || node->kind == MD_NODE_FLOAT64) {
        if (!(fabs(node->real) < TWO_TO_THE_63) || node->real != floor(node->real))
            return false;
        *integer = (int64_t)node->real;
    }
    return type == MD_TYPE_INT64 || (*integer >= 0 && (type == MD_TYPE_UINT64 || *integer <= 1));
}

bool md_node_number(const md_node *node, md_type type, md_value *value) {
    value->state = MD_VALUE_PRESENT;
    return md_node_is_number(node) &&
           (md_type_is_float(type) ? to_real(node, type, &value->real)
                                   : to_integer(node, type, &value->integer));
}

static md_status fail_type(const md_node *node, const md_field *field, bool is_element,
                           md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE, "it %s %s%s, where other samples have %s%s",
                   is_element ? "holds" : "is", md_node_describe(node),
                   md_node_is_number(node) && md_type_is_number(field->type) &&
                           is_element == field->is_list
                       ? " that does not convert exactly"
                       : "",
                   field->is_list ? "lists of " : "", md_type_name(field->type));
}

static md_status to_nested(const md_node *node, md_arena *arena, md_value *value, md_error *error) {
    MD_SCOPED md_byte_writer out = {0};
    MD_TRY(md_pack_node(&out, node, error));
    return md_pack_finish(&out, arena, value, error);
}

static md_status to_list(const md_node *node, const md_field *field, md_arena *arena,
                         md_value *value, md_error *error) {
    *value = md_value_bytes("", 0);
    if (md_node_is_empty_list(node))
        return MD_OK;
    if (node->kind != MD_NODE_LIST)
        return fail_type(node, field, false, error);
    size_t width = md_type_size(field->type);
    uint8_t *elements = md_arena_alloc(arena, node->size * width);
    if (!elements)
        return md_fail_memory(error);
    for (size_t i = 0; i < node->size; i++) {
        md_value number;
        if (node->items[i].kind == MD_NODE_NULL) {
            MD_TRY(to_nested(node, arena, value, error));
            value->state = value->state == MD_VALUE_PRESENT ? MD_VALUE_NESTED : value->state;
            return MD_OK;
        }
        if (!md_node_number(&node->items[i], field->type, &number))
            return fail_type(&node->items[i], field, true, error);
        md_value_to_element(number, field->type, elements + i * width);
    }
    *value = md_value_bytes(elements, node->size * width);
    return MD_OK;
}

/* An array as the bytes of a file: a PNG for pixels, or else a .npy. */
static md_status to_file(const md_node *node, md_arena *arena, md_value *value, md_error *error) {
    const md_node *shape = &node->items[MD_ARRAY_SHAPE], *elements = &node->items[MD_ARRAY_DATA];
    md_array array = {
        .dims = (int)shape->size, .data = (void *)elements->data, .size = elements->size};
    for (int axis = 0; axis < array.dims; axis++)
        array.shape[axis] = shape->items[axis].integer;
    if (node->kind == MD_NODE_PIXELS)
        return md_pixels_to_png(&array, arena, value, error);
    return md_npy_wrap(md_node_bytes(&node->items[MD_ARRAY_DTYPE]), &array, arena, value, error);
}

static md_status convert(md_node node, const md_field *field, md_arena *arena, md_value *value,
                         md_error *error) {
    if (field->type == MD_TYPE_NESTED)
        return to_nested(&node, arena, value, error);
    if (field->is_list)
        return to_list(&node, field, arena, value, error);
    if (md_type_is_number(field->type))
        return md_node_number(&node, field->type, value) ? MD_OK
                                                         : fail_type(&node, field, false, error);
    if ((node.kind == MD_NODE_ARRAY && field->type == MD_TYPE_NPY) ||
        (node.kind == MD_NODE_PIXELS && field->type == MD_TYPE_BYTES))
        return to_file(&node, arena, value, error);
    MD_TRY(md_node_restore(&node, arena, error));
    if (!md_node_is_string(&node))
        return fail_type(&node, field, false, error);
    if (field->type == MD_TYPE_TEXT && !md_is_utf8(node.data, node.size))
        return md_fail(error, MD_ERROR_SAMPLE, "it is not UTF-8, where other samples have text");
    *value = md_value_bytes(node.data, node.size);
    return MD_OK;
}

md_status md_node_value(const md_node *node, const md_field *field, md_arena *arena,
                        md_value *value, md_error *error) {
    *value = (md_value){0};
    md_status status =
        node && node->kind != MD_NODE_NULL ? convert(*node, field, arena, value, error) : MD_OK;
    if (status != MD_ERROR_SAMPLE)
        return status;
    *value = md_value_bad(md_arena_printf(arena, "%s", error->message));
    return MD_OK;
}

md_value md_key_value(md_cursor key, md_arena *arena) {
    bool is_text = md_is_printable(key);
    char *text =
        is_text ? md_arena_text(arena, key.at, key.left) : md_arena_alloc(arena, 2 * key.left + 1);
    if (!text)
        return md_value_bad(NULL);
    for (size_t i = 0; !is_text && i < key.left; i++)
        sprintf(text + 2 * i, "%02x", key.at[i]);
    return md_value_bytes(text, is_text ? key.left : 2 * key.left);
}
