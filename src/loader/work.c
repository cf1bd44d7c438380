#include "loader/work.h"

#include "base/clock.h"
#include "loader/copy.h"
#include "loader/fetch.h"
#include "loader/metrics.h"
#include "loader/read.h"

#include <string.h>

enum {
    PREFETCH_DISTANCE = 2,
    PREFETCH_BYTES = 2048,
    CACHE_LINE = 64,
};

static md_status decode(md_worker *worker, const md_staged_sample *staged, md_row_ref stored,
                        md_batch *batch, int64_t slot, md_error *error) {
    const md_pass_config *config = worker->config;
    md_sample sample =
        md_view_sample(config->view, staged->location, !staged->draw.is_padding, stored);
    sample.files = staged->files;
    md_sample_context context = {&worker->context,
                                 config->options.transforms[staged->location.part],
                                 .key = staged->draw.key};
    return md_batch_fill(batch, slot, &sample, &context, error);
}

static md_status read_replacement(md_worker *worker, md_location location, md_row_ref *stored,
                                  md_error *error) {
    const md_pass_config *config = worker->config;
    *stored = (md_row_ref){worker->find_block(worker->pass, location.block), location.row};
    if (stored->rows)
        return MD_OK;
    stored->row = 0;
    return md_fetch_uses_copy(config, &location)
               ? md_copy_read(config->view, config->copy, location, &stored->rows, error)
               : md_dataset_find(config->view->parts[location.part], location.index, stored, error);
}

static md_status replace(md_worker *worker, uint64_t key, int64_t position, md_batch *batch,
                         int64_t slot, md_error *error) {
    md_status status = MD_ERROR_SAMPLE;
    for (int64_t attempt = 0; status == MD_ERROR_SAMPLE && !*worker->is_stopping; attempt++) {
        int64_t index = md_order_replacement(worker->config->options.order, position, attempt);
        if (index < 0)
            break;
        md_location location = md_view_locate(worker->config->view, index);
        md_draw draw = {index, key, .is_padding = true};
        md_batch_set_draw(batch, slot, draw);
        md_row_ref stored = {0};
        status = read_replacement(worker, location, &stored, error);
        if (status == MD_OK)
            status = decode(worker, &(md_staged_sample){draw, .location = location}, stored, batch,
                            slot, error);
        md_rows_release(stored.rows);
    }
    return status;
}

static void fill_slot(md_worker *worker, const md_staged_sample *staged, int64_t position,
                      md_batch *batch, int64_t slot) {
    const md_pass_config *config = worker->config;
    md_location location = staged->location;
    const md_read_result *read = staged->block ? &staged->block->read : &staged->alone;
    md_error error;
    md_status status;
    md_batch_set_draw(batch, slot, staged->draw);
    if (read->rows || read->held) {
        md_row_ref stored = read->held ? (md_row_ref){.rows = read->held[location.row].rows}
                                       : (md_row_ref){read->rows, staged->block ? location.row : 0};
        status = decode(worker, staged, stored, batch, slot, &error);
    } else if (read->failure) {
        error = *read->failure;
        status = error.status;
    } else {
        status = md_fail_memory(&error);
    }

    if (status == MD_ERROR_SAMPLE) {
        char cause[sizeof error.message];
        memcpy(cause, error.message, strlen(error.message) + 1);
        if (config->options.replace_bad_samples)
            status = replace(worker, staged->draw.key, position, batch, slot, &error);
        if (status == MD_OK || status == MD_ERROR_SAMPLE)
            md_batch_add_bad(batch, slot, config->view->parts[location.part], location.index, cause,
                             status == MD_OK);
        md_metrics_take_traffic(config->options.metrics);
    }
    if (status != MD_OK && status != MD_ERROR_SAMPLE)
        md_batch_fail(batch, slot, &error);
}

static const md_value *values_in_block(const md_staged_sample *sample) {
    md_rows *rows = sample->block ? sample->block->read.rows : NULL;
    return rows ? md_rows_at(rows, sample->location.row, 0) : NULL;
}

/* A shuffled row of a block is in no CPU cache. */
static void prefetch_contents(const md_staged_sample *sample) {
    const md_value *values = values_in_block(sample);
    for (size_t i = 0; values && i < sample->block->read.rows->width; i++)
        for (size_t at = 0; at < MD_MIN(values[i].size, PREFETCH_BYTES); at += CACHE_LINE)
            __builtin_prefetch(values[i].data + at);
}

void md_worker_fill(md_worker *worker, md_task *task, md_batch *batch) {
    md_worker_context *context = &worker->context;
    int64_t start = md_clock_now();
    int64_t first_slot = task->position - md_pass_batch_start(worker->config, task->batch);
    int64_t decode_times[MD_LARGEST_TASK], transform_times[MD_LARGEST_TASK];
    size_t timed = 0;
    for (size_t i = 0; i < task->count; i++)
        __builtin_prefetch(values_in_block(&task->samples[i]));
    for (size_t i = 0; i < task->count && !*worker->is_stopping; i++) {
        md_staged_sample *sample = &task->samples[i];
        if (i + PREFETCH_DISTANCE < task->count)
            prefetch_contents(sample + PREFETCH_DISTANCE);
        context->decode_time = context->transform_time = 0;
        fill_slot(worker, sample, task->position + (int64_t)i, batch, first_slot + (int64_t)i);
        decode_times[timed] = context->decode_time;
        transform_times[timed] = context->transform_time;
        timed += context->decode_time > 0;
        md_read_result_free(&sample->alone);
    }
    md_metrics *metrics = worker->config->options.metrics;
    md_metrics_add_times(metrics, MD_STAGE_DECODE, decode_times, timed);
    md_metrics_add_times(metrics, MD_STAGE_TRANSFORM, transform_times, timed);
    md_metrics_take_counters(metrics, context->counters);
    md_metrics_add_work(metrics, worker->number, (int64_t)task->count, md_clock_now() - start);
}
