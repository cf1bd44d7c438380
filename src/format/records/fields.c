#include "format/records/fields.h"

#include "base/magic.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "format/records/reserved.h"
#include "format/value/npy.h"
#include "format/value/text.h"

enum {
    /* Maps whose keys are data would otherwise make fields without end. */
    MAX_FIELDS = 4096,
    LONGEST_PATH = 256,
    FILE_HEADER_BYTES = 128,
    MEASURED_ITEMS = 1024,
    LARGEST_SHARE = 16 * MD_SHARE_UNIT,
};

typedef struct record_walk {
    md_schema_inference *inference;
    md_arena *arena;
    char path[LONGEST_PATH];
    size_t steps_left; /* a pickle can repeat one map exponentially often */
    md_error *error;
} record_walk;

static unsigned kind_bits(const md_node *node) {
    bool is_negative = node->kind == MD_NODE_INTEGER && node->integer < 0;
    return 1U << node->kind | (is_negative ? MD_KINDS_NEGATIVE : 0);
}

/* About the size of its MessagePack, as far as `steps` allow a look. */
static uint64_t nested_bytes(const md_node *node, size_t *steps) {
    bool has_items = node->kind >= MD_NODE_LIST && node->kind <= MD_NODE_PIXELS;
    uint64_t bytes = sizeof(int64_t) + (has_items ? 0 : node->size);
    for (uint32_t i = 0; has_items && i<node->size && * steps> 0; i++) {
        --*steps;
        bytes += nested_bytes(&node->items[i], steps);
    }
    return bytes;
}

static void count_container(md_field_stats *stats, const md_node *node) {
    bool is_list = node->kind != MD_NODE_MAP;
    unsigned kinds = is_list ? 0 : kind_bits(node);
    for (uint32_t i = 0; node->kind == MD_NODE_LIST && i < node->size; i++)
        kinds |= node->items[i].kind == MD_NODE_NULL ? 0 : kind_bits(&node->items[i]);
    stats->bytes += md_field_stats_count(stats, kinds, is_list, NULL) == MD_FAMILY_NESTED
                        ? nested_bytes(node, &(size_t){MEASURED_ITEMS})
                        : node->size * sizeof(int64_t);
}

static void inspect_string(md_field_stats *stats, const md_node *node) {
    bool is_array = node->kind == MD_NODE_ARRAY || node->kind == MD_NODE_PIXELS;
    stats->bytes += is_array ? FILE_HEADER_BYTES + node->items[MD_ARRAY_DATA].size : node->size;
    if (node->kind == MD_NODE_STRING && md_is_utf8(node->data, node->size))
        return;
    stats->blobs++;
    if (is_array ? node->kind == MD_NODE_ARRAY : md_npy_recognise(node->data, node->size))
        stats->arrays++;
    else
        stats->images += is_array || md_is_common_image(node->data, node->size);
}

static md_status count_leaf(record_walk *state, md_node node, size_t path_size, bool is_position) {
    md_cursor path = md_cursor_over(state->path, path_size);
    md_field_stats *stats = md_inference_find(state->inference, path);
    if (!stats) {
        if (state->inference->stats.count == MAX_FIELDS || !md_is_printable(path))
            return MD_OK;
        MD_TRY(md_inference_add(state->inference, path,
                                (md_field_stats){.is_position = is_position}, &stats,
                                state->error));
    }
    md_status status = md_node_restore(&node, state->arena, state->error);
    if (status != MD_OK || node.kind == MD_NODE_NULL)
        return status == MD_ERROR_MEMORY ? status : MD_OK;
    if (node.kind == MD_NODE_LIST || node.kind == MD_NODE_MAP || md_node_is_empty_list(&node))
        count_container(stats, &node);
    else if (md_field_stats_count(stats, kind_bits(&node), false, md_node_describe(&node)) ==
             MD_FAMILY_STRING)
        inspect_string(stats, &node);
    return MD_OK;
}

