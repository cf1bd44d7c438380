#include "loader/fetch.h"

#include "base/clock.h"
#include "loader/copy.h"
#include "loader/links.h"
#include "loader/metrics.h"
#include "loader/read.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    UNSELECTED_SHARE = 8,
    LARGE_ROW_BYTES = 256
};

static long count_sleeps(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

static md_read_result failed(const md_error *error) {
    md_read_result result = {.failure = malloc(sizeof *error)};
    if (result.failure)
        *result.failure = *error;
    return result;
}

static md_read_result read_rows(const md_pass_config *config, md_location first, int64_t count,
                                bool uses_copy) {
    const md_view *view = config->view;
    md_read_result result = {0};
    md_error error;
    md_status status = uses_copy ? md_copy_read(view, config->copy, first, &result.rows, &error)
                                 : md_dataset_read(view->parts[first.part], first.stored, count,
                                                   &result.rows, &error);
    return status == MD_OK ? result : failed(&error);
}

static md_read_result read_block(const md_pass_config *config, md_location first) {
    md_dataset *dataset = config->view->parts[first.part];
    /* Only a read tells whether a remote file has changed. */
    md_rows_slot *slot =
        first.source.is_remote ? NULL : &dataset->shared[first.block % MD_SHARED_BLOCKS];
    md_read_result result = {.rows =
                                 slot ? md_rows_find(slot, first.stored, first.source.rows) : NULL};
    if (result.rows)
        return result;
    md_error error;
    if (config->view->info.is_by_shard &&
        md_dataset_prepare(dataset, first.stored, &error) != MD_OK)
        return failed(&error);
    result = read_rows(config, first, first.source.rows, false);
    if (slot && result.rows)
        md_rows_offer(slot, result.rows, first.stored);
    return result;
}

static void read_sample(const md_pass_config *config, md_staged_sample *staged) {
    md_location at = staged->location;
    staged->alone = read_rows(config, at, 1, md_fetch_uses_copy(config, &at));
    md_sample sample =
        md_view_sample(config->view, at, true, (md_row_ref){.rows = staged->alone.rows});
    md_error error;
    if (staged->alone.rows && md_links_read_ahead(&sample, &error) != MD_OK) {
        md_read_result_free(&staged->alone);
        staged->alone = failed(&error);
    }
    staged->files = staged->alone.rows ? sample.files : NULL;
}

/* Copies out the rows that the order links to a position, so that none keeps the rest alive. */
static md_read_result hold_rows(const md_pass_config *config, md_rows *rows, int64_t position) {
    const md_order *order = config->options.order;
    md_read_result result = {.held = calloc((size_t)rows->count, sizeof *result.held)};
    result.held_count = result.held ? rows->count : 0;
    for (; result.held && position >= 0; position = md_order_next_linked(order, position)) {
        md_location at = md_view_locate(config->view, md_order_at(order, position).index);
        md_held_row *held = &result.held[at.row];
        if (held->uses++ > 0)
            continue;
        held->rows = md_rows_new(1, rows->width);
        if (!held->rows ||
            !md_dataset_copy_row(config->view->parts[at.part], (md_row_ref){rows, at.row},
                                 (md_row_ref){.rows = held->rows}))
            md_read_result_free(&result);
    }
    md_rows_release(rows);
    return result;
}

/* Remote pages are large, so few fit beside a window that is full of whole ones. */
static bool is_worth_thinning(const md_view *view, const md_location *first) {
    const md_view_block *block = &first->source;
    return block->is_remote && block->access == MD_ACCESS_BLOCKS &&
           md_view_members(view, first->block) < block->rows - block->rows / UNSELECTED_SHARE &&
           block->bytes / (uint64_t)block->rows >= LARGE_ROW_BYTES;
}

/* Leaves null the rows that the view lacks, so that their memory can go to reading ahead. */
static md_read_result keep_selected(const md_view *view, md_rows *rows, size_t block) {
    md_read_result result = {.rows = md_rows_new(rows->count, rows->width)};
    int64_t end = md_view_first_member(view, block + 1);
    for (int64_t i = md_view_first_member(view, block); result.rows && i < end; i++) {
        md_location at = md_view_locate(view, md_view_member(view, i));
        if (!md_dataset_copy_row(view->parts[at.part], (md_row_ref){rows, at.row},
                                 (md_row_ref){result.rows, at.row}))
            md_read_result_free(&result);
    }
    md_rows_release(rows);
    return result;
}

md_fetch_stats md_fetch_block(const md_pass_config *config, const md_cached_block *block,
                              md_read_result *result) {
    int64_t start = md_clock_now();
    long sleeps = count_sleeps();
    md_location first = md_view_locate_block(config->view, block->number);
    *result = read_block(config, first);
    if (result->rows && block->is_linked)
        *result = hold_rows(config, result->rows, block->first_position);
    else if (result->rows && is_worth_thinning(config->view, &first))
        *result = keep_selected(config->view, result->rows, block->number);
    int64_t time = md_clock_now() - start;
    md_fetch_stats stats = {.reads = 1, .blocked = count_sleeps() > sleeps ? time : 0};
    md_metrics_add_reads(config->options.metrics, &time, 1, stats.blocked);
    return stats;
}

md_fetch_stats md_fetch_samples(const md_pass_config *config, md_task *task,
                                const atomic_bool *is_stopping) {
    int64_t start = md_clock_now(), before = start, times[MD_LARGEST_TASK];
    long sleeps = count_sleeps();
    md_fetch_stats stats = {0};
    for (size_t i = 0; i < task->count && !*is_stopping; i++) {
        md_staged_sample *sample = &task->samples[i];
        bool is_due = !sample->block && !sample->is_read;
        if (is_due) {
            atomic_store_explicit(&task->reading, i, memory_order_relaxed);
            read_sample(config, sample);
            sample->is_read = !md_read_may_pass(&sample->alone);
        }
        stats.bytes += md_read_result_bytes(&sample->alone);
        if (!is_due)
            continue;
        int64_t after = md_clock_now();
        times[stats.reads++] = after - before;
        before = after;
    }
    stats.blocked = count_sleeps() > sleeps ? before - start : 0;
    md_metrics_add_reads(config->options.metrics, times, stats.reads, stats.blocked);
    return stats;
}
