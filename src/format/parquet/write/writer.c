/* Writing Parquet. A row group is one of a reader's blocks, so a block is one read; and a wide
 * column has a page for each row, so a sample is one read too. */
#include "base/numbers.h"
#include "format/parquet/write/builder.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Page sizes are 32-bit signed numbers, and a page has a header and levels too. */
    LARGEST_VALUE = INT32_MAX - 1024,
    LONGEST_NAME = 1024,
    /* About what the footer says of a chunk, and what a page of one row adds to it. */
    FOOTER_BYTES_PER_CHUNK = 56,
    BYTES_PER_PAGE = 42,
};

static void parquet_close(md_store *writer) {
    md_pq_builder *builder = (md_pq_builder *)writer;
    for (size_t i = 0; i < builder->columns.count; i++) {
        free(builder->columns.items[i].values.bytes.items);
        free(builder->columns.items[i].sizes.items);
    }
    free(builder->columns.items);
    free(builder->chunks.items);
    free(builder->indexes.bytes.items);
    free(builder->header.bytes.items);
    free(builder->levels.bytes.items);
    md_arena_free(&builder->arena);
}

/* An image that was read from Parquet as "image.bytes" goes back into a struct named "image". */
static const char *name_image(md_pq_builder *builder, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || strcmp(dot, ".bytes") != 0)
        return name;
    const char *stem = md_arena_text(&builder->arena, name, (size_t)(dot - name));
    for (size_t i = 0; stem && i < builder->base.field_count; i++)
        if (strcmp(builder->base.fields[i].name, stem) == 0)
            return name;
    return stem && strcmp(stem, MD_KEY_COLUMN) == 0 ? name : stem;
}

static md_status add_field(md_pq_builder *builder, const md_field *field, md_error *error) {
    if (strlen(field->name) > LONGEST_NAME)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "the name of field \"%.60s...\" is longer than %d bytes; shorten it",
                       field->name, LONGEST_NAME);
    md_pq_column column = {.name = field->name, .field = field, .type = field->type};
    column.role = field->is_list ? MD_PQ_ROLE_LIST : MD_PQ_ROLE_PLAIN;
    if (field->is_image && field->type == MD_TYPE_BYTES) {
        column.role = MD_PQ_ROLE_IMAGE_BYTES;
        column.name = name_image(builder, field->name);
        if (!column.name)
            return md_fail_memory(error);
        MD_TRY(md_vector_push(&builder->columns, column, error));
        column = (md_pq_column){.name = column.name, .role = MD_PQ_ROLE_IMAGE_PATH};
        column.type = MD_TYPE_TEXT;
    }
    return md_vector_push(&builder->columns, column, error);
}

static md_status parquet_open(md_store *writer, md_error *error) {
    md_pq_builder *builder = (md_pq_builder *)writer;
    for (size_t i = 0; i < builder->base.field_count; i++)
        MD_TRY(add_field(builder, &builder->base.fields[i], error));
    md_pq_column key = {.name = MD_KEY_COLUMN, .type = MD_TYPE_TEXT};
    MD_TRY(md_vector_push(&builder->columns, key, error));
    return md_sink_write(builder->base.sink, MD_PQ_MAGIC, MD_PQ_MAGIC_BYTES, error);
}

static md_status flush_group(md_pq_builder *builder, md_error *error) {
    for (size_t i = 0; builder->group_bytes && i < builder->columns.count; i++)
        MD_TRY(md_pq_column_flush(builder, &builder->columns.items[i], error));
    builder->group_bytes = 0;
    builder->base.pending_bytes =
        builder->indexes.bytes.count + builder->chunks.count * FOOTER_BYTES_PER_CHUNK;
    return MD_OK;
}

/* An image's path is given the image, since their struct is null where that is. */
static md_value value_for(const md_pq_builder *builder, const md_pq_column *column, md_value key,
                          const md_value *values) {
    const md_field *field =
        column->role == MD_PQ_ROLE_IMAGE_PATH ? column[-1].field : column->field;
    return field ? values[field - builder->base.fields] : key;
}

static md_status parquet_write(md_store *writer, md_value key, const md_value *values,
                               md_error *error) {
    md_pq_builder *builder = (md_pq_builder *)writer;
    md_pq_column *first = builder->columns.items, *end = first + builder->columns.count;
    uint64_t stored = 0;
    for (const md_pq_column *column = first; column < end; column++) {
        md_value value = value_for(builder, column, key, values);
        uint64_t size = value.state == MD_VALUE_PRESENT ? md_pq_column_measure(column, value) : 0;
        if (size > LARGEST_VALUE)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "field \"%s\" would take %" PRIu64
                           " bytes, and a Parquet value must be under 2 GB",
                           column->name, size);
        stored += size + (size > MD_PQ_WIDE_ROW_BYTES ? BYTES_PER_PAGE : 0);
    }
    uint64_t cost = MD_MAX(stored, builder->columns.count * sizeof(md_value));
    if (builder->group_bytes + cost / 2 > MD_BLOCK_BYTES)
        MD_TRY(flush_group(builder, error));
    for (md_pq_column *column = first; column < end; column++)
        MD_TRY(md_pq_column_add(column, value_for(builder, column, key, values), error));
    builder->group_bytes += cost;
    writer->pending_bytes += stored;
    return MD_OK;
}

static md_status parquet_finish(md_store *writer, md_error *error) {
    md_pq_builder *builder = (md_pq_builder *)writer;
    MD_TRY(flush_group(builder, error));
    /* The offset indexes lie just before the footer, where readers expect them. */
    md_byte_writer *tail = &builder->indexes;
    size_t footer_start = tail->bytes.count;
    md_pq_put_footer(tail, builder, writer->sink->size);
    size_t footer_size = tail->bytes.count - footer_start;
    md_put_le(tail, footer_size, MD_PQ_LENGTH_BYTES);
    md_put_printf(tail, MD_PQ_MAGIC);
    if (footer_size > INT32_MAX)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%s: its footer would be over 2 GB; pass a smaller shard_size",
                       writer->sink->url);
    writer->pending_bytes = 0;
    return md_sink_drain(writer->sink, tail, error);
}

const md_writer_format md_parquet_writer = {
    .size = sizeof(md_pq_builder),
    .extension = ".parquet",
    .open = parquet_open,
    .write = parquet_write,
    .finish = parquet_finish,
    .close = parquet_close,
};
