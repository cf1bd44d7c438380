/* From the schema's tree to fields and leaves (LogicalTypes.md in apache/parquet-format). */
#include "format/arrow/schema.h"
#include "base/text.h"
#include "format/columnar/decimal.h"
#include "format/parquet/file.h"

enum {
    FLOAT16_BYTES = 2,
    INT96_BYTES = 12,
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
    [MD_TYPE_NESTED] = {MD_PQ_BYTE_ARRAY, MD_PQ_CONVERTED_NONE, 0},
};

typedef struct element {
    md_cursor name;
    int32_t physical; /* -1 for a group */
    int32_t length, repetition, children, scale;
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

static int32_t parse_decimal_type(md_thrift *at, element *node) {
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);)
        if (field.id == MD_PQ_DECIMAL_SCALE)
            node->scale = (int32_t)md_thrift_integer(&field);
    return MD_PQ_CONVERTED_DECIMAL;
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
            node->converted = parse_decimal_type(&field, node);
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
        else if (field.id == MD_PQ_ELEMENT_SCALE)
            node.scale = (int32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_ELEMENT_LOGICAL_TYPE)
            parse_logical_type(&field, &node);
    }
    return node;
}

static bool is_primitive(const element *node) {
    return node->physical >= 0 && !node->children;
}

static bool is_converted(const element *node) {
    return node->physical == MD_PQ_INT96 ||
           (node->converted == MD_PQ_CONVERTED_DECIMAL &&
            (node->physical == MD_PQ_INT32 || node->physical == MD_PQ_INT64 ||
             node->physical == MD_PQ_BYTE_ARRAY || node->physical == MD_PQ_FIXED_LEN_BYTE_ARRAY));
}

static uint32_t stored_size(const element *node) {
    static const uint32_t sizes[MD_PQ_FIXED_LEN_BYTE_ARRAY] = {
        [MD_PQ_BOOLEAN] = 1,         [MD_PQ_INT32] = 4, [MD_PQ_INT64] = 8,
        [MD_PQ_INT96] = INT96_BYTES, [MD_PQ_FLOAT] = 4, [MD_PQ_DOUBLE] = 8};
    return node->physical < MD_PQ_FIXED_LEN_BYTE_ARRAY ? sizes[node->physical]
                                                       : (uint32_t)node->length;
}

static md_type primitive_type(const element *node) {
    if (node->physical == MD_PQ_FIXED_LEN_BYTE_ARRAY && node->length <= 0)
        return MD_TYPE_UNSUPPORTED;
    if (is_converted(node))
        return md_decimal_type(node->physical == MD_PQ_INT96 ? 0 : node->scale);
    if (node->physical == MD_PQ_FIXED_LEN_BYTE_ARRAY)
        return node->is_float16 && node->length == FLOAT16_BYTES ? MD_TYPE_FLOAT16 : MD_TYPE_BYTES;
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

md_status md_pq_field_add(md_pq_file *file, md_field field, md_pq_origin origin, md_error *error) {
    MD_TRY(md_vector_push(&file->origins, origin, error));
    return md_vector_push(&file->fields, field, error);
}

md_field *md_pq_field_find(const md_pq_file *file, const char *name) {
    int found = md_fields_find(file->fields.items, file->fields.count, name);
    return found < 0 ? NULL : &file->fields.items[found];
}

static md_status fail_schema(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "the schema in its footer is damaged");
}

/* Where an element stands. The levels count what is above it. */
typedef struct place {
    size_t parent;
    uint64_t depth;
    uint32_t level, repetition, element_level;
    bool is_item;  /* its being repeated has made the list that it is in */
    bool is_entry; /* and that is a map */
} place;

/* Passes over the next element and all below it, as a leaf that cannot be read. */
static md_status refuse(schema_walk *walk, size_t node, const char *reason) {
    walk->file->tree.items[node].refusal = reason;
    for (int64_t left = 1; left > 0; left--) {
        if (walk->next == walk->end)
            return fail_schema(walk->error);
        left += walk->next->children;
        if (is_primitive(walk->next++))
            MD_TRY(md_vector_push(&walk->file->leaves, (md_pq_leaf){.node = node}, walk->error));
    }
    return MD_OK;
}

static md_status add_primitive(schema_walk *walk, size_t node, place at) {
    const element *stored = walk->next;
    md_schema_node *made = &walk->file->tree.items[node];
    made->type = primitive_type(stored);
    if (made->type == MD_TYPE_UNSUPPORTED)
        return refuse(walk, node, "of an unknown type");
    walk->next++;
    md_pq_leaf leaf = {made->path,
                       node,
                       made->type,
                       (uint8_t)stored->physical,
                       .is_list = at.repetition > 0,
                       .is_converted = is_converted(stored),
                       .scale = stored->scale,
                       .size = stored_size(stored),
                       .present_level = at.level,
                       .element_level = at.element_level,
                       .repetition = at.repetition};
    return md_vector_push(&walk->file->leaves, leaf, walk->error);
}

/* In lists from before the three-level form, these names mark a struct of one field. */
static bool names_a_struct(md_cursor name, md_cursor list_name) {
    return md_cursor_equals(name, "array") ||
           (md_cursor_match(&name, list_name.at, list_name.left) &&
            md_cursor_equals(name, "_tuple"));
}

static bool is_map(const element *group) {
    return group->converted == MD_PQ_CONVERTED_MAP ||
           group->converted == MD_PQ_CONVERTED_MAP_KEY_VALUE;
}

/* Whether the next element is a group that stands for the list of its one child. */
static bool wraps_list(const schema_walk *walk) {
    const element *group = walk->next;
    return (group->converted == MD_PQ_CONVERTED_LIST || is_map(group)) && group->children == 1 &&
           group + 1 < walk->end && group[1].repetition == MD_PQ_REPEATED;
}

