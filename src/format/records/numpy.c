#include "format/records/numpy.h"

/* A NumPy scalar as a plain number, if it has a plain number's type. */
static bool read_scalar(const md_node *dtype, const md_node *data, md_node *node) {
    size_t width = data->size;
    if (dtype->size != 3 || (width != 1 && width != 2 && width != 4 && width != 8) ||
        dtype->data[2] != '0' + width)
        return false;
    md_cursor bytes = md_node_bytes(data);
    uint64_t bits =
        dtype->data[0] == '>' ? md_cursor_be(&bytes, width) : md_cursor_le(&bytes, width);
    if (dtype->data[1] == 'b')
        *node = (md_node){.kind = MD_NODE_BOOL, .integer = bits != 0};
    else if (dtype->data[1] == 'i')
        *node = md_node_signed(bits, width);
    else if (dtype->data[1] == 'u')
        *node = md_node_unsigned(bits);
    else if (dtype->data[1] == 'f' && width >= sizeof(float))
        *node = md_node_float(bits, width);
    else
        return false;
    return true;
}

static bool is_shape(const md_node *shape) {
    if (shape->kind != MD_NODE_LIST || shape->size > MD_MAX_DIMS)
        return false;
    for (uint32_t i = 0; i < shape->size; i++)
        if (shape->items[i].kind != MD_NODE_INTEGER)
            return false;
    return true;
}

md_status md_numpy_node(md_record *record, md_node dtype, md_node shape, md_node data,
                        md_node *node, md_error *error) {
    MD_TRY(md_node_restore(&data, record->arena, error));
    if (!md_node_is_string(&dtype) || dtype.size < 2 || !dtype.data[1] ||
        !strchr("biuf", dtype.data[1]) || !md_node_is_string(&data) || !is_shape(&shape)) {
        *node = md_node_other("NumPy data that is not plain numbers, or has over 8 dimensions");
        return MD_OK;
    }
    if (shape.size == 0 && read_scalar(&dtype, &data, node))
        return MD_OK;
    const md_node items[MD_ARRAY_ITEMS] = {dtype, shape, data};
    *node = (md_node){.kind = MD_NODE_ARRAY, .size = MD_ARRAY_ITEMS};
    MD_TRY(md_record_nodes(record, MD_ARRAY_ITEMS, &node->items, error));
    memcpy(node->items, items, sizeof items);
    return MD_OK;
}
