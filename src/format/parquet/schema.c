/* From the schema's tree to fields and leaves (LogicalTypes.md in apache/parquet-format). */
#include "format/parquet/file.h"

enum {
    LONGEST_NAME = 4096,
    FLOAT16_BYTES = 2,
};

const md_pq_type md_pq_types[] = {
    [MD_TYPE_BOOL] = {MD_PQ_BOOLEAN, MD_PQ_CONVERTED_NONE, 1},
    [MD_TYPE_INT8] = {MD_PQ_INT32, MD_PQ_CONVERTED_INT_8, 4},
    [MD_TYPE_UINT8] = {MD_PQ_INT32, MD_PQ_CONVERTED_UINT_8, 4},
    [MD_TYPE_INT16] = {MD_PQ_INT32, MD_PQ_CONVERTED_INT_16, 4},
    [MD_TYPE_UINT16] = {MD_PQ_INT32, MD_PQ_CONVERTED_UINT_16, 4},
    [MD_TYPE_INT32] = {MD_PQ_INT32, MD_PQ_CONVERTED_NONE, 4},
    [MD_TYPE_UINT32] = {MD_PQ_INT32, MD_PQ_CONVERTED_UINT_32, 4},
    [MD_TYPE_INT64] = {MD_PQ_INT64, MD_PQ_CONVERTED_NONE, 8},
    [MD_TYPE_UINT64] = {MD_PQ_INT64, MD_PQ_CONVERTED_UINT_64, 8},
    [MD_TYPE_FLOAT16] = {MD_PQ_FIXED_LEN_BYTE_ARRAY, MD_PQ_CONVERTED_NONE, FLOAT16_BYTES},
    [MD_TYPE_BFLOAT16] = {.physical = -1},
    [MD_TYPE_FLOAT32] = {MD_PQ_FLOAT, MD_PQ_CONVERTED_NONE, 4},
    [MD_TYPE_FLOAT64] = {MD_PQ_DOUBLE, MD_PQ_CONVERTED_NONE, 8},
    [MD_TYPE_TEXT] = {MD_PQ_BYTE_ARRAY, MD_PQ_CONVERTED_UTF8, 0},
    [MD_TYPE_BYTES] = {MD_PQ_BYTE_ARRAY, MD_PQ_CONVERTED_NONE, 0},
    [MD_TYPE_NPY] = {MD_PQ_BYTE_ARRAY, MD_PQ_CONVERTED_NONE, 0},
};

typedef struct element {
    md_cursor name;
    int32_t physical; /* -1 for a group */
    int32_t length, repetition, children;
    int32_t converted; /* a logical type is turned into this where there is one to match */
    bool is_float16;
} element;

typedef struct schema_walk {
    md_pq_file *file;
    const element *next, *end;
    md_error *error;
} schema_walk;

static int32_t parse_integer_type(md_thrift *at) {
    int64_t bits = 0;
    bool is_signed = true;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_INT_BIT_WIDTH)
            bits = md_thrift_integer(&field);
        else if (field.id == MD_PQ_INT_IS_SIGNED)
            is_signed = md_thrift_boolean(&field);
    }
    return (is_signed ? MD_PQ_CONVERTED_INT_8 : MD_PQ_CONVERTED_UINT_8) + (bits > 8) + (bits > 16) +
           (bits > 32);
}

static void parse_logical_type(md_thrift *at, element *node) {
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_LOGICAL_STRING || field.id == MD_PQ_LOGICAL_ENUM ||
            field.id == MD_PQ_LOGICAL_JSON)
            node->converted = MD_PQ_CONVERTED_UTF8;
        else if (field.id == MD_PQ_LOGICAL_MAP)
            node->converted = MD_PQ_CONVERTED_MAP;
        else if (field.id == MD_PQ_LOGICAL_LIST)
            node->converted = MD_PQ_CONVERTED_LIST;
        else if (field.id == MD_PQ_LOGICAL_DECIMAL)
            node->converted = MD_PQ_CONVERTED_DECIMAL;
        else if (field.id == MD_PQ_LOGICAL_INTEGER)
            node->converted = parse_integer_type(&field);
        else
            node->is_float16 = field.id == MD_PQ_LOGICAL_FLOAT16;
    }
}

