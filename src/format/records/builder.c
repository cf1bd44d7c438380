#include "format/records/builder.h"

#include "base/utf8.h"
#include "format/records/reserved.h"

#include <inttypes.h>
#include <stdlib.h>

static bool is_name_list(const md_node *list) {
    if (!list || list->kind != MD_NODE_LIST)
        return false;
    for (uint32_t i = 0; i < list->size; i++) {
        const md_node *name = &list->items[i];
        if (!md_node_is_string(name) || !md_is_utf8(name->data, name->size) ||
            memchr(name->data, 0, name->size))
            return false;
    }
    return true;
}

md_status md_record_builder_add_classes(md_record_builder *builder, const md_node *stored,
                                        md_error *error) {
    const md_node *version = md_node_get(stored, MD_RECORD_CLASSES_VERSION_KEY), *names = stored;
    if (version && version->kind == MD_NODE_INTEGER) {
        if (version->integer != MD_RECORD_CLASSES_VERSION)
            return md_fail(error, MD_ERROR_FORMAT,
                           "its class names are stored in version %" PRId64
                           ", which is not known; upgrade minimal-dataset",
                           version->integer);
        names = md_node_get(stored, MD_RECORD_CLASSES_NAMES_KEY);
        if (!is_name_list(names))
            return md_fail(error, MD_ERROR_FORMAT, "its class names are damaged");
    } else if (!is_name_list(names)) {
        return MD_OK;
    }
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < names->size; bytes += names->items[i++].size + UINT64_C(1)) {
        if (bytes > md_limit_get(MD_LIMIT_VALUE_BYTES))
            return md_fail(error, MD_ERROR_FORMAT,
                           "its class names are over the value_bytes limit");
        const char *name =
            md_arena_text(&builder->arena, names->items[i].data, names->items[i].size);
        MD_TRY(name ? md_vector_push(&builder->classes, name, error) : md_fail_memory(error));
    }
    return MD_OK;
}

/* Adds what the file says beside its records. True if some field is the builder's label. */
static bool complete_fields(const md_record_builder *builder, md_index_schema *schema) {
    bool has_label = false;
    for (size_t i = 0; i < schema->fields.count; i++) {
        md_field *field = &schema->fields.items[i];
        md_origin *origin = &schema->origins.items[i];
        field->exif_rotate =
            builder->exif_rotate && (field->is_image || field->type == MD_TYPE_NESTED);
        if (field->type != MD_TYPE_INT64 || field->is_list)
            continue;
        if (strcmp(field->name, MD_RECORD_LABEL) == 0) {
            field->classes = builder->classes.items;
            field->class_count = builder->classes.count;
        }
        if (builder->label_path && origin->part == builder->label_part &&
            strcmp(origin->path, builder->label_path) == 0) {
            origin->kind = MD_ORIGIN_RECORD_LABEL;
            has_label = true;
        }
    }
    return has_label;
}

static void add_sample(md_sample_index_builder *index, int64_t label, const md_record_range *ranges,
                       size_t width) {
    size_t present = 0;
    for (size_t part = 0; part < width; part++)
        present += ranges[part].offset || ranges[part].size;
    md_sample_index_add(index, "", 0, label, present);
    for (size_t part = 0; part < width; part++) {
        md_range range = {ranges[part].offset, ranges[part].size};
        if (range.offset || range.size)
            md_sample_index_add_part(
                index, part,
                &(md_extent){.range = range, .kind = MD_EXTENT_RANGE, .size = range.size});
    }
}

md_status md_record_builder_save(md_record_builder *builder, md_byte_writer *blob,
                                 md_error *error) {
    MD_SCOPED_BY(md_index_schema_free) md_index_schema schema = {.records = builder->coding};
    const char *const *part_names = builder->coding.part_count > 1 ? builder->part_names : NULL;
    MD_TRY(md_record_fields_list(&builder->fields, part_names, &schema, error));
    bool has_label = complete_fields(builder, &schema);
    md_sample_index_builder index = {0};
    for (size_t row = 0; row < builder->rows; row++)
        add_sample(&index, has_label ? builder->labels.items[row] : 0,
                   md_record_builder_range(builder, row, 0), md_record_width(&builder->coding));
    index.identity = 0; /* saved loader states know such a file by its size and rows alone */
    return md_sample_index_save(&index, &schema, blob, error);
}

void md_record_builder_free(md_record_builder *builder) {
    free(builder->ranges.items);
    md_inference_free(&builder->fields.inference);
    free(builder->labels.items);
    free((void *)builder->classes.items);
    md_arena_free(&builder->arena);
}
