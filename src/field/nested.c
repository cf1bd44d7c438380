#include "field/nested.h"

#include "format/value/convert.h"
#include "format/value/encoding.h"
#include "format/value/npy.h"
#include "format/value/packer.h"

/* One value's way from nodes to arrays. All of those have one owner, which holds their arena. */
typedef struct builder {
    md_buffer *owner;
    md_arena *arena;
    md_type item_type;
    md_nested_leaf_fn *leaf;
    void *context;
    md_error *error;
} builder;

static void free_owner(md_buffer *owner) {
    md_arena_free((md_arena *)owner->data);
    md_buffer_destroy(owner);
}

/* Puts in place of each dict its member, through any lists. A key may hold dots itself. */
static void take_member(md_node *node, md_cursor path) {
    for (uint32_t i = 0; node->kind == MD_NODE_LIST && i < node->size; i++)
        take_member(&node->items[i], path);
    if (node->kind == MD_NODE_LIST)
        return;
    if (md_node_is_empty_list(node)) {
        *node = (md_node){.kind = MD_NODE_LIST};
        return;
    }
    md_node whole = *node;
    *node = (md_node){0};
    for (uint32_t i = whole.kind == MD_NODE_MAP ? whole.size : 0; i > 0; i -= 2) {
        char digits[MD_NODE_DIGITS];
        md_cursor name = md_node_name(&whole.items[i - 2], digits), rest = path;
        if (name.failed || !md_cursor_match(&rest, name.at, name.left) ||
            (rest.left && !md_cursor_match(&rest, ".", 1)))
            continue;
        *node = whole.items[i - 1];
        if (rest.left)
            take_member(node, rest);
        if (node->kind != MD_NODE_NULL)
            return;
    }
}

/* Whether it fills `form` from `axis` on. It adds the kinds of its numbers to `kinds`. */
static bool fills(const md_node *node, const md_array *form, int axis, unsigned *kinds) {
    if (axis == form->dims) {
        *kinds |= 1U << node->kind;
        return md_node_is_number(node);
    }
    bool is_full = node->kind == MD_NODE_LIST && node->size == form->shape[axis];
    for (uint32_t i = 0; is_full && i < node->size; i++)
        is_full = fills(&node->items[i], form, axis + 1, kinds);
    return is_full;
}

/* Sets the type and shape of a list that is an array of numbers. */
static bool find_form(const md_node *list, md_type item_type, md_array *form) {
    enum {
        BOOLEANS = 1U << MD_NODE_BOOL,
        FLOATS = 1U << MD_NODE_FLOAT32 | 1U << MD_NODE_FLOAT64,
    };
    for (const md_node *at = list; at->kind == MD_NODE_LIST; at = at->items) {
        if (form->dims == MD_MAX_DIMS)
            return false;
        form->shape[form->dims++] = at->size;
        if (!at->size)
            break;
    }
    unsigned kinds = 0;
    if (!fills(list, form, 0, &kinds) || (kinds & BOOLEANS && kinds != BOOLEANS))
        return false;
    form->type = kinds == BOOLEANS                                ? MD_TYPE_BOOL
                 : kinds == 1U << MD_NODE_FLOAT32                 ? MD_TYPE_FLOAT32
                 : kinds & FLOATS || item_type == MD_TYPE_FLOAT64 ? MD_TYPE_FLOAT64
                 : kinds & 1U << MD_NODE_UNSIGNED                 ? MD_TYPE_UINT64
                 : kinds                                          ? MD_TYPE_INT64
                                                                  : item_type;
    return md_type_is_number(form->type);
}

/* False if a number would change. */
static bool put_elements(const md_node *node, md_type type, uint8_t **next) {
    md_value number;
    if (node->kind != MD_NODE_LIST) {
        if (!md_node_number(node, type, &number))
            return false;
        md_value_to_element(number, type, *next);
        *next += md_type_size(type);
        return true;
    }
    for (uint32_t i = 0; i < node->size; i++)
        if (!put_elements(&node->items[i], type, next))
            return false;
    return true;
}

/* Gives the memory for `form`, with a copy of `data` unless that is NULL. */
static md_status claim(const builder *state, md_array form, const void *data, md_array *item) {
    form.size = md_type_size(form.type);
    for (int axis = 0; axis < form.dims; axis++)
        form.size *= (size_t)form.shape[axis];
    form.data = md_arena_alloc(state->arena, form.size);
    form.owner = state->owner;
    if (!form.data)
        return md_fail_memory(state->error);
    if (data && form.size)
        memcpy(form.data, data, form.size);
    *item = form;
    return MD_OK;
}

static md_status build_numpy(const builder *state, const md_node *node, md_array *item) {
    MD_SCOPED_ARENA scratch = {0};
    md_value file;
    md_array array;
    MD_TRY(md_node_value(node, &(md_field){.type = MD_TYPE_NPY}, &scratch, &file, state->error));
    if (file.state != MD_VALUE_PRESENT)
        return md_fail(state->error, MD_ERROR_SAMPLE, "%s", file.reason);
    MD_TRY(md_npy_parse(file.data, file.size, &array, &scratch, state->error));
    return claim(state, array, array.data, item);
}

