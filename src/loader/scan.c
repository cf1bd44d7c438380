/* Reading a view's samples as they are stored, a block to a thread, with no loader. */
#include "base/numbers.h"
#include "field/registry.h"
#include "loader/batch.h"
#include "loader/read.h"
#include "loader/view.h"

#include <inttypes.h>

enum {
    THREADS = 16, /* each of which may make several requests for a block */
    REMOTE_FILE_THREADS = 64,
    MEMORY_BYTES = 1 << 30,
    /* Of an image whose header alone is wanted. Few have more before their size. */
    HEAD_BYTES = 16 << 10,
};

typedef struct scan_job {
    const md_view *view;
    int64_t first, end; /* among the members */
    md_batch *batch;    /* where they go; or else: */
    md_array *numbers;  /* as md_view_numbers gives them */
    size_t first_block;
    md_watch watch;
} scan_job;

static bool wants_headers_alone(const md_dataset *dataset) {
    const md_decoder *decoder = &dataset->outputs->decoder;
    return dataset->output_count == 1 && decoder->kind->reads_header &&
           decoder->field->type == MD_TYPE_BYTES;
}

static md_status read_rows(md_dataset *dataset, int64_t first, int64_t count, md_rows **rows,
                           md_error *error) {
    md_rows_release(*rows);
    *rows = md_rows_new(count, dataset->width);
    if (!*rows)
        return md_fail_memory(error);
    (*rows)->head = wants_headers_alone(dataset) ? HEAD_BYTES : 0;
    return md_dataset_fill(dataset, first, *rows, error);
}

static md_status fill_slot(const md_view *view, md_batch *batch, int64_t slot, md_location location,
                           md_row_ref stored, md_sample_context *context, md_error *error) {
    md_sample sample = md_view_sample(view, location, true, stored);
    md_status status = md_batch_fill(batch, slot, &sample, context, error);
    if (status != MD_ERROR_SAMPLE || !sample.dataset->width || !stored.rows->head ||
        md_rows_at(stored.rows, stored.row, 0)->size != stored.rows->head)
        return status;
    MD_TRY(md_dataset_find(sample.dataset, sample.index, &sample.stored, error));
    status = md_batch_fill(batch, slot, &sample, context, error);
    md_rows_release(sample.stored.rows);
    return status;
}

static void release_rows(md_rows **rows) {
    md_rows_release(*rows);
}

static void free_batch(md_batch **batch) {
    md_batch_free(*batch);
}

static void keep(const scan_job *job, md_batch *batch, int64_t slot, int64_t index, bool is_good) {
    if (job->batch) {
        md_batch_set_draw(batch, slot, (md_draw){.index = index});
        if (!is_good)
            md_batch_clear(batch, slot);
    } else if (is_good) {
        const md_array *item = md_batch_item(batch, 0, slot);
        memcpy((uint8_t *)job->numbers[0].data + (size_t)index * item->size, item->data,
               item->size);
    } else {
        ((bool *)job->numbers[1].data)[index] = true;
    }
}

static md_status scan_block(void *context, size_t number, md_error *error) {
    scan_job *job = context;
    const md_view *view = job->view;
    size_t block = job->first_block + number;
    int64_t first = MD_MAX(md_view_first_member(view, block), job->first);
    int64_t end = MD_MIN(md_view_first_member(view, block + 1), job->end);
    md_view_block own = md_spans_block(&view->spans, block);
    bool is_whole = own.access == MD_ACCESS_BLOCKS ||
                    (own.access == MD_ACCESS_RANGES && end - first >= md_view_fewest_rows(&own));
    md_batch_spec spec = {view->parts[0], .collations = &(md_collation){MD_COLLATE_STACK}};
    MD_SCOPED_BY(free_batch) md_batch *for_one = job->batch ? NULL : md_batch_new(&spec, 1);
    md_batch *batch = job->batch ? job->batch : for_one;
    if (!batch)
        return md_fail_memory(error);
    MD_SCOPED_BY(md_worker_context_free) md_worker_context worker = {0};
    MD_SCOPED_BY(release_rows) md_rows *rows = NULL;
    for (int64_t member = first; member < end; member++) {
        int64_t index = md_view_member(view, member);
        md_location at = md_view_locate(view, index);
        md_dataset *dataset = view->parts[at.part];
        int64_t row = is_whole ? at.row : 0, slot = job->batch ? member - job->first : 0;
        if (!rows || (!is_whole && dataset->width))
            MD_TRY(read_rows(dataset, at.stored - row, is_whole ? own.rows : 1, &rows, error));
        md_status status = fill_slot(view, batch, slot, at, (md_row_ref){rows, row},
                                     &(md_sample_context){.worker = &worker}, error);
        if (status != MD_ERROR_SAMPLE)
            MD_TRY(status);
        keep(job, batch, slot, index, status == MD_OK);
    }
    return md_watch_advance(&job->watch, (uint64_t)MD_MAX(end - first, 0), error);
}