/* Visits a map or a tuple, whose path with its last dot is the first `used` bytes of the walk's. */
static md_status visit_items(record_walk *state, const md_node *parent, size_t used) {
    bool is_map = parent->kind == MD_NODE_MAP;
    for (uint32_t i = 0; i < parent->size && state->steps_left; i++) {
        state->steps_left--;
        md_node key = is_map ? parent->items[i++] : md_node_integer(i);
        char digits[MD_NODE_DIGITS];
        md_cursor name = md_node_name(&key, digits);
        if (!name.left || name.left >= LONGEST_PATH - used ||
            md_node_reads(&key, MD_RECORD_CLASSES) || md_node_reads(&key, MD_RECORD_LENGTH) ||
            md_node_reads(&key, MD_RECORD_EXIF_ROTATE))
            continue;
        memcpy(state->path + used, name.at, name.left);
        size_t size = used + name.left;
        state->path[size] = '.';
        MD_TRY(count_leaf(state, parent->items[i], size, !is_map));
        if (parent->items[i].kind == MD_NODE_MAP)
            MD_TRY(visit_items(state, &parent->items[i], size + 1));
    }
    return MD_OK;
}

md_status md_record_fields_add(md_record_fields *fields, uint32_t part, const md_record *record,
                               size_t size, md_error *error) {
    record_walk state = {.inference = &fields->inference,
                         .arena = record->arena,
                         .path = {(char)('a' + part)},
                         .steps_left = MAX_FIELDS,
                         .error = error};
    fields->record_bytes[part] += size;
    if (md_node_is_tuple(&record->root))
        fields->tuple_size = MD_MAX(fields->tuple_size, record->root.size);
    else if (record->root.kind != MD_NODE_MAP)
        return count_leaf(&state, record->root, 1, false);
    return visit_items(&state, &record->root, 1);
}

static bool has_name(const md_index_schema *schema, const char *name) {
    for (size_t i = 0; i < schema->fields.count; i++)
        if (strcmp(schema->fields.items[i].name, name) == 0)
            return true;
    return false;
}

/* The name for a bare value or for a tuple's item, or else its path. Each is given once. */
static const char *usual_name(const md_record_fields *fields, const md_field *field,
                              const char *path, const md_index_schema *earlier) {
    bool is_second_of_two = fields->tuple_size == 2 && strcmp(path, "1") == 0;
    if (field->is_image && !has_name(earlier, "image"))
        return "image";
    if (!*path)
        return "value";
    bool is_label = (field->type == MD_TYPE_INT64 && !field->is_list) ||
                    (is_second_of_two && field->type != MD_TYPE_BYTES && !field->is_redundant);
    return is_label && !has_name(earlier, MD_RECORD_LABEL) ? MD_RECORD_LABEL : path;
}

md_status md_record_fields_list(md_record_fields *fields, const char *const *part_names,
                                md_index_schema *schema, md_error *error) {
    md_schema_inference *found = &fields->inference;
    for (size_t i = 0; i < found->stats.count; i++) {
        const md_field_stats *stats = &found->stats.items[i];
        const char *path = found->paths.texts.items[i] + 1;
        size_t part = (size_t)(path[-1] - 'a');
        md_field field;
        if (!md_field_stats_type(*stats, &field))
            continue;
        field.name = path;
        if (part_names)
            field.name = md_arena_printf(&found->paths.arena, "%s%s%s", part_names[part],
                                         *path ? "." : "", path);
        else if (stats->is_position || !*path)
            field.name = usual_name(fields, &field, path, schema);
        if (!field.name)
            return md_fail_memory(error);
        /* It names the samples, and is no field of the user's. */
        if (strcmp(field.name, MD_RECORD_KEY) == 0) {
            schema->key_path = MD_RECORD_KEY;
            continue;
        }
        /* Records of several shapes can claim one name; the first keeps it. */
        if (has_name(schema, field.name))
            continue;
        if (!schema->key_path && strcmp(field.name, "key") == 0 && field.type == MD_TYPE_TEXT)
            schema->key_path = path;
        uint64_t share = stats->bytes * MD_SHARE_UNIT / MD_MAX(fields->record_bytes[part], 1);
        md_origin origin = {MD_ORIGIN_RECORD, part, path,
                            (uint32_t)MD_MIN(share + (stats->bytes > 0), LARGEST_SHARE)};
        MD_TRY(md_index_schema_add(schema, field, origin, error));
    }
    return MD_OK;
}
