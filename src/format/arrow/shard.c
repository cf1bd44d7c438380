/* Where a shard's rows lie: its batches, and the blocks that they are cut into. */
#include "format/arrow/shard.h"
#include "base/codec.h"
#include "base/numbers.h"

/* Keeps sums and products of sizes and counts within 64 bits. */
#define LARGEST_COUNT (INT64_C(1) << 46)

md_status md_arrow_add_batch(md_arrow_shard *shard, md_arrow_array *arrays, int64_t rows,
                             md_error *error) {
    int64_t *length = &shard->base.info.rows;
    if (rows < 0 || rows > LARGEST_COUNT - *length)
        return md_fail(error, MD_ERROR_FORMAT, "damaged: it claims too many rows");
    if (!rows)
        return MD_OK;
    MD_TRY(md_vector_push(&shard->batches, arrays, error));
    MD_TRY(md_vector_push(&shard->starts, *length, error));
    *length += rows;
    return MD_OK;
}

void md_arrow_finish(md_arrow_shard *shard) {
    md_shard *base = &shard->base;
    base->object = shard->object;
    base->fields = shard->schema.fields.items;
    base->field_count = shard->schema.fields.count;
    shard->key = md_fields_find_key(base->fields, base->field_count);
}

void md_arrow_close(md_shard *base) {
    md_arrow_shard *shard = (md_arrow_shard *)base;
    for (size_t i = 0; i < shard->imports.count; i++)
        shard->imports.items[i]->release(shard->imports.items[i]);
    md_object_close(shard->object);
    md_arrow_schema_free(&shard->schema);
    free(shard->imports.items);
    free(shard->batches.items);
    free(shard->starts.items);
    free(shard);
}

/* Adds to the cost of a batch. Only the buffers themselves say what they expand to. */
static md_status add_cost(const md_arrow_shard *shard, const md_arrow_array *array, md_block *cost,
                          md_error *error) {
    if (array->dictionary)
        MD_TRY(add_cost(shard, array->dictionary, cost, error));
    *(array->codec == MD_CODEC_NONE ? &cost->bytes : &cost->scratch_bytes) += array->bytes;
    for (size_t i = 0; array->codec != MD_CODEC_NONE && i < array->buffer_count; i++) {
        const md_arrow_buffer *buffer = &array->buffers[i];
        int64_t plain = 0;
        if (buffer->size >= sizeof plain)
            MD_TRY(md_object_read(shard->object, buffer->offset, sizeof plain, &plain, error));
        cost->bytes += plain < 0 ? buffer->size : (uint64_t)MD_MIN(plain, UINT32_MAX);
    }
    return MD_OK;
}

static md_status measure_batch(const md_arrow_shard *shard, size_t batch, const int *columns,
                               size_t width, md_block *cost, md_error *error) {
    bool is_last = batch + 1 == shard->starts.count;
    cost->rows = (is_last ? shard->base.info.rows : shard->starts.items[batch + 1]) -
                 shard->starts.items[batch];
    cost->bytes = (uint64_t)cost->rows * width * sizeof(md_value);
    for (size_t i = 0; i < width; i++) {
        int field = md_arrow_field_of(shard, columns[i]);
        if (field < 0)
            continue;
        size_t target = shard->schema.selections.items[field].target;
        uint64_t before = cost->bytes;
        for (size_t node = target; node < shard->schema.tree.items[target].end; node++)
            MD_TRY(add_cost(shard, &shard->batches.items[batch][node], cost, error));
        if (shard->base.fields[field].type == MD_TYPE_NESTED) /* which is read, and then packed */
            cost->scratch_bytes += 2 * (cost->bytes - before);
    }
    return MD_OK;
}

static md_status add_block(md_layout *layout, md_block block, md_error *error) {
    md_block *last = layout->blocks.count ? &layout->blocks.items[layout->blocks.count - 1] : NULL;
    if (!last || last->bytes + block.bytes / 2 > MD_BLOCK_BYTES)
        return md_vector_push(&layout->blocks, block, error);
    last->rows += block.rows;
    last->bytes += block.bytes;
    last->scratch_bytes = MD_MAX(last->scratch_bytes, block.scratch_bytes);
    return MD_OK;
}

md_status md_arrow_lay_out(md_shard *base, const int *columns, size_t width, md_layout *layout,
                           md_error *error) {
    const md_arrow_shard *shard = (md_arrow_shard *)base;
    layout->access = shard->object ? MD_ACCESS_RANGES : MD_ACCESS_FILES;
    for (size_t batch = 0; batch < shard->batches.count; batch++) {
        md_block whole = {0};
        MD_TRY(measure_batch(shard, batch, columns, width, &whole, error));
        int64_t pieces = MD_CLAMP((int64_t)(whole.bytes / MD_BLOCK_BYTES), 1, whole.rows);
        if (shard->schema.tree.count && shard->batches.items[batch]->codec != MD_CODEC_NONE) {
            layout->access = MD_ACCESS_BLOCKS;
            /* Each piece takes all of the buffers, so it is cut only if its rows outweigh them. */
            uint64_t values = (uint64_t)whole.rows * width * sizeof(md_value);
            pieces = MD_MAX((int64_t)(values / MD_MAX(whole.bytes - values, MD_BLOCK_BYTES)), 1);
            pieces = MD_MIN(pieces, whole.rows);
            whole.bytes = values + (whole.bytes - values) * (uint64_t)pieces;
        }
        for (int64_t i = 0; i < pieces; i++) {
            md_block piece = {whole.rows / pieces + (i < whole.rows % pieces),
                              whole.bytes / (uint64_t)pieces,
                              whole.scratch_bytes / (uint64_t)pieces};
            MD_TRY(add_block(layout, piece, error));
        }
    }
    return MD_OK;
}
