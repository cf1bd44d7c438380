#include "format/value/node.h"

#include <inttypes.h>
#include <stdio.h>

md_status md_record_nodes(md_record *record, uint64_t count, md_node **nodes, md_error *error) {
    if (count > UINT32_MAX ||
        record->arena->bytes + count * sizeof **nodes > md_limit_get(MD_LIMIT_VALUE_BYTES))
        return md_fail(error, MD_ERROR_SAMPLE, "its items would be over the value_bytes limit");
    *nodes = md_arena_alloc(record->arena, count * sizeof **nodes);
    return *nodes ? MD_OK : md_fail_memory(error);
}

md_node md_record_string(md_record *record, md_cursor *cursor, uint64_t size, md_node_kind kind) {
    if (size > cursor->left)
        record->missing = size - cursor->left;
    md_cursor bytes = md_cursor_split(cursor, size > UINT32_MAX ? UINT64_MAX : size);
    if (bytes.failed)
        return (md_node){0};
    if (bytes.left > record->longest.left)
        record->longest = bytes;
    return (md_node){.kind = kind, .data = bytes.at, .size = (uint32_t)bytes.left};
}

bool md_node_reads(const md_node *node, const char *text) {
    return md_node_is_string(node) && md_cursor_equals(md_node_bytes(node), text);
}

const md_node *md_node_get(const md_node *map, const char *key) {
    /* Of repeated keys the last counts, as in Python. */
    for (uint32_t i = map->kind == MD_NODE_MAP ? map->size : 0; i > 0; i -= 2)
        if (md_node_reads(&map->items[i - 2], key))
            return &map->items[i - 1];
    return NULL;
}

md_cursor md_node_name(const md_node *key, char digits[MD_NODE_DIGITS]) {
    if (key->kind == MD_NODE_INTEGER)
        return md_cursor_over(digits, (size_t)sprintf(digits, "%" PRId64, key->integer));
    /* Bytes below 128 are their own UTF-8, and keys hardly have others. */
    if (md_node_is_string(key) || key->kind == MD_NODE_LATIN1)
        return md_node_bytes(key);
    return (md_cursor){.failed = true};
}

bool md_node_is_tuple(const md_node *root) {
    for (uint32_t i = 0; root->kind == MD_NODE_LIST && i < root->size; i++)
        if (!md_node_is_number(&root->items[i]))
            return true;
    return false;
}

static const md_node *find_in_map(const md_node *map, md_cursor path) {
    const md_node *inner = NULL;
    md_cursor inner_path = path;
    for (uint32_t i = map->kind == MD_NODE_MAP ? map->size : 0; i > 0; i -= 2) {
        char digits[MD_NODE_DIGITS];
        md_cursor name = md_node_name(&map->items[i - 2], digits), rest = path;
        if (name.failed || !md_cursor_match(&rest, name.at, name.left))
            continue;
        if (!rest.left)
            return &map->items[i - 1];
        if (!inner && map->items[i - 1].kind == MD_NODE_MAP && md_cursor_match(&rest, ".", 1)) {
            inner = &map->items[i - 1];
            inner_path = rest;
        }
    }
    return inner ? find_in_map(inner, inner_path) : NULL;
}

const md_node *md_node_find(const md_node *root, const char *path) {
    md_cursor rest = md_cursor_over(path, strlen(path));
    if (!rest.left)
        return root;
    if (root->kind != MD_NODE_LIST)
        return find_in_map(root, rest);
    uint64_t position = 0;
    while (rest.left && *rest.at >= '0' && *rest.at <= '9' && position < root->size)
        position = position * 10 + (md_cursor_byte(&rest) - '0');
    if (rest.at == (const uint8_t *)path || position >= root->size)
        return NULL;
    if (!rest.left)
        return &root->items[position];
    return md_cursor_match(&rest, ".", 1) ? find_in_map(&root->items[position], rest) : NULL;
}

md_status md_node_restore(md_node *node, md_arena *arena, md_error *error) {
    if (node->kind != MD_NODE_LATIN1)
        return MD_OK;
    uint8_t *bytes = md_arena_alloc(arena, node->size);
    if (!bytes)
        return md_fail_memory(error);
    /* No branch depends on the data, which is as good as random. */
    uint32_t size = 0, pending = 0, faults = 0;
    for (uint32_t i = 0; i < node->size; i++) {
        uint32_t byte = node->data[i], is_lead = (byte & 0xfe) == 0xc2;
        faults |= (((byte & 0xc0) == 0x80) != (pending != 0)) | ((byte >= 0xc0) & !is_lead);
        bytes[size] = (uint8_t)(byte | pending);
        size += !is_lead;
        pending = (uint8_t)(byte << 6) & -is_lead;
    }
    if (faults || pending)
        return md_fail(error, MD_ERROR_SAMPLE, "its pickled bytes are damaged");
    *node = (md_node){.kind = MD_NODE_BYTES, .data = bytes, .size = size};
    return MD_OK;
}

const char *md_node_describe(const md_node *node) {
    static const char *const names[] = {
        [MD_NODE_NULL] = "null",          [MD_NODE_BOOL] = "a boolean",
        [MD_NODE_INTEGER] = "an integer", [MD_NODE_UNSIGNED] = "an integer of 2**63 or more",
        [MD_NODE_FLOAT32] = "a float",    [MD_NODE_FLOAT64] = "a float",
        [MD_NODE_STRING] = "text",        [MD_NODE_BYTES] = "bytes",
        [MD_NODE_LATIN1] = "bytes",       [MD_NODE_LIST] = "a list",
        [MD_NODE_MAP] = "a map",          [MD_NODE_ARRAY] = "an array",
        [MD_NODE_PIXELS] = "raw pixels",
    };
    return node->kind == MD_NODE_OTHER ? node->what : names[node->kind];
}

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
