/* Both forms name a type by the C data interface's format string. */
#include "format/arrow/schema.h"

#include "base/numbers.h"
#include "base/text.h"
#include "format/columnar/decimal.h"

#include <stdio.h>

#define EXTENSION_NAME "ARROW:extension:name"
#define EXTENSION_METADATA "ARROW:extension:metadata"

enum {
    SCHEMA_ENDIANNESS,
    SCHEMA_FIELDS,
    SCHEMA_METADATA,

    FIELD_NAME = 0,
    FIELD_TYPE_KIND = 2,
    FIELD_TYPE,
    FIELD_DICTIONARY,
    FIELD_CHILDREN,
    FIELD_METADATA,

    TYPE_INT = 2,
    TYPE_FLOAT,
    TYPE_DECIMAL = 7,
    TYPE_DATE,
    TYPE_TIME,
    TYPE_UNION = 14,
    TYPE_FIXED_BINARY,
    TYPE_FIXED_LIST,

    LEAST_FIELD_BYTES = 8,
    FORMAT_BYTES = 48,
};

/* By how a format begins. The first that fits counts. */
static const struct {
    const char *format;
    md_arrow_layout layout;
    uint32_t buffers, width;
    md_type type;
    const char *refusal;
} formats[] = {
    {"n", MD_ARROW_NULLS, 0, 0, MD_TYPE_INT32, NULL}, /* as in Parquet */
    {"b", MD_ARROW_BITS, 2, 0, MD_TYPE_BOOL, NULL},
    {"c", MD_ARROW_FIXED, 2, 1, MD_TYPE_INT8, NULL},
    {"C", MD_ARROW_FIXED, 2, 1, MD_TYPE_UINT8, NULL},
    {"s", MD_ARROW_FIXED, 2, 2, MD_TYPE_INT16, NULL},
    {"S", MD_ARROW_FIXED, 2, 2, MD_TYPE_UINT16, NULL},
    {"i", MD_ARROW_FIXED, 2, 4, MD_TYPE_INT32, NULL},
    {"I", MD_ARROW_FIXED, 2, 4, MD_TYPE_UINT32, NULL},
    {"l", MD_ARROW_FIXED, 2, 8, MD_TYPE_INT64, NULL},
    {"L", MD_ARROW_FIXED, 2, 8, MD_TYPE_UINT64, NULL},
    {"e", MD_ARROW_FIXED, 2, 2, MD_TYPE_FLOAT16, NULL},
    {"f", MD_ARROW_FIXED, 2, 4, MD_TYPE_FLOAT32, NULL},
    {"g", MD_ARROW_FIXED, 2, 8, MD_TYPE_FLOAT64, NULL},
    {"w:", MD_ARROW_FIXED, 2, 0, MD_TYPE_BYTES, NULL},
    {"d:", MD_ARROW_DECIMALS, 2, 16, MD_TYPE_FLOAT64, NULL},
    {"z", MD_ARROW_STRINGS, 3, 4, MD_TYPE_BYTES, NULL},
    {"Z", MD_ARROW_STRINGS, 3, 8, MD_TYPE_BYTES, NULL},
    {"u", MD_ARROW_STRINGS, 3, 4, MD_TYPE_TEXT, NULL},
    {"U", MD_ARROW_STRINGS, 3, 8, MD_TYPE_TEXT, NULL},
    {"vz", MD_ARROW_VIEWS, 2, 16, MD_TYPE_BYTES, NULL},
    {"vu", MD_ARROW_VIEWS, 2, 16, MD_TYPE_TEXT, NULL},
    {"ti", MD_ARROW_OTHER, 2, 0, 0, "an interval"},
    {"tdD", MD_ARROW_FIXED, 2, 4, MD_TYPE_INT32, NULL},
    {"tts", MD_ARROW_FIXED, 2, 4, MD_TYPE_INT32, NULL},
    {"ttm", MD_ARROW_FIXED, 2, 4, MD_TYPE_INT32, NULL},
    {"t", MD_ARROW_FIXED, 2, 8, MD_TYPE_INT64, NULL},
    {"+l", MD_ARROW_LISTS, 2, 4, 0, NULL},
    {"+m", MD_ARROW_LISTS, 2, 4, 0, NULL},
    {"+L", MD_ARROW_LISTS, 2, 8, 0, NULL},
    {"+w:", MD_ARROW_FIXED_LISTS, 1, 0, 0, NULL},
    {"+s", MD_ARROW_STRUCTS, 1, 0, 0, NULL},
    {"+us", MD_ARROW_OTHER, 1, 0, 0, "a union"},
    {"+ud", MD_ARROW_OTHER, 2, 0, 0, "a union"},
    {"+r", MD_ARROW_OTHER, 0, 0, 0, "run-end encoded"},
    {"+v", MD_ARROW_OTHER, 3, 0, 0, "a list view"},
};

