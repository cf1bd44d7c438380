#include "field/files.h"

#include "base/numbers.h"
#include "field/nested.h"

bool md_files_suit(const md_field *field, const md_output *output) {
    (void)output;
    return field->type == MD_TYPE_BYTES || field->type == MD_TYPE_TEXT ||
           field->type == MD_TYPE_NESTED;
}

typedef struct list_decoding {
    const md_decoder *decoder;
    md_sample_context *sample;
} list_decoding;

/* Through columns of one slot. An image with variants becomes a list of those. */
static md_status decode_item(void *context, const md_node *node, md_arena *arena, md_array *item,
                             md_error *error) {
    const list_decoding *list = context;
    const md_node *bytes = md_node_get(node, "bytes"), *path = md_node_get(node, "path");
    node = bytes && bytes->kind != MD_NODE_NULL ? bytes : path ? path : node;
    if (!md_node_is_string(node))
        return md_fail(error, MD_ERROR_SAMPLE, "its list has %s in place of an image",
                       md_node_describe(node));
    const md_decoder_kind *kind = list->decoder->kind;
    size_t variants =
        kind->count_members
            ? kind->count_members(md_decoder_transform(list->decoder, list->sample->transform))
            : 0;
    size_t count = MD_MAX(variants, 1);
    md_column *columns = md_arena_zeroed(arena, count, sizeof *columns);
    md_array *results = md_arena_zeroed(arena, count, sizeof *results);
    if (!columns || !results)
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        columns[i] =
            (md_column){.info.collation = MD_COLLATE_LIST, .length = 1, .items = &results[i]};
    md_value value = md_node_as_value(node);
    md_status status = md_files_decode(list->decoder, list->sample, md_node_type(node), &value,
                                       (md_slot){columns, 0}, error);
    for (size_t i = 0; i < count; i++) {
        if (status == MD_OK)
            status = md_arena_hold(arena, results[i].owner, error);
        md_buffer_release(results[i].owner);
    }
    *item = variants
                ? (md_array){MD_TYPE_LIST,  1, {(int64_t)count}, results, count * sizeof *results,
                             results->owner}
                : *results;
    return status;
}

md_status md_files_decode(const md_decoder *decoder, md_sample_context *sample, md_type type,
                          const md_value *value, md_slot slot, md_error *error) {
    if (type == MD_TYPE_NESTED)
        return md_nested_decode(decoder, value, decode_item, &(list_decoding){decoder, sample},
                                slot, error);
    if (type == MD_TYPE_BYTES)
        return decoder->kind->decode(decoder, sample, value, slot, error);
    MD_SCOPED_BUFFER *file = NULL;
    MD_TRY(sample->read_file(sample->files, *value, &file, error));
    md_value contents = md_value_bytes(file->data, file->size);
    md_status status = decoder->kind->decode(decoder, sample, &contents, slot, error);
    if (status == MD_ERROR_SAMPLE)
        md_error_locate(error, "%.*s", (int)value->size, value->data);
    return status;
}