static md_status build(const builder *state, const md_node *node, md_array *item);

static md_status build_container(const builder *state, const md_node *node, md_array *item) {
    bool is_map = node->kind == MD_NODE_MAP;
    bool is_entry = is_map && node->size == 4 && md_node_reads(&node->items[0], MD_ENTRY_KEY) &&
                    md_node_reads(&node->items[2], MD_ENTRY_VALUE);
    md_array form = {is_entry ? MD_TYPE_TUPLE
                     : is_map ? MD_TYPE_DICT
                              : MD_TYPE_LIST,
                     1, .shape = {node->size >> is_entry}};
    MD_TRY(claim(state, form, NULL, item));
    for (int64_t i = 0; i < form.shape[0]; i++) {
        const md_node *child = &node->items[is_entry ? 2 * i + 1 : i];
        if (form.type == MD_TYPE_DICT && i % 2 == 0 && child->kind >= MD_NODE_LIST)
            return md_fail(state->error, MD_ERROR_SAMPLE, "one of its keys is %s",
                           md_node_describe(child));
        MD_TRY(build(state, child, (md_array *)item->data + i));
    }
    return MD_OK;
}

static md_status build(const builder *state, const md_node *node, md_array *item) {
    md_array form = {0};
    *item = form;
    if (node->kind == MD_NODE_NULL)
        return MD_OK;
    if (node->kind != MD_NODE_LIST && state->leaf)
        return state->leaf(state->context, node, state->arena, item, state->error);
    if (node->kind == MD_NODE_LIST && !state->leaf && find_form(node, state->item_type, &form)) {
        MD_TRY(claim(state, form, NULL, item));
        if (put_elements(node, form.type, &(uint8_t *){item->data}))
            return MD_OK;
    }
    if (node->kind == MD_NODE_LIST || node->kind == MD_NODE_MAP)
        return build_container(state, node, item);
    if (node->kind == MD_NODE_ARRAY)
        return build_numpy(state, node, item);
    if (md_node_is_string(node))
        return claim(state, (md_array){md_node_type(node), 1, .shape = {node->size}}, node->data,
                     item);
    if (!md_node_is_number(node))
        return md_fail(state->error, MD_ERROR_SAMPLE, "it holds %s", md_node_describe(node));
    form.type = node->kind == MD_NODE_FLOAT32 ? MD_TYPE_FLOAT64 : md_node_type(node);
    return claim(state, form, &node->integer, item); /* or a float's bits */
}

static md_status pack_json(const md_value *text, md_arena *arena, md_value *packed,
                           md_error *error) {
    md_json document;
    if (!md_json_parse(text->data, text->size, &document))
        return md_fail(error, MD_ERROR_SAMPLE, "it is text, and no JSON");
    MD_SCOPED md_byte_writer out = {0};
    md_pack_json(&out, document);
    MD_TRY(md_pack_finish(&out, arena, packed, error));
    return packed->state == MD_VALUE_BAD ? md_fail(error, MD_ERROR_SAMPLE, "%s", packed->reason)
                                         : MD_OK;
}

md_status md_nested_read(const md_decoder *decoder, const md_value *value, md_record *record,
                         md_error *error) {
    md_value packed = *value;
    if (decoder->field->type == MD_TYPE_TEXT)
        MD_TRY(pack_json(value, record->arena, &packed, error));
    MD_TRY(md_record_decode(record, MD_ENCODING_MSGPACK, md_cursor_over(packed.data, packed.size),
                            error));
    if (decoder->member)
        take_member(&record->root, md_cursor_over(decoder->member, strlen(decoder->member)));
    return MD_OK;
}

md_status md_nested_decode(const md_decoder *decoder, const md_value *value,
                           md_nested_leaf_fn *leaf, void *context, md_slot slot, md_error *error) {
    MD_SCOPED_ARENA nodes = {0};
    md_record record = {.arena = &nodes};
    MD_TRY(md_nested_read(decoder, value, &record, error));
    MD_SCOPED_BUFFER *owner = md_buffer_new(sizeof(md_arena));
    if (!owner)
        return md_fail_memory(error);
    owner->recycle = free_owner;
    builder state = {
        owner, memset(owner->data, 0, sizeof(md_arena)), decoder->item_type, leaf, context, error};
    md_array item;
    MD_TRY(build(&state, &record.root, &item));
    item.owner = owner;
    if (item.type == MD_TYPE_UNSUPPORTED)
        md_slot_clear(slot);
    else
        md_slot_share(slot, &item);
    return MD_OK;
}

static bool suits(const md_field *field, const md_output *output) {
    return field->type == MD_TYPE_NESTED || (field->type == MD_TYPE_TEXT && output->is_listed);
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, const md_value *value,
                        md_slot slot, md_error *error) {
    (void)sample;
    return md_nested_decode(decoder, value, NULL, NULL, slot, error);
}

const md_decoder_kind md_nested_field = {"nested", "nested values", suits, .decode = decode};
