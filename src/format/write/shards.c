/* A dataset as numbered files of about one size. */
#include "format/write/store.h"
#include "format/write/values.h"

#include <stdio.h>

typedef struct shards {
    md_store base;
    char name[128];
    md_sink *sink;
    md_shard_writer *writer;
    int64_t first_row; /* of the open shard */
} shards;

md_status md_store_keep(const md_store *store, const char *name, md_sink **sink, int64_t samples,
                        md_error *error) {
    md_manifest_file file = {.name = name, .size = (*sink)->size, .samples = samples};
    MD_TRY(md_sink_finish(*sink, error));
    md_sink_close(*sink);
    *sink = NULL;
    return md_manifest_add(store->manifest, file, error);
}

static md_status begin_shard(md_store *store, md_error *error) {
    shards *work = (shards *)store;
    snprintf(work->name, sizeof work->name, "part-%05zu%s%s", store->manifest->files.count,
             store->publication->tag, store->format->extension);
    work->first_row = store->rows;
    MD_TRY(md_store_create(store, work->name, &work->sink, error));
    md_shard_writer base = {
        .sink = work->sink, .fields = store->fields, .field_count = store->field_count};
    return store->format->open(&base, &work->writer, error);
}

static md_status end_shard(md_store *store, md_error *error) {
    shards *work = (shards *)store;
    MD_TRY(store->format->finish(work->writer, error));
    store->format->close(work->writer);
    work->writer = NULL;
    return md_store_keep(store, work->name, &work->sink, store->rows - work->first_row, error);
}

static md_status shards_write(md_store *store, md_value key, const md_value *values,
                              md_error *error) {
    shards *work = (shards *)store;
    uint64_t size = work->sink->size + work->writer->pending_bytes;
    for (size_t i = 0; i < store->field_count; i++)
        size += md_field_has_data(&store->fields[i]) ? values[i].size : sizeof(int64_t);
    if (size > store->options->shard_size && store->rows > work->first_row) {
        MD_TRY(end_shard(store, error));
        MD_TRY(begin_shard(store, error));
    }
    return store->format->write(work->writer, key, values, error);
}

static void shards_close(md_store *store) {
    shards *work = (shards *)store;
    if (work->writer)
        store->format->close(work->writer);
    md_sink_close(work->sink);
}

const md_store_layout md_shards_layout = {
    .size = sizeof(shards),
    .open = begin_shard,
    .write = shards_write,
    .finish = end_shard,
    .close = shards_close,
};
