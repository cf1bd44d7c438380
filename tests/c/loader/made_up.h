/* A view of a format that is made up here, whose reads can fail or stick. */
#ifndef MD_TESTS_LOADER_MADE_UP_H
#define MD_TESTS_LOADER_MADE_UP_H

#include "../check.h"
#include "loader/view.h"

#include <unistd.h>

enum {
    ROWS = 600,
    BLOCK_ROWS = 20,
    BLOCK_BYTES = 8192,
    BAD_EVERY = 97
};

/* Row i holds 3 * i. */
static struct {
    md_access access;
    bool has_bad_rows;
    _Atomic int64_t failing_row, rows_read, slow_every;
    atomic_bool is_stuck;
} source;

static inline md_status lay_out(md_shard *shard, const int *columns, size_t width,
                                md_layout *layout, md_error *error) {
    (void)shard, (void)columns, (void)width;
    layout->access = source.access;
    for (int i = 0; i < ROWS / BLOCK_ROWS; i++)
        MD_TRY(md_vector_push(&layout->blocks, ((md_block){BLOCK_ROWS, BLOCK_BYTES, 0}), error));
    return MD_OK;
}

static inline bool is_bad(int64_t row) {
    return source.has_bad_rows && row % BAD_EVERY == 0;
}

static inline md_status read_rows(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                                  md_error *error) {
    (void)shard;
    while (source.is_stuck)
        usleep(1000);
    if (source.slow_every && first % source.slow_every == 0)
        usleep(150000);
    if (first % 140 == 0)
        usleep(500); /* so that reads end out of order, and more threads start */
    if (columns[0] != 0)
        return MD_OK;
    if (source.failing_row >= first && source.failing_row < first + rows->count)
        return md_fail(error, MD_ERROR_STORAGE, "the disk is gone");
    source.rows_read += rows->count;
    for (int64_t i = 0; i < rows->count; i++)
        *md_rows_at(rows, i, 0) =
            is_bad(first + i) ? md_value_bad("it is spoiled") : md_value_integer(3 * (first + i));
    return MD_OK;
}

static inline void close_shard(md_shard *shard) {
    (void)shard;
}

static inline md_view *open_view(void) {
    static const md_format format = {
        .name = "made-up", .layout = lay_out, .read = read_rows, .close = close_shard};
    static const md_field field = {.name = "value", .type = MD_TYPE_INT64};
    static md_shard shard = {.format = &format,
                             .info = {.url = "made-up", .rows = ROWS},
                             .fields = &field,
                             .field_count = 1};
    md_table *table; /* a real one, whose only shard is then exchanged */
    CHECK_OK(md_table_open_files(&(const char *){"unread.jpg"}, NULL, 1, &table, &check_error));
    md_joint_schema_free(&table->schema);
    table->schema = (md_joint_schema){0};
    table->shards[0]->format->close(table->shards[0]);
    static md_object object = {.url = "made-up", .version = 1};
    object.storage = table->storage;
    shard.object = &object;
    table->shards[0] = &shard;
    table->length = table->starts[1] = ROWS;
    CHECK_OK(md_joint_schema_join(&table->schema, table->shards, 1, &check_error));

    md_output outputs[] = {{.field = "value"}, {.field = "__index__"}};
    md_dataset *dataset;
    CHECK_OK(md_dataset_new(table, outputs, 2, ROWS, &dataset, &check_error));
    md_view *view;
    CHECK_OK(md_view_new(&(md_view_options){&dataset, .part_count = 1}, &view, &check_error));
    md_dataset_release(dataset);
    md_table_release(table);
    return view;
}

#endif
