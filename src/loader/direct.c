/* Reading samples on the calling thread, with no loader. */
#include "base/numbers.h"
#include "field/registry.h"
#include "loader/batch.h"
#include "loader/read.h"

#include <inttypes.h>
#include <stdlib.h>

/* Decoders are costly to set up, so one set is kept between calls. */
static _Atomic(md_worker_context *) spare_worker;

static md_status borrow_worker(md_worker_context **worker, md_error *error) {
    *worker = atomic_exchange(&spare_worker, NULL);
    if (!*worker)
        *worker = calloc(1, sizeof **worker);
    return *worker ? MD_OK : md_fail_memory(error);
}

static void return_worker(md_worker_context *worker) {
    worker = atomic_exchange(&spare_worker, worker);
    if (worker)
        md_worker_context_free(worker);
    free(worker);
}

static md_status new_batch(const md_dataset *dataset, const md_transform *transform, int64_t first,
                           int64_t count, md_batch **batch, md_error *error) {
    int64_t length = dataset->length;
    if (first < 0 || count < 0 || first > length || count > length - first)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "index %" PRId64 " is out of range for %" PRId64 " samples", first, length);
    *batch = md_batch_new(&(md_batch_spec){dataset, .transform = transform}, count);
    return *batch ? MD_OK : md_fail_memory(error);
}

/* The sample may come from memory, or from an index. */
static md_status check_file(md_dataset *dataset, int64_t index, md_error *error) {
    return md_table_check_shard(dataset->table, md_table_shard_of(dataset->table, index), error);
}

md_status md_dataset_name(md_dataset *dataset, int64_t index, md_batch **batch, md_error *error) {
    MD_TRY(new_batch(dataset, NULL, index, 1, batch, error));
    md_batch_add_bad(*batch, 0, dataset, index, "", true);
    md_batch_seal(*batch);
    return MD_OK;
}

md_status md_dataset_get(md_dataset *dataset, int64_t index, const md_transform *transform,
                         uint64_t key, md_batch **batch, md_error *error) {
    MD_TRY(new_batch(dataset, transform, index, 1, batch, error));
    md_sample sample = {dataset, index, .is_valid = true};
    md_sample_context context = {.transform = transform, .key = key};
    md_status status = borrow_worker(&context.worker, error);
    if (status == MD_OK)
        status = check_file(dataset, index, error);
    if (status == MD_OK)
        status = md_dataset_find(dataset, index, &sample.stored, error);
    if (status == MD_OK)
        status = md_batch_fill(*batch, 0, &sample, &context, error);
    if (status == MD_ERROR_SAMPLE)
        md_batch_add_bad(*batch, 0, dataset, index, error->message, false);
    else if (status != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    md_rows_release(sample.stored.rows);
    return_worker(context.worker);
    return MD_OK;
}

/* How many samples from `index` on are read together: the rest of its block. */
static md_status measure_run(md_dataset *dataset, int64_t index, int64_t *count, md_error *error) {
    size_t shard = md_table_shard_of(dataset->table, index);
    const md_shard_blocks *blocks;
    MD_TRY(md_dataset_blocks(dataset, shard, &blocks, error));
    int64_t row = index - dataset->table->starts[shard];
    *count =
        blocks->starts[md_find_run(blocks->starts, blocks->layout.blocks.count, row) + 1] - row;
    return MD_OK;
}

static md_status scan_run(md_sample sample, md_sample_context *context, int64_t count,
                          md_batch *batch, int64_t slot, md_error *error) {
    MD_TRY(check_file(sample.dataset, sample.index, error));
    MD_TRY(md_dataset_read(sample.dataset, sample.index, count, &sample.stored.rows, error));
    md_status status = MD_OK;
    for (; sample.stored.row < count && status == MD_OK; sample.stored.row++, sample.index++) {
        status = md_batch_fill(batch, slot + sample.stored.row, &sample, context, error);
        if (status != MD_ERROR_SAMPLE)
            continue;
        md_batch_clear(batch, slot + sample.stored.row);
        status = MD_OK;
    }
    md_rows_release(sample.stored.rows);
    return status;
}

md_status md_dataset_scan(md_dataset *dataset, int64_t first, int64_t count, md_batch **batch,
                          md_error *error) {
    MD_TRY(new_batch(dataset, NULL, first, count, batch, error));
    md_sample_context context = {0};
    md_status status = borrow_worker(&context.worker, error);
    for (int64_t slot = 0, run = 0; slot < count && status == MD_OK; slot += run) {
        md_sample sample = {dataset, first + slot, .is_valid = true};
        status = measure_run(dataset, sample.index, &run, error);
        if (status == MD_OK)
            status = scan_run(sample, &context, MD_MIN(run, count - slot), *batch, slot, error);
    }
    if (status != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    return_worker(context.worker);
    return MD_OK;
}
