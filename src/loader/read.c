#include "loader/read.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The newest block is kept whatever its size. */
enum {
    RECENT_BYTES = 128 << 20
};

static md_status read_shard(const md_table *table, size_t number, const int *columns, int64_t row,
                            md_rows *rows, md_error *error) {
    MD_SCOPED_SHARD open = {0};
    MD_TRY(md_table_shard(table, number, &open, error));
    MD_TRY(open.shard->format->read(open.shard, columns, row - table->starts[number], rows, error));
    if (open.holder && rows->count >= MD_MIN(open.shard->info.rows, 2))
        md_lazy_count_read(table->lazy, number, rows->count, md_rows_bytes(rows));
    return open.holder ? md_arena_hold(&rows->arena, open.holder, error) : MD_OK;
}

md_status md_dataset_fill(md_dataset *dataset, int64_t first, md_rows *rows, md_error *error) {
    if (dataset->width == 0)
        return MD_OK;
    size_t number = md_table_shard_of(dataset->table, first);
    const md_shard *shard = dataset->table->shards[number];
    const int *columns = dataset->columns + number * dataset->width;
    MD_TRY(read_shard(dataset->table, number, columns, first, rows, error));
    for (size_t i = 0; dataset->converts[number] && i < dataset->source_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        if (output->origin != MD_ORIGIN_STORED || output->shares_column ||
            columns[output->column] < 0)
            continue;
        const md_field *own = &shard->fields[columns[output->column]];
        if (md_joint_schema_differs(output->decoder.field, own))
            MD_TRY(
                md_joint_schema_convert(output->decoder.field, own, rows, output->column, error));
    }
    return rows->arena.ran_short ? md_fail_memory(error) : MD_OK;
}

md_status md_dataset_read(md_dataset *dataset, int64_t first, int64_t count, md_rows **rows,
                          md_error *error) {
    md_rows *read = md_rows_new(count, dataset->width);
    if (!read)
        return md_fail_memory(error);
    md_status status = md_dataset_fill(dataset, first, read, error);
    if (status == MD_OK)
        *rows = read;
    else
        md_rows_release(read);
    return status;
}

bool md_dataset_copy_row(const md_dataset *dataset, md_row_ref from, md_row_ref to) {
    md_arena *arena = &to.rows->arena;
    for (size_t i = 0; i < dataset->source_count; i++) {
        const md_dataset_output *output = &dataset->outputs[i];
        if (!md_output_has_column(output))
            continue;
        md_value *value = md_rows_at(to.rows, to.row, output->column);
        *value = *md_rows_at(from.rows, from.row, output->column);
        if (value->state == MD_VALUE_BAD)
            value->reason = md_arena_printf(arena, "%s", value->reason);
        else if (value->state != MD_VALUE_NULL && md_field_has_data(output->decoder.field))
            value->data = (uint8_t *)md_arena_text(arena, value->data, value->size);
    }
    return !arena->ran_short;
}

md_status md_dataset_lay_out(md_dataset *dataset, size_t shard, md_layout *layout,
                             md_error *error) {
    int64_t rows = dataset->table->shards[shard]->info.rows;
    if (rows == 0)
        return MD_OK;
    if (dataset->width == 0) { /* nothing is read */
        layout->access = MD_ACCESS_FILES;
        return md_vector_push(&layout->blocks, ((md_block){.rows = rows}), error);
    }
    MD_SCOPED_SHARD open = {0};
    MD_TRY(md_table_shard(dataset->table, shard, &open, error));
    const int *columns = dataset->columns + shard * dataset->width;
    return open.shard->format->layout(open.shard, columns, dataset->width, layout, error);
}

md_status md_dataset_prepare(md_dataset *dataset, int64_t row, md_error *error) {
    if (dataset->width == 0)
        return MD_OK;
    size_t shard = md_table_shard_of(dataset->table, row);
    MD_SCOPED_SHARD open = {0};
    MD_TRY(md_table_shard(dataset->table, shard, &open, error));
    if (atomic_exchange(&dataset->prepared[shard], open.opening) == open.opening)
        return MD_OK;
    MD_SCOPED_BY(md_layout_free) md_layout layout = {.expects_any_run = true};
    return md_dataset_lay_out(dataset, shard, &layout, error);
}

