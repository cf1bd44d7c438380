/* The Protocol Buffers message Datum of caffe.proto. */
#include "base/magic.h"
#include "format/value/parsers.h"

/* A field's tag is its number times 8, plus how it is stored. */
enum {
    VARINT = 0,
    SIZED = 2,
    FIXED32 = 5,

    CHANNELS = 1 * 8 + VARINT,
    HEIGHT = 2 * 8 + VARINT,
    WIDTH = 3 * 8 + VARINT,
    DATA = 4 * 8 + SIZED,
    LABEL = 5 * 8 + VARINT,
    ONE_FLOAT = 6 * 8 + FIXED32,
    PACKED_FLOATS = 6 * 8 + SIZED,
    ENCODED = 7 * 8 + VARINT,

    DIMS = 3,
    MAP_ITEMS = 6,
};

typedef struct datum {
    int64_t shape[DIMS];
    md_node data, label;
    uint8_t *floats;
    size_t floats_size;
    bool is_encoded;
} datum;

static md_status fail_damaged(md_error *error) {
    return md_fail(error, MD_ERROR_SAMPLE, "its Caffe Datum is damaged");
}

static md_status add_floats(md_record *record, md_cursor *cursor, uint64_t size, datum *found,
                            md_error *error) {
    if (size > cursor->left || size % sizeof(float))
        return fail_damaged(error);
    if (!found->floats && !(found->floats = md_arena_alloc(record->arena, cursor->left)))
        return md_fail_memory(error);
    memcpy(found->floats + found->floats_size, cursor->at, size);
    md_cursor_take(cursor, size);
    found->floats_size += size;
    return MD_OK;
}

static md_status read_fields(md_record *record, md_cursor *cursor, datum *found, md_error *error) {
    while (cursor->left) {
        uint64_t tag = md_cursor_varint(cursor);
        uint64_t number = tag == ONE_FLOAT ? sizeof(float) : md_cursor_varint(cursor);
        if (tag == CHANNELS || tag == HEIGHT || tag == WIDTH)
            found->shape[tag / 8 - 1] = (int32_t)number;
        else if (tag == DATA)
            found->data = md_record_string(record, cursor, number, MD_NODE_BYTES);
        else if (tag == LABEL)
            found->label = md_node_integer((int32_t)number);
        else if (tag == ONE_FLOAT || tag == PACKED_FLOATS)
            MD_TRY(add_floats(record, cursor, number, found, error));
        else if (tag == ENCODED)
            found->is_encoded = number != 0;
        else
            return fail_damaged(error);
    }
    return cursor->failed || !(found->data.kind || found->floats) ? fail_damaged(error) : MD_OK;
}

static bool has_elements(const datum *found, uint64_t count) {
    for (int i = 0; i < DIMS; i++) {
        if (found->shape[i] <= 0 || count % (uint64_t)found->shape[i])
            return false;
        count /= (uint64_t)found->shape[i];
    }
    return count == 1;
}

/* Makes `node` an array with the datum's shape, or a flat one where that does not fit. */
static md_status make_array(md_record *record, const datum *found, const char *dtype,
                            uint64_t count, md_node *node, md_error *error) {
    md_node *items;
    MD_TRY(md_record_nodes(record, MD_ARRAY_ITEMS + DIMS, &items, error));
    bool is_shaped = has_elements(found, count);
    md_node *shape = items + MD_ARRAY_ITEMS;
    for (int i = 0; i < DIMS; i++)
        shape[i] = md_node_integer(is_shaped ? found->shape[i] : (int64_t)count);
    items[MD_ARRAY_DTYPE] = md_node_literal(dtype);
    items[MD_ARRAY_SHAPE] =
        (md_node){.kind = MD_NODE_LIST, .items = shape, .size = is_shaped ? DIMS : 1};
    items[MD_ARRAY_DATA] = *node;
    *node = (md_node){.kind = MD_NODE_ARRAY, .items = items, .size = MD_ARRAY_ITEMS};
    return MD_OK;
}

md_status md_datum_decode(md_record *record, md_cursor *cursor, md_error *error) {
    datum found = {0};
    MD_TRY(read_fields(record, cursor, &found, error));
    md_node image = found.data.size || found.is_encoded ? found.data : (md_node){0}, floats = {0};
    if (image.size && !found.is_encoded && has_elements(&found, image.size)) {
        MD_TRY(make_array(record, &found, "|u1", image.size, &image, error));
        if (found.shape[0] == 1 || found.shape[0] == 3)
            image.kind = MD_NODE_PIXELS;
    } else if (image.size && !found.is_encoded && !md_is_common_image(image.data, image.size)) {
        image = md_node_other("pixels that do not match their Datum's channels, height and width");
    }
    if (found.floats_size) {
        floats = (md_node){
            .kind = MD_NODE_BYTES, .data = found.floats, .size = (uint32_t)found.floats_size};
        MD_TRY(make_array(record, &found, "<f4", floats.size / sizeof(float), &floats, error));
    }
    const md_node items[MAP_ITEMS] = {md_node_literal("image"),      image,
                                      md_node_literal("label"),      found.label,
                                      md_node_literal("float_data"), floats};
    record->root = (md_node){.kind = MD_NODE_MAP, .size = MAP_ITEMS};
    MD_TRY(md_record_nodes(record, MAP_ITEMS, &record->root.items, error));
    memcpy(record->root.items, items, sizeof items);
    return MD_OK;
}
