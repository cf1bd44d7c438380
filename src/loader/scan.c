/* Reading a view's samples as they are stored, a block to a thread, with no loader. */
#include "base/numbers.h"
#include "field/registry.h"
#include "loader/batch.h"
#include "loader/read.h"
#include "loader/view.h"

#include <inttypes.h>

enum {
    LOCAL_THREADS = 16,
    REMOTE_THREADS = 64,
    MEMORY_BYTES = 1 << 30,
    /* Of an image whose header alone is wanted. Few have more before their size. */
    HEAD_BYTES = 16 << 10,
};

typedef struct scan_job {
    const md_view *view;
    int64_t first, end; /* among the members */
    size_t first_block;
    md_batch *batch;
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

static md_status fill_slot(scan_job *job, int64_t slot, md_location location, md_row_ref stored,
                           md_sample_context *context, md_error *error) {
    md_sample sample = md_view_sample(job->view, location, true, stored);
    md_status status = md_batch_fill(job->batch, slot, &sample, context, error);
    if (status != MD_ERROR_SAMPLE || !sample.dataset->width || !stored.rows->head ||
        md_rows_at(stored.rows, stored.row, 0)->size != stored.rows->head)
        return status;
    MD_TRY(md_dataset_find(sample.dataset, sample.index, &sample.stored, error));
    status = md_batch_fill(job->batch, slot, &sample, context, error);
    md_rows_release(sample.stored.rows);
    return status;
}

static void release_rows(md_rows **rows) {
    md_rows_release(*rows);
}

static md_status scan_block(void *context, size_t number, md_error *error) {
    scan_job *job = context;
    const md_view *view = job->view;
    size_t block = job->first_block + number;
    int64_t first = MD_MAX(view->member_starts[block], job->first);
    int64_t end = MD_MIN(view->member_starts[block + 1], job->end);
    const md_view_block *own = &view->blocks.items[block];
    bool is_whole = own->access == MD_ACCESS_BLOCKS ||
                    (own->access == MD_ACCESS_RANGES && end - first >= md_view_fewest_rows(own));
    MD_SCOPED_BY(md_worker_context_free) md_worker_context worker = {0};
    MD_SCOPED_BY(release_rows) md_rows *rows = NULL;
    for (int64_t member = first; member < end; member++) {
        int64_t index = view->by_block ? view->by_block[member] : member;
        md_location at = md_view_locate(view, index);
        md_dataset *dataset = view->parts[at.part];
        md_row_ref stored = {.row = is_whole ? at.row : 0};
        if (!rows || (!is_whole && dataset->width))
            MD_TRY(
                read_rows(dataset, at.stored - stored.row, is_whole ? own->rows : 1, &rows, error));
        stored.rows = rows;
        md_status status = fill_slot(job, member - job->first, at, stored,
                                     &(md_sample_context){.worker = &worker}, error);
        if (status == MD_ERROR_SAMPLE) {
            index = ~index;
            status = md_batch_blank(job->batch, member - job->first, error);
        }
        MD_TRY(status);
        md_batch_set_draw(job->batch, member - job->first, (md_draw){.index = index});
    }
    return md_watch_advance(&job->watch, (uint64_t)MD_MAX(end - first, 0), error);
}

md_status md_view_scan(const md_view *view, int64_t first, int64_t count, bool stacks,
                       md_progress_fn *progress, void *context, md_batch **batch, md_error *error) {
    int64_t length = view->info.length;
    if (first < 0 || count < 1 || first > length - count)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "index %" PRId64 " is out of range for %" PRId64 " samples", first, length);
    const md_dataset *dataset = view->parts[0];
    const md_decoder_kind *kind = dataset->outputs->decoder.kind;
    if (stacks && (dataset->output_count > 1 || !(kind->is_scalar || kind->reads_header)))
        return md_fail(error, MD_ERROR_ARGUMENT, "only one number or size can be stacked");
    md_batch_spec spec = {dataset, .collations = stacks ? &(md_collation){MD_COLLATE_STACK} : NULL};
    scan_job job = {view,
                    first,
                    first + count,
                    md_find_run(view->member_starts, view->blocks.count, first),
                    md_batch_new(&spec, count),
                    .watch = {progress, .context = context, .done = first, .total = length}};
    if (!job.batch)
        return md_fail_memory(error);
    job.watch.activity = kind->reads_header ? "reading the images' sizes" : "reading a column";
    size_t end_block = md_find_run(view->member_starts, view->blocks.count, job.end - 1) + 1;
    size_t threads = MD_CLAMP(MEMORY_BYTES / (view->info.largest_block + 1), 1,
                              view->info.is_remote ? REMOTE_THREADS : LOCAL_THREADS);
    if (md_parallel_run(scan_block, &job, end_block - job.first_block, threads, &job.watch, error))
        md_batch_fail(job.batch, 0, error);
    md_batch_seal(job.batch);
    *batch = job.batch;
    return MD_OK;
}