md_status md_dataset_blocks(md_dataset *dataset, size_t shard, const md_shard_blocks **blocks,
                            md_error *error) {
    *blocks = dataset->blocks[shard];
    if (*blocks)
        return MD_OK;
    md_layout layout = {0};
    md_shard_blocks *made = NULL, *earlier = NULL;
    md_status status = md_dataset_lay_out(dataset, shard, &layout, error);
    if (status == MD_OK) {
        made = calloc(1, sizeof *made + (layout.blocks.count + 1) * sizeof *made->starts);
        status = made ? MD_OK : md_fail_memory(error);
    }
    if (status == MD_OK) {
        made->layout = layout;
        for (size_t i = 0; i < layout.blocks.count; i++)
            made->starts[i + 1] = made->starts[i] + layout.blocks.items[i].rows;
        *blocks = made;
        if (atomic_compare_exchange_strong(&dataset->blocks[shard], &earlier, made))
            return MD_OK;
        *blocks = earlier;
    }
    free(layout.blocks.items);
    free(made);
    return status;
}

static md_rows *find_recent(md_dataset *dataset, int64_t first) {
    md_rows *rows = NULL;
    md_lock(dataset);
    for (size_t i = 0; !rows && i < MD_RECENT_BLOCKS && dataset->recent[i].rows; i++) {
        struct md_recent_block block = dataset->recent[i];
        if (block.first == first) {
            rows = md_rows_retain(block.rows);
            memmove(dataset->recent + 1, dataset->recent, i * sizeof block);
            dataset->recent[0] = block;
        }
    }
    md_unlock(dataset);
    return rows;
}

static void keep_recent(md_dataset *dataset, int64_t first, md_rows *rows) {
    struct md_recent_block all[MD_RECENT_BLOCKS + 1] = {{first, md_rows_retain(rows)}};
    size_t kept = 1, bytes = md_rows_bytes(rows);
    md_lock(dataset);
    memcpy(all + 1, dataset->recent, sizeof dataset->recent);
    for (; kept < MD_RECENT_BLOCKS && all[kept].rows; kept++) {
        bytes += md_rows_bytes(all[kept].rows);
        if (bytes > RECENT_BYTES)
            break;
    }
    memset(dataset->recent, 0, sizeof dataset->recent);
    memcpy(dataset->recent, all, kept * sizeof *all);
    md_unlock(dataset);
    for (size_t i = kept; i < MD_COUNT_OF(all); i++)
        md_rows_release(all[i].rows);
}

md_status md_dataset_find(md_dataset *dataset, int64_t index, md_row_ref *found, md_error *error) {
    index = md_table_row(dataset->table, index);
    size_t shard = md_table_shard_of(dataset->table, index);
    const md_shard_blocks *blocks;
    MD_TRY(md_dataset_blocks(dataset, shard, &blocks, error));
    *found = (md_row_ref){0};
    if (blocks->layout.access != MD_ACCESS_BLOCKS)
        return md_dataset_read(dataset, index, 1, &found->rows, error);

    int64_t row = index - dataset->table->starts[shard];
    size_t block = md_find_run(blocks->starts, blocks->layout.blocks.count, row);
    found->row = row - blocks->starts[block];
    int64_t first = index - found->row;
    found->rows = find_recent(dataset, first);
    if (found->rows)
        return MD_OK;
    MD_TRY(md_dataset_read(dataset, first, blocks->layout.blocks.items[block].rows, &found->rows,
                           error));
    keep_recent(dataset, first, found->rows);
    return MD_OK;
}

md_status md_dataset_name_sample(md_dataset *dataset, int64_t index, md_arena *arena,
                                 md_bad_sample *bad, md_error *error) {
    static const int columns[] = {MD_COLUMN_KEY, MD_COLUMN_FILE};
    int64_t row = md_table_row(dataset->table, index);
    size_t number = md_table_shard_of(dataset->table, row);
    const md_shard *shard = dataset->table->shards[number];
    md_rows *rows = md_rows_new(1, MD_COUNT_OF(columns));
    if (!rows)
        return md_fail_memory(error);
    /* The sample's own fault matters more than a failure to name it. */
    bool is_read = read_shard(dataset->table, number, columns, row, rows, error) == MD_OK;
    const md_value *key = &rows->values[0], *file = &rows->values[1];
    bad->index = index;
    bad->key = is_read && key->state == MD_VALUE_PRESENT
                   ? md_arena_text(arena, key->data, key->size)
                   : md_arena_printf(arena, "%" PRId64, index);
    bad->file = is_read && file->state == MD_VALUE_PRESENT
                    ? md_arena_text(arena, file->data, file->size)
                    : md_arena_printf(arena, "%s", shard->info.url);
    md_rows_release(rows);
    return bad->key && bad->file ? MD_OK : md_fail_memory(error);
}