static element parse_element(md_thrift *at) {
    element node = {.name = md_cursor_over("", 0), .physical = -1};
    node.converted = MD_PQ_CONVERTED_NONE;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_ELEMENT_TYPE)
            node.physical = md_thrift_count(&field);
        else if (field.id == MD_PQ_ELEMENT_TYPE_LENGTH)
            node.length = (int32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_ELEMENT_REPETITION)
            node.repetition = (int32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_ELEMENT_NAME)
            node.name = md_thrift_binary(&field);
        else if (field.id == MD_PQ_ELEMENT_NUM_CHILDREN)
            node.children = md_thrift_count(&field);
        else if (field.id == MD_PQ_ELEMENT_CONVERTED_TYPE)
            node.converted = (int32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_ELEMENT_LOGICAL_TYPE)
            parse_logical_type(&field, &node);
    }
    return node;
}

static bool is_primitive(const element *node) {
    return node->physical >= 0 && !node->children;
}

static md_type primitive_type(const element *node) {
    if (node->converted == MD_PQ_CONVERTED_DECIMAL)
        return MD_TYPE_UNSUPPORTED;
    if (node->physical == MD_PQ_FIXED_LEN_BYTE_ARRAY) {
        if (node->length <= 0)
            return MD_TYPE_UNSUPPORTED;
        return node->is_float16 && node->length == FLOAT16_BYTES ? MD_TYPE_FLOAT16 : MD_TYPE_BYTES;
    }
    bool is_text =
        node->converted == MD_PQ_CONVERTED_ENUM || node->converted == MD_PQ_CONVERTED_JSON;
    int32_t converted = is_text ? MD_PQ_CONVERTED_UTF8 : node->converted;
    /* An annotation that means nothing to us leaves the plain type. */
    md_type plain = MD_TYPE_UNSUPPORTED;
    for (md_type type = MD_TYPE_BOOL; type <= MD_TYPE_BYTES; type++) {
        md_pq_type stored = md_pq_types[type];
        if (stored.physical == node->physical && stored.converted == converted)
            return type;
        if (stored.physical == node->physical && stored.converted == MD_PQ_CONVERTED_NONE)
            plain = type;
    }
    return plain;
}

/* Why a primitive cannot be read, or NULL. */
static const char *primitive_refusal(const element *node, bool is_list) {
    md_type type = primitive_type(node);
    if (node->converted == MD_PQ_CONVERTED_DECIMAL)
        return is_list ? "a list of decimals" : "a decimal";
    if (node->physical == MD_PQ_INT96)
        return is_list ? "a list of INT96 timestamps" : "an INT96 timestamp";
    if (type == MD_TYPE_UNSUPPORTED)
        return "of an unknown type";
    if (is_list && !md_type_is_number(type))
        return type == MD_TYPE_TEXT ? "a list of text" : "a list of bytes";
    return NULL;
}

md_status md_pq_field_add(md_pq_file *file, md_field field, md_pq_origin origin, md_error *error) {
    MD_TRY(md_vector_push(&file->origins, origin, error));
    return md_vector_push(&file->fields, field, error);
}

md_field *md_pq_field_find(const md_pq_file *file, const char *name) {
    for (size_t i = 0; i < file->fields.count; i++)
        if (strcmp(file->fields.items[i].name, name) == 0)
            return &file->fields.items[i];
    return NULL;
}

static md_status fail_schema(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "the schema in its footer is damaged");
}

/* Passes over the next element and all below it, as one field that cannot be read. */
static md_status add_unsupported(schema_walk *walk, const char *name, const char *reason) {
    md_pq_file *file = walk->file;
    md_pq_leaf leaf = {.field = (int)file->fields.count};
    for (int64_t left = 1; left > 0; left--) {
        if (walk->next == walk->end)
            return fail_schema(walk->error);
        const element *node = walk->next++;
        left += node->children;
        if (is_primitive(node))
            MD_TRY(md_vector_push(&file->leaves, leaf, walk->error));
    }
    md_field field = {.name = name, .reason = reason};
    return md_pq_field_add(file, field, (md_pq_origin){.leaf = -1}, walk->error);
}

