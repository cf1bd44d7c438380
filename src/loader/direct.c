/* Reading samples on the calling thread, with no loader. */
#include "base/byte_writer.h"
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
    return md_table_check_shard(
        dataset->table, md_table_shard_of(dataset->table, md_table_row(dataset->table, index)),
        error);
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

/* How many samples from `index` on, up to `*count`, are read together: those that go on through its
 * block. Rows that a table skips are read too, where they cannot be read alone. */
static md_status measure_run(md_dataset *dataset, int64_t index, int64_t *count, md_error *error) {
    const md_table *table = dataset->table;
    int64_t row = md_table_row(table, index), most = *count;
    size_t shard = md_table_shard_of(table, row);
    if (!dataset->width)
        return MD_OK;
    const md_shard_blocks *blocks;
    MD_TRY(md_dataset_blocks(dataset, shard, &blocks, error));
    size_t block =
        md_find_run(blocks->starts, blocks->layout.blocks.count, row - table->starts[shard]);
    int64_t end = table->starts[shard] + blocks->starts[block + 1];
    for (*count = 1; *count < most; ++*count) {
        int64_t next = md_table_row(table, index + *count);
        if (next < row || next >= end ||
            (next > row + 1 && blocks->layout.access != MD_ACCESS_BLOCKS))
            break;
        row = next;
    }
    return MD_OK;
}

typedef md_status sample_fn(void *context, const md_sample *sample, md_error *error);

static md_status scan_run(md_sample sample, int64_t count, sample_fn *take, void *context,
                          md_error *error) {
    MD_TRY(check_file(sample.dataset, sample.index, error));
    const md_table *table = sample.dataset->table;
    int64_t first = md_table_row(table, sample.index),
            last = md_table_row(table, sample.index + count - 1);
    if (sample.dataset->width)
        MD_TRY(
            md_dataset_read(sample.dataset, first, last - first + 1, &sample.stored.rows, error));
    md_status status = MD_OK;
    for (; count > 0 && status == MD_OK; count--, sample.index++) {
        sample.stored.row = md_table_row(table, sample.index) - first;
        status = take(context, &sample, error);
    }
    md_rows_release(sample.stored.rows);
    return status;
}

static md_status scan(md_dataset *dataset, int64_t first, int64_t end, sample_fn *take,
                      void *context, md_error *error) {
    for (int64_t run; first < end; first += run) {
        run = end - first;
        MD_TRY(measure_run(dataset, first, &run, error));
        MD_TRY(scan_run((md_sample){dataset, first, .is_valid = true}, run, take, context, error));
    }
    return MD_OK;
}

typedef struct batch_filling {
    md_batch *batch;
    int64_t first;
    md_sample_context context;
} batch_filling;

static md_status fill_or_clear(void *context, const md_sample *sample, md_error *error) {
    batch_filling *filling = context;
    int64_t slot = sample->index - filling->first;
    md_status status = md_batch_fill(filling->batch, slot, sample, &filling->context, error);
    if (status == MD_ERROR_SAMPLE)
        md_batch_clear(filling->batch, slot);
    return status == MD_ERROR_SAMPLE ? MD_OK : status;
}

md_status md_dataset_scan(md_dataset *dataset, int64_t first, int64_t count, md_batch **batch,
                          md_error *error) {
    MD_TRY(new_batch(dataset, NULL, first, count, batch, error));
    batch_filling filling = {*batch, .first = first};
    if (borrow_worker(&filling.context.worker, error) != MD_OK ||
        scan(dataset, first, first + count, fill_or_clear, &filling, error) != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    return_worker(filling.context.worker);
    return MD_OK;
}

enum {
    DATA,
    ENDS,
    STATES,
    COLUMN_PARTS
};

static md_status add_to_column(void *context, const md_sample *sample, md_error *error) {
    md_byte_writer *parts = context;
    const md_field *field = sample->dataset->outputs->decoder.field;
    md_value value = md_sample_value(sample, sample->dataset->outputs);
    if (value.state == MD_VALUE_BAD)
        return md_fail(error, MD_ERROR_SAMPLE, "row %" PRId64 ": %s", sample->index, value.reason);
    md_put_le(&parts[STATES], MD_MIN(value.state, 2), 1);
    if (md_field_has_data(field)) {
        md_put_bytes(&parts[DATA], value.data, value.size);
        md_put_le(&parts[ENDS], parts[DATA].bytes.count, sizeof(int64_t));
    } else {
        md_value_to_element(value, field->type, &value.integer);
        md_put_bytes(&parts[DATA], &value.integer, md_type_size(field->type));
    }
    return MD_OK;
}

md_status md_dataset_column(md_dataset *dataset, md_array parts[COLUMN_PARTS], md_error *error) {
    if (dataset->outputs->origin == MD_ORIGIN_STACKED)
        return md_fail(error, MD_ERROR_ARGUMENT, "stacked fields are not one column");
    md_byte_writer made[COLUMN_PARTS] = {0};
    md_status status = scan(dataset, 0, dataset->length, add_to_column, made, error);
    for (size_t i = 0; i < COLUMN_PARTS; i++) {
        size_t size = made[i].bytes.count;
        md_buffer *owner = status == MD_OK && !made[i].failed ? md_buffer_new(size) : NULL;
        status = status == MD_OK && !owner ? md_fail_memory(error) : status;
        parts[i] =
            (md_array){MD_TYPE_UINT8, 1, {(int64_t)size}, owner ? owner->data : NULL, size, owner};
        if (owner && size)
            memcpy(owner->data, made[i].bytes.items, size);
        free(made[i].bytes.items);
    }
    for (size_t i = 0; status != MD_OK && i < COLUMN_PARTS; i++)
        md_buffer_release(parts[i].owner);
    return status;
}