/* What either form says of one node. */
typedef struct description {
    md_cursor name, extension, extension_metadata;
    const char *format, *index_format; /* the second is NULL unless it has a dictionary */
    int64_t dictionary_id;
    uint64_t children;
} description;

static md_status fail_schema(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "its schema is damaged, or has a type that is unknown");
}

static size_t find_format(const char *format) {
    size_t found = 0;
    while (found < MD_COUNT_OF(formats) && !md_text_starts(format, formats[found].format))
        found++;
    return found;
}

/* Those after the colon: a width, or a decimal's precision, scale and bits. */
static bool take_parameters(const char *format, md_arrow_type *type, md_schema_node *node) {
    char *rest = strchr(format, ':');
    if (!rest || format[0] == 't' || type->layout == MD_ARROW_OTHER)
        return true;
    long width = strtol(rest + 1, &rest, 10);
    if (type->layout == MD_ARROW_DECIMALS) {
        type->scale = *rest ? (int32_t)strtol(rest + 1, &rest, 10) : 0;
        width = *rest ? strtol(rest + 1, NULL, 10) / 8 : type->width;
        node->type = md_decimal_type(type->scale);
    }
    type->width = (uint32_t)width;
    return width >= 0 && width <= INT32_MAX;
}

static void take_tensor(md_arrow_schema *schema, const description *given, md_arrow_type *type,
                        md_schema_node *node) {
    md_json metadata, order = {0}, axis;
    md_field tensor = {0};
    if (!md_cursor_equals(given->extension, "arrow.fixed_shape_tensor") ||
        !md_json_parse(given->extension_metadata.at, given->extension_metadata.left, &metadata))
        return;
    md_shape_from_json(metadata, &schema->arena, &tensor);
    type->shape = tensor.shape;
    type->dims = tensor.dims;
    md_json_find(metadata, "permutation", &order);
    int64_t expected = 0, number;
    for (md_json_walk walk = md_json_items(order); md_json_next(&walk, NULL, &axis);)
        if (!md_json_integer(axis, &number) || number != expected++)
            node->refusal = "a tensor whose axes are stored in another order";
}

/* Leaves in `given` the number of children that the caller is to add. */
static md_status add_node(md_arrow_schema *schema, size_t parent, uint64_t depth,
                          description *given, md_error *error) {
    size_t found = find_format(given->format);
    size_t index = find_format(given->index_format ? given->index_format : "i");
    if (MD_MAX(found, index) == MD_COUNT_OF(formats) || !md_type_is_integer(formats[index].type))
        return fail_schema(error);
    MD_TRY(md_schema_add(&schema->tree, parent, given->name.at, given->name.left, &schema->arena,
                         error));
    md_schema_node *node = &schema->tree.items[schema->tree.count - 1];
    md_arrow_type type = {formats[found].layout, formats[found].buffers, formats[found].width,
                          .dictionary_id = given->dictionary_id};
    node->type = formats[found].type;
    node->refusal = formats[found].refusal;
    bool is_list = type.layout == MD_ARROW_LISTS || type.layout == MD_ARROW_FIXED_LISTS;
    bool is_leaf = given->format[0] != '+';
    if (!take_parameters(given->format, &type, node) || (is_list && given->children != 1) ||
        (is_leaf && given->children))
        return fail_schema(error);
    if (given->index_format) {
        type.index_type = formats[index].type;
        node->refusal = is_leaf ? node->refusal : "a dictionary of nested values";
        given->children = 0;
    } else if (!is_leaf) {
        node->kind = is_list ? MD_SCHEMA_LIST : MD_SCHEMA_STRUCT;
    }
    if (given->children && !md_schema_allows_depth(depth))
        return md_fail(error, MD_ERROR_FORMAT, "its schema is " MD_TOO_DEEP);
    take_tensor(schema, given, &type, node);
    return md_vector_push(&schema->types, type, error);
}

static void end_node(md_arrow_schema *schema, size_t node, const description *given) {
    md_schema_node *nodes = schema->tree.items;
    size_t end = nodes[node].end = schema->tree.count, key = node + 2;
    if (strcmp(given->format, "+m") == 0 && key < end && nodes[node + 1].kind == MD_SCHEMA_STRUCT &&
        nodes[key].end < end && nodes[nodes[key].end].end == end)
        nodes[node + 1].kind = MD_SCHEMA_ENTRY;
}