/* The next element is `node`, or a list around it. `leaf` has its levels. */
static md_status add_primitive(schema_walk *walk, const char *name, const element *node,
                               md_pq_leaf leaf) {
    const char *refusal = primitive_refusal(node, leaf.is_list);
    if (refusal)
        return add_unsupported(walk, name, refusal);
    md_pq_file *file = walk->file;
    walk->next = node + 1;
    leaf.name = name;
    leaf.field = (int)file->fields.count;
    leaf.type = primitive_type(node);
    leaf.physical = (uint8_t)node->physical;
    leaf.size = node->physical == MD_PQ_FIXED_LEN_BYTE_ARRAY ? (uint32_t)node->length
                                                             : md_pq_types[leaf.type].size;
    md_field field = {.name = name, .type = leaf.type, .is_list = leaf.is_list};
    md_pq_origin origin = {.leaf = (int)file->leaves.count};
    MD_TRY(md_vector_push(&file->leaves, leaf, walk->error));
    return md_pq_field_add(file, field, origin, walk->error);
}

/* In lists from before the three-level form, these names mark a struct of one field. */
static bool names_a_struct(md_cursor name, md_cursor list_name) {
    return md_cursor_equals(name, "array") ||
           (md_cursor_match(&name, list_name.at, list_name.left) &&
            md_cursor_equals(name, "_tuple"));
}

/* The next element is a group marked as a list, whose own definition level is `level`. */
static md_status add_list(schema_walk *walk, const char *name, uint32_t level) {
    const element *list = walk->next, *repeated = list + 1;
    if (list->children != 1 || repeated == walk->end || repeated->repetition != MD_PQ_REPEATED)
        return add_unsupported(walk, name, "a list of an unknown form");
    md_pq_leaf leaf = {.is_list = true, .element_level = level + 1, .present_level = level + 1};
    if (is_primitive(repeated))
        return add_primitive(walk, name, repeated, leaf);
    if (repeated->children != 1 || repeated + 1 == walk->end)
        return add_unsupported(walk, name, "a list of structs");
    const element *item = repeated + 1;
    if (item->repetition == MD_PQ_REPEATED || item->converted == MD_PQ_CONVERTED_LIST)
        return add_unsupported(walk, name, "a list of lists");
    if (!is_primitive(item) || names_a_struct(repeated->name, list->name))
        return add_unsupported(walk, name, "a list of structs");
    leaf.present_level += item->repetition == MD_PQ_OPTIONAL;
    return add_primitive(walk, name, item, leaf);
}

/* Adds the fields of the next element. `parent` is NULL under the root. */
static md_status add_element(schema_walk *walk, const char *parent, uint32_t level,
                             uint64_t depth) {
    if (walk->next == walk->end)
        return fail_schema(walk->error);
    const element *node = walk->next;
    if (node->name.left + (parent ? strlen(parent) : 0) > LONGEST_NAME ||
        node->repetition < MD_PQ_REQUIRED || node->repetition > MD_PQ_REPEATED)
        return fail_schema(walk->error);
    const char *name = md_arena_printf(&walk->file->arena, "%s%s%.*s", parent ? parent : "",
                                       parent ? "." : "", (int)node->name.left, node->name.at);
    if (!name)
        return md_fail_memory(walk->error);

    level += node->repetition != MD_PQ_REQUIRED;
    bool is_repeated = node->repetition == MD_PQ_REPEATED;
    if (is_primitive(node)) {
        md_pq_leaf leaf = {.is_list = is_repeated, .present_level = level, .element_level = level};
        return add_primitive(walk, name, node, leaf);
    }
    if (node->converted == MD_PQ_CONVERTED_MAP || node->converted == MD_PQ_CONVERTED_MAP_KEY_VALUE)
        return add_unsupported(walk, name, "a map");
    if (is_repeated)
        return add_unsupported(walk, name, "a list of structs");
    if (node->converted == MD_PQ_CONVERTED_LIST)
        return add_list(walk, name, level);
    if (depth >= md_limit_get(MD_LIMIT_NESTING))
        return add_unsupported(walk, name, "nested deeper than the nesting limit");
    walk->next++;
    for (int32_t i = 0; i < node->children; i++)
        MD_TRY(add_element(walk, name, level, depth + 1));
    return MD_OK;
}

md_status md_pq_schema_parse(md_pq_file *file, md_thrift list, md_error *error) {
    MD_SCOPED MD_VECTOR(element) elements = {0};
    while (md_thrift_next(&list))
        MD_TRY(md_vector_push(&elements, parse_element(&list), error));
    if (list.cursor->failed || !elements.count)
        return fail_schema(error);
    const element *root = elements.items;
    schema_walk walk = {file, .next = root + 1, .end = root + elements.count, .error = error};
    for (int32_t i = 0; i < root->children; i++)
        MD_TRY(add_element(&walk, NULL, 0, 1));
    return walk.next == walk.end ? MD_OK : fail_schema(error);
}