static md_status scan(scan_job *job, md_error *error) {
    const md_view *view = job->view;
    if (job->first == job->end)
        return MD_OK;
    job->watch.done = (uint64_t)job->first;
    job->watch.total = (uint64_t)view->info.length;
    job->watch.activity = view->parts[0]->outputs->decoder.kind->reads_header
                              ? "reading the images' sizes"
                              : "reading a column";
    md_block_list blocks = md_view_blocks(view);
    job->first_block = md_blocks_find(&blocks, job->first);
    size_t end_block = md_blocks_find(&blocks, job->end - 1) + 1;
    size_t threads =
        MD_CLAMP(MEMORY_BYTES / (view->info.largest_block + 1), 1,
                 view->info.is_remote && !view->info.largest_block ? REMOTE_FILE_THREADS : THREADS);
    return md_parallel_run(scan_block, job, end_block - job->first_block, threads, &job->watch,
                           error);
}

md_status md_view_scan(const md_view *view, int64_t first, int64_t count, md_progress_fn *progress,
                       void *context, md_batch **batch, md_error *error) {
    int64_t length = view->info.length;
    if (first < 0 || count < 0 || first > length - count)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "index %" PRId64 " is out of range for %" PRId64 " samples", first, length);
    *batch = md_batch_new(&(md_batch_spec){.dataset = view->parts[0]}, count);
    if (!*batch)
        return md_fail_memory(error);
    scan_job job = {view, first, first + count, *batch, .watch = {progress, .context = context}};
    if (scan(&job, error) != MD_OK)
        md_batch_fail(*batch, 0, error);
    md_batch_seal(*batch);
    return MD_OK;
}

static md_array new_zeros(md_type type, int64_t length, int64_t width) {
    size_t size = (size_t)(length * MD_MAX(width, 1)) * md_type_size(type);
    md_buffer *owner = md_buffer_new(size);
    void *data = owner ? memset(owner->data, 0, size) : NULL;
    return (md_array){type, width ? 2 : 1, {length, width}, data, size, owner};
}

md_status md_view_numbers(const md_view *view, md_progress_fn *progress, void *context,
                          md_array results[2], md_error *error) {
    const md_decoder *decoder = &view->parts[0]->outputs->decoder;
    bool is_size = strcmp(decoder->kind->name, "size") == 0 && decoder->type == MD_TYPE_INT64;
    if (view->part_count > 1 || view->parts[0]->output_count > 1 ||
        !(decoder->kind->is_scalar || is_size))
        return md_fail(error, MD_ERROR_ARGUMENT, "it takes one dataset, of one number or size");
    results[0] = new_zeros(decoder->type, view->info.length, is_size ? 2 : 0);
    results[1] = new_zeros(MD_TYPE_BOOL, view->info.length, 0);
    scan_job job = {view, .end = view->info.length, .numbers = results,
                    .watch = {progress, .context = context}};
    md_status status =
        results[0].owner && results[1].owner ? scan(&job, error) : md_fail_memory(error);
    for (size_t i = 0; status != MD_OK && i < 2; i++)
        md_buffer_release(results[i].owner);
    return status;
}