/* Lists of a fixed size, one within another, are arrays too. */
static md_status add_field(void *context, md_field field, md_schema_selection selection,
                           md_error *error) {
    md_arrow_schema *schema = context;
    const md_arrow_type *types = &schema->types.items[selection.target];
    const md_schema_node *nodes = &schema->tree.items[selection.target];
    size_t dims = 0;
    while (nodes[dims].kind == MD_SCHEMA_LIST && types[dims].layout == MD_ARROW_FIXED_LISTS)
        dims++;
    if (types->dims) {
        md_field_set_shape(&field, types->shape, types->dims);
    } else if (dims > 1 && dims < MD_MAX_DIMS && nodes[dims].kind == MD_SCHEMA_LEAF) {
        int64_t *shape = md_arena_zeroed(&schema->arena, dims, sizeof *shape);
        for (size_t axis = 0; shape && axis < dims; axis++)
            shape[axis] = types[axis].width;
        md_field_set_shape(&field, shape, dims);
    }
    MD_TRY(md_vector_push(&schema->selections, selection, error));
    return md_vector_push(&schema->fields, field, error);
}

static md_status finish(md_arrow_schema *schema, md_cursor features, md_error *error) {
    MD_TRY(md_schema_fields(&schema->tree, add_field, schema, error));
    MD_TRY(md_texts_status(&schema->arena, error));
    return md_features_apply(features, schema->fields.items, schema->fields.count,
                             &schema->features, error);
}

void md_arrow_schema_free(md_arrow_schema *schema) {
    free(schema->tree.items);
    free(schema->types.items);
    free(schema->fields.items);
    free(schema->selections.items);
    md_features_release(schema->features);
    md_arena_free(&schema->arena);
}

/* ---- From a flatbuffer ---- */

static const char *integer_format(md_flat type) {
    static const char *const sizes[][2] = {
        [1] = {"C", "c"}, [2] = {"S", "s"}, [4] = {"I", "i"}, [8] = {"L", "l"}};
    uint64_t size = md_flat_number(type, 0, sizeof(int32_t), 0) / 8;
    return size < MD_COUNT_OF(sizes) && sizes[size][0]
               ? sizes[size][md_flat_number(type, 1, 1, 0) != 0]
               : "";
}

static const char *stored_format(md_flat field, char text[FORMAT_BYTES]) {
    /* In the order of the union Type. Those with parameters have none here. */
    static const char *const plain[] = {"",  "n", "",   "",   "z",  "u",  "b",  "",   "",
                                        "",  "t", "ti", "+l", "+s", "",   "",   "",   "+m",
                                        "t", "Z", "U",  "+L", "+r", "vz", "vu", "+v", "+v"};
    static const char *const floats[] = {"e", "f", "g", ""};
    uint64_t kind = md_flat_number(field, FIELD_TYPE_KIND, 1, 0);
    md_flat type = md_flat_table(field, FIELD_TYPE);
    switch (kind) {
    case TYPE_INT:
        return integer_format(type);
    case TYPE_FLOAT:
        return floats[md_flat_number(type, 0, sizeof(int16_t), 0) % MD_COUNT_OF(floats)];
    case TYPE_DECIMAL:
        snprintf(text, FORMAT_BYTES, "d:0,%d,%d", (int)md_flat_number(type, 1, sizeof(int32_t), 0),
                 (int)md_flat_number(type, 2, sizeof(int32_t), 128));
        return text;
    case TYPE_DATE: /* days, or else milliseconds */
        return md_flat_number(type, 0, sizeof(int16_t), 1) ? "l" : "i";
    case TYPE_TIME:
        return md_flat_number(type, 1, sizeof(int32_t), 32) == 32 ? "i" : "l";
    case TYPE_UNION:
        return md_flat_number(type, 0, sizeof(int16_t), 0) ? "+ud" : "+us";
    case TYPE_FIXED_BINARY:
    case TYPE_FIXED_LIST:
        snprintf(text, FORMAT_BYTES, "%sw:%d", kind == TYPE_FIXED_LIST ? "+" : "",
                 (int)md_flat_number(type, 0, sizeof(int32_t), 0));
        return text;
    default:
        return kind < MD_COUNT_OF(plain) ? plain[kind] : "";
    }
}

