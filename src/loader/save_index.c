/* Saving all the indexes that a dataset takes: md_dataset_save_index. */
#include "format/index/saved.h"
#include "loader/read.h"

typedef struct saving {
    md_dataset *dataset;
    md_watch watch;
} saving;

static md_status touch_shard(void *context, size_t shard, md_error *error) {
    saving *work = context;
    const md_table *table = work->dataset->table;
    MD_SCOPED_BY(md_layout_free) md_layout layout = {0};
    MD_TRY(md_dataset_lay_out(work->dataset, shard, &layout, error));
    if (table->lazy)
        md_lazy_count_read(table->lazy, shard, table->shards[shard]->info.rows, 0);
    return md_watch_advance(&work->watch, 1, error);
}

md_status md_dataset_save_index(md_dataset *dataset, const char *dest,
                                const md_writer_options *options, md_error *error) {
    static const md_open_options defaults;
    const md_open_options *given = options->storage ? options->storage : &defaults;
    const md_table *table = dataset->table;
    md_view *view;
    MD_TRY(md_view_new(
        &(md_view_options){&dataset, 1, .progress = given->progress, .context = given->context},
        &view, error));
    md_view_release(view);
    saving work = {dataset,
                   {given->progress, .context = given->context, .activity = "indexing",
                    .total = table->shard_count}};
    MD_TRY(md_parallel_run(touch_shard, &work, table->shard_count, MD_LAYOUT_THREADS, &work.watch,
                           error));
    if (table->indexes->is_lossy)
        return md_fail(error, MD_ERROR_STORAGE,
                       "%s: its index cannot be kept: either the storage tells no versions of its "
                       "files, or the cache cannot be written; check cache_dir=",
                       table->shards[0]->info.url);
    return md_saved_indexes_write(table->indexes, dest, options, error);
}