static md_status add_element(schema_walk *walk, place at);

/* The next element is repeated, and `wrapper` is the group around it or NULL. */
static md_status add_items(schema_walk *walk, const element *wrapper, place at) {
    const element *repeated = walk->next;
    at.level++;
    at.element_level = at.repetition++ ? at.element_level : at.level;
    walk->file->tree.items[at.parent].kind = MD_SCHEMA_LIST;
    walk->file->nodes.items[at.parent].repetition = at.repetition;
    at.is_entry = wrapper && is_map(wrapper) && repeated->children == 2;
    at.is_item = !wrapper || repeated->children != 1 || repeated + 1 == walk->end ||
                 repeated[1].repetition == MD_PQ_REPEATED ||
                 names_a_struct(repeated->name, wrapper->name);
    walk->next += !at.is_item;
    return add_element(walk, at);
}

static md_status fill_node(schema_walk *walk, size_t node, place at, bool is_repeated) {
    const element *stored = walk->next;
    place inside = {node, at.depth + 1, at.level, at.repetition, .element_level = at.element_level};
    if (is_primitive(stored) && !is_repeated)
        return add_primitive(walk, node, at);
    if (!md_schema_allows_depth(at.depth))
        return refuse(walk, node, MD_TOO_DEEP);
    if (is_repeated)
        return add_items(walk, NULL, inside);
    if (wraps_list(walk))
        return add_items(walk, walk->next++, inside);
    if (!stored->children)
        return refuse(walk, node, "an empty struct");
    walk->file->tree.items[node].kind = at.is_entry ? MD_SCHEMA_ENTRY : MD_SCHEMA_STRUCT;
    walk->next++;
    for (int32_t i = 0; i < stored->children; i++)
        MD_TRY(add_element(walk, inside));
    return MD_OK;
}

/* Adds the nodes of the next element. */
static md_status add_element(schema_walk *walk, place at) {
    md_pq_file *file = walk->file;
    const element *stored = walk->next;
    if (stored == walk->end || stored->repetition < MD_PQ_REQUIRED ||
        stored->repetition > MD_PQ_REPEATED)
        return fail_schema(walk->error);
    size_t node = file->tree.count;
    at.level += stored->repetition == MD_PQ_OPTIONAL;
    md_pq_node levels = {at.level, .first_leaf = (int)file->leaves.count};
    MD_TRY(md_schema_add(&file->tree, at.parent, stored->name.at, stored->name.left, &file->arena,
                         walk->error));
    MD_TRY(md_vector_push(&file->nodes, levels, walk->error));
    MD_TRY(fill_node(walk, node, at, stored->repetition == MD_PQ_REPEATED && !at.is_item));
    file->tree.items[node].end = file->tree.count;
    file->nodes.items[node].end_leaf = (int)file->leaves.count;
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
        MD_TRY(add_element(&walk, (place){MD_NO_PARENT, .depth = 1}));
    return walk.next == walk.end ? MD_OK : fail_schema(error);
}

static md_status add_field(void *file, md_field field, md_schema_selection selection,
                           md_error *error) {
    return md_pq_field_add(file, field, (md_pq_origin){.leaf = -1, .selection = selection}, error);
}

/* Parquet has no arrays, so their shapes are in the schema that Arrow leaves. Damage to that is
 * ignored. */
static md_status take_shapes(md_pq_file *file, md_cursor coded, md_error *error) {
    MD_SCOPED_ARENA scratch = {0};
    MD_SCOPED_BY(md_arrow_schema_free) md_arrow_schema arrow = {0};
    md_cursor message = md_text_from_base64(&scratch, coded);
    MD_TRY(md_texts_status(&scratch, error));
    md_arrow_message_size(&message);
    md_status status = md_arrow_schema_parse(
        &arrow, md_flat_table(md_flat_root(&message), MD_ARROW_MESSAGE_HEADER), error);
    for (size_t i = 0; status == MD_OK && i < arrow.fields.count; i++) {
        const md_field *theirs = &arrow.fields.items[i];
        const md_arrow_type *type = &arrow.types.items[arrow.selections.items[i].target];
        md_field *ours = theirs->dims || type->dims ? md_pq_field_find(file, theirs->name) : NULL;
        if (ours && theirs->reason)
            *ours = (md_field){ours->name, .reason = theirs->reason};
        else if (ours && theirs->dims)
            md_field_set_shape(ours,
                               (const int64_t *)md_arena_text(&file->arena, theirs->shape,
                                                              theirs->dims * sizeof(int64_t)),
                               theirs->dims);
    }
    return status == MD_ERROR_MEMORY ? status : md_texts_status(&file->arena, error);
}

md_status md_pq_fields_list(md_pq_file *file, md_cursor features, md_cursor arrow,
                            md_error *error) {
    MD_TRY(md_schema_fields(&file->tree, add_field, file, error));
    bool has_lists = false;
    for (size_t i = 0; i < file->leaves.count; i++)
        has_lists |= file->leaves.items[i].is_list;
    if (has_lists && arrow.left)
        MD_TRY(take_shapes(file, arrow, error));
    MD_TRY(md_features_apply(features, file->fields.items, file->fields.count, &file->features,
                             error));
    for (size_t i = 0; i < file->fields.count; i++) {
        const md_field *field = &file->fields.items[i];
        md_pq_origin *origin = &file->origins.items[i];
        origin->is_assembled = field->type == MD_TYPE_NESTED;
        if (field->type == MD_TYPE_UNSUPPORTED || origin->is_assembled)
            continue;
        origin->leaf = file->nodes.items[origin->selection.target].first_leaf;
        file->leaves.items[origin->leaf].is_array = field->dims > 0;
    }
    return MD_OK;
}
