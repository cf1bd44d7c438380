/* Reading samples on the calling thread, with no loader. */
#include "base/numbers.h"
#include "loader/sample.h"

#include <inttypes.h>

/* Decoders are costly to set up, so one set is kept between calls. */
static _Atomic(md_image_worker *) spare_worker;

static md_filler borrow_filler(void) {
    return (md_filler){.images = atomic_exchange(&spare_worker, NULL)};
}

static void return_filler(md_filler *filler) {
    filler->images = atomic_exchange(&spare_worker, filler->images);
    md_filler_free(filler);
}

static md_status new_batch(const md_batch_style *style, int64_t first, int64_t count,
                           md_batch **batch, md_error *error) {
    int64_t length = style->dataset->length;
    if (first < 0 || count < 0 || first > length || count > length - first)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "index %" PRId64 " is out of range for %" PRId64 " samples", first, length);
    *batch = md_batch_new(style, count);
    return *batch ? MD_OK : md_fail_memory(error);
}

/* The sample may come from memory, or from an index. */
static md_status check_file(md_dataset *dataset, int64_t index, md_error *error) {
    return md_table_check_shard(dataset->table, md_table_shard_of(dataset->table, index), error);
}

md_status md_dataset_name(md_dataset *dataset, int64_t index, md_batch **batch, md_error *error) {
    md_batch_style style = {.dataset = dataset};
    MD_TRY(new_batch(&style, index, 1, batch, error));
    md_batch_add_bad(*batch, 0, dataset, index, "", true);
    md_batch_seal(*batch);
    return MD_OK;
}

md_status md_dataset_get(md_dataset *dataset, int64_t index, const md_transform *transform,
                         uint64_t key, md_batch **batch, md_error *error) {
    md_batch_style style = {.dataset = dataset, .variants = md_transform_variants(transform)};
    MD_TRY(new_batch(&style, index, 1, batch, error));
    md_filler filler = borrow_filler();
    md_sample sample = {dataset, transform, index, key, .is_valid = true};
    md_status status = check_file(dataset, index, error);
    if (status == MD_OK)
        status = md_dataset_find(dataset, index, &sample.values, error);
    if (status == MD_OK)
        status = md_filler_fill(&filler, &sample, *batch, 0, error);
    if (status == MD_ERROR_SAMPLE)
        md_batch_add_bad(*batch, 0, dataset, index, error->message, false);
    else if (status != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    md_rows_release(sample.values.rows);
    return_filler(&filler);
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

static md_status scan_run(md_filler *filler, md_sample sample, int64_t count, md_batch *batch,
                          int64_t slot, md_error *error) {
    MD_TRY(check_file(sample.dataset, sample.index, error));
    MD_TRY(md_dataset_read(sample.dataset, sample.index, count, &sample.values.rows, error));
    md_status status = MD_OK;
    for (; sample.values.row < count && status == MD_OK; sample.values.row++, sample.index++) {
        status = md_filler_fill(filler, &sample, batch, slot + sample.values.row, error);
        if (status != MD_ERROR_SAMPLE)
            continue;
        for (size_t column = 0; column < md_batch_width(batch); column++)
            md_batch_clear(batch, column, slot + sample.values.row);
        status = MD_OK;
    }
    md_rows_release(sample.values.rows);
    return status;
}

md_status md_dataset_scan(md_dataset *dataset, int64_t first, int64_t count, md_batch **batch,
                          md_error *error) {
    md_batch_style style = {.dataset = dataset};
    MD_TRY(new_batch(&style, first, count, batch, error));
    md_filler filler = borrow_filler();
    md_status status = MD_OK;
    for (int64_t slot = 0, run = 0; slot < count && status == MD_OK; slot += run) {
        md_sample sample = {.dataset = dataset, .index = first + slot, .is_valid = true};
        status = measure_run(dataset, sample.index, &run, error);
        if (status == MD_OK)
            status = scan_run(&filler, sample, MD_MIN(run, count - slot), *batch, slot, error);
    }
    if (status != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    return_filler(&filler);
    return MD_OK;
}