static md_cursor stored_metadata(md_flat owner, unsigned id, const char *key) {
    md_flat pairs = md_flat_tables(owner, id);
    for (uint64_t i = 0; i < pairs.count; i++)
        if (md_cursor_equals(md_flat_bytes(md_flat_item(pairs, i), 0, 1), key))
            return md_flat_bytes(md_flat_item(pairs, i), 1, 1);
    return (md_cursor){0};
}

static md_status parse_fields(md_arrow_schema *schema, md_flat fields, size_t parent,
                              uint64_t depth, md_error *error) {
    for (uint64_t i = 0; i < fields.count; i++) {
        md_flat field = md_flat_item(fields, i), children = md_flat_tables(field, FIELD_CHILDREN);
        md_flat dictionary = md_flat_table(field, FIELD_DICTIONARY),
                index = md_flat_table(dictionary, 1);
        char text[FORMAT_BYTES];
        description given = {
            .name = md_flat_bytes(field, FIELD_NAME, 1),
            .extension = stored_metadata(field, FIELD_METADATA, EXTENSION_NAME),
            .extension_metadata = stored_metadata(field, FIELD_METADATA, EXTENSION_METADATA),
            .format = stored_format(field, text),
            .index_format = index.at        ? integer_format(index)
                            : dictionary.at ? "i"
                                            : NULL,
            .dictionary_id = (int64_t)md_flat_number(dictionary, 0, sizeof(int64_t), 0),
            .children = children.count,
        };
        size_t node = schema->tree.count;
        /* Tables that share their children could stand for a tree of any size. */
        if (fields.buffer->failed || node > fields.buffer->left / LEAST_FIELD_BYTES)
            return fail_schema(error);
        MD_TRY(add_node(schema, parent, depth, &given, error));
        children.count = given.children;
        MD_TRY(parse_fields(schema, children, node, depth + 1, error));
        end_node(schema, node, &given);
    }
    return MD_OK;
}

md_status md_arrow_schema_parse(md_arrow_schema *schema, md_flat stored, md_error *error) {
    if (md_flat_number(stored, SCHEMA_ENDIANNESS, sizeof(int16_t), 0))
        return md_fail(error, MD_ERROR_FORMAT, "it is damaged, or big-endian");
    MD_TRY(parse_fields(schema, md_flat_tables(stored, SCHEMA_FIELDS), MD_NO_PARENT, 1, error));
    md_cursor features = stored_metadata(stored, SCHEMA_METADATA, MD_HUGGINGFACE_METADATA);
    return !stored.at || stored.buffer->failed ? fail_schema(error)
                                               : finish(schema, features, error);
}

/* ---- From the C data interface ---- */

static md_cursor given_metadata(const struct ArrowSchema *owner, const char *key) {
    md_cursor pairs = md_cursor_over(owner->metadata, owner->metadata ? SIZE_MAX : 0);
    for (uint64_t left = md_cursor_le(&pairs, sizeof(int32_t)); left > 0; left--) {
        md_cursor name = md_cursor_split(&pairs, md_cursor_le(&pairs, sizeof(int32_t)));
        md_cursor value = md_cursor_split(&pairs, md_cursor_le(&pairs, sizeof(int32_t)));
        if (md_cursor_equals(name, key))
            return value;
    }
    return (md_cursor){0};
}

static md_status import_children(md_arrow_schema *schema, const struct ArrowSchema *owner,
                                 size_t parent, uint64_t depth, md_error *error) {
    for (int64_t i = 0; i < owner->n_children; i++) {
        const struct ArrowSchema *field = owner->children[i];
        const struct ArrowSchema *values = field->dictionary ? field->dictionary : field;
        const char *name = md_text_or_empty(field->name);
        description given = {
            .name = md_cursor_over(name, strlen(name)),
            .extension = given_metadata(field, EXTENSION_NAME),
            .extension_metadata = given_metadata(field, EXTENSION_METADATA),
            .format = values->format,
            .index_format = field->dictionary ? field->format : NULL,
            .children = (uint64_t)values->n_children,
        };
        size_t node = schema->tree.count;
        MD_TRY(add_node(schema, parent, depth, &given, error));
        MD_TRY(import_children(schema, field, node, depth + 1, error));
        end_node(schema, node, &given);
    }
    return MD_OK;
}

md_status md_arrow_schema_import(md_arrow_schema *schema, const struct ArrowSchema *given,
                                 md_error *error) {
    if (strcmp(given->format, "+s") != 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "it is one column, and not a table");
    MD_TRY(import_children(schema, given, MD_NO_PARENT, 1, error));
    return finish(schema, given_metadata(given, MD_HUGGINGFACE_METADATA), error);
}
