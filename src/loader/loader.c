/* Making a loader, and starting a pass of it. */
#include "base/numbers.h"
#include "loader/pass.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_BUDGET = 1 << 30,
    DEFAULT_DEPTH = 3,
    MOST_WORKERS = 4096,
    MOST_DEPTH = 1 << 16,
    FIRST_REMOTE_FETCHERS = 16,
    FIRST_TASK_SIZE = 4,
    /* Beside the batch queue: the batch in use, and the one before, which a loop still names. */
    BATCHES_WITH_CONSUMER = 2,
};

md_status md_loader_new(md_view *view, md_loader **loader, md_error *error) {
    md_loader *made = calloc(1, sizeof *made);
    md_pool *pool = md_pool_new();
    if (!made || !pool) {
        free(made);
        md_pool_close(pool);
        return md_fail_memory(error);
    }
    atomic_init(&made->refcount, 1);
    atomic_init(&made->fetch_limit, view->is_remote ? FIRST_REMOTE_FETCHERS : 1);
    made->view = md_view_retain(view);
    made->pool = pool;
    *loader = made;
    return MD_OK;
}

void md_loader_release(md_loader *loader) {
    if (!loader || !md_refcount_drop(&loader->refcount))
        return;
    md_block_cache_free(loader->cache);
    md_pool_close(loader->pool);
    md_view_release(loader->view);
    free(loader->copy);
    free(loader);
}

void md_loader_forget(md_loader *loader) {
    md_block_cache_free(atomic_exchange(&loader->cache, NULL));
}

md_status md_loader_copy(md_loader *loader, const md_copy_options *options, md_error *error) {
    if (loader->copy)
        return MD_OK;
    md_loader_forget(loader);
    MD_TRY(md_copy_make(loader->view, options, error));
    char *folder = strdup(options->folder), *none = NULL;
    if (!folder)
        return md_fail_memory(error);
    if (!atomic_compare_exchange_strong(&loader->copy, &none, folder))
        free(folder);
    return MD_OK;
}

static md_status check_options(const md_loader *loader, const md_pass_options *options,
                               md_error *error) {
    if (!options->order || options->order->domain != loader->view->info.length)
        return md_fail(error, MD_ERROR_ARGUMENT, "a pass needs an order of its view's samples");
    int64_t length = md_order_length(options->order), end = options->start;
    if (options->start < 0 || (!options->batch_ends && options->batch_size < 1))
        return md_fail(error, MD_ERROR_ARGUMENT, "the start or the batch size is out of range");
    for (int64_t i = 0; options->batch_ends && i < options->batch_count; i++) {
        if (options->batch_ends[i] <= end || options->batch_ends[i] > length)
            return md_fail(error, MD_ERROR_ARGUMENT, "a batch is empty, or ends past the order");
        end = options->batch_ends[i];
    }
    if (options->workers > MOST_WORKERS || options->prefetch > MOST_DEPTH)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "at most %d workers and a prefetch of %d are allowed", MOST_WORKERS,
                       MOST_DEPTH);
    return MD_OK;
}

static md_status take_batches(md_pass *pass, md_error *error) {
    md_pass_options *options = &pass->options;
    if (!options->batch_ends) {
        int64_t left = MD_MAX(md_order_length(options->order) - options->start, 0);
        options->batch_count = options->drop_last ? left / options->batch_size
                                                  : md_divide_up(left, options->batch_size);
        options->batch_size = MD_MIN(options->batch_size, MD_MAX(left, 1));
        return MD_OK;
    }
    size_t size = (size_t)options->batch_count * sizeof *options->batch_ends;
    int64_t *ends = md_arena_alloc(&pass->arena, size);
    if (!ends)
        return md_fail_memory(error);
    options->batch_ends = memcpy(ends, options->batch_ends, size);
    options->batch_size = options->batch_count ? ends[0] - options->start : 1;
    return MD_OK;
}

static size_t count_cpus(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                               : SIZE_MAX;
}

/* Reading a small row alone costs several times its share of a block. So where all the blocks fit
 * the budget, and the pass wants most of their rows, they are read once and kept. */
static bool keeps_small_rows(const md_pass *pass) {
    enum {
        SMALL_ROW_BYTES = 8 << 10
    };
    const md_view *view = pass->loader->view;
    uint64_t budget = pass->options.memory_budget;
    uint64_t rows = (uint64_t)MD_MIN(md_order_length(pass->options.order), view->info.length);
    return view->info.largest_block > 0 && !view->is_remote &&
           view->info.bytes <= rows * SMALL_ROW_BYTES &&
           view->info.bytes + view->info.largest_block <= budget - budget / 8;
}

static bool has_images(const md_dataset *dataset) {
    for (size_t i = 0; i < dataset->output_count; i++)
        if (dataset->outputs[i].kind == MD_OUTPUT_IMAGE)
            return true;
    return false;
}

/* Every worker that can run gets a couple of tasks from each batch, so that few batches are open
 * at once; only batches smaller than the number of workers need a deeper queue. */
static void choose_sizes(md_pass *pass) {
    const md_pass_options *options = &pass->options;
    const md_view *view = pass->loader->view;
    size_t cpus = count_cpus();
    bool keeps_rows = keeps_small_rows(pass);
    /* With small rows and no images, the consumer has about as much to do as all the workers. */
    bool leaves_cpu = cpus > 1 && keeps_rows && !has_images(view->parts[0]);
    pass->parallelism = MD_CLAMP(options->workers, 1, cpus - leaves_cpu);
    pass->busy_fetchers = MD_CLAMP(options->workers, 1, cpus);
    size_t share = (size_t)options->batch_size / (2 * pass->parallelism);
    pass->largest_task = MD_CLAMP(share, 1, MD_LARGEST_TASK);
    pass->fetch_limit = pass->loader->fetch_limit;
    pass->reads_whole_blocks = options->order->follows_blocks || keeps_rows;
    pass->copy = pass->reads_whole_blocks ? NULL : pass->loader->copy;
    pass->reads_blocks = pass->reads_whole_blocks || (view->info.packed_bytes && !pass->copy);
    pass->is_remote =
        view->is_remote && !(pass->copy && view->info.packed_bytes == view->info.bytes);
    pass->task_size = MD_MIN(pass->largest_task, pass->reads_blocks ? SIZE_MAX : FIRST_TASK_SIZE);
    int64_t busy = md_divide_up((int64_t)pass->parallelism, options->batch_size);
    pass->depth = options->prefetch ? MD_MAX((int64_t)options->prefetch, busy)
                                    : MD_MAX(DEFAULT_DEPTH, 4 * (busy - 1));
}

static md_status take_style(md_pass *pass, const md_pass_options *given, md_error *error) {
    const md_view *view = pass->loader->view;
    const md_dataset *dataset = view->parts[0];
    bool *stacks = md_arena_zeroed(&pass->arena, dataset->output_count, sizeof *stacks);
    md_transform **transforms =
        md_arena_zeroed(&pass->arena, view->part_count, sizeof(md_transform *));
    size_t variants = given->transforms ? md_transform_variants(given->transforms[0]) : 0;
    for (size_t i = 0; given->transforms && i < view->part_count; i++)
        if (md_transform_variants(given->transforms[i]) != variants)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "the transforms have unequal numbers of variants");
    pass->style = (md_batch_style){dataset,       stacks,  given->channels_last, pass->loader->pool,
                                   md_pool_new(), variants};
    if (!stacks || !transforms || !pass->style.lent)
        return md_fail_memory(error);
    size_t arrays = 0;
    for (size_t i = 0; i < dataset->output_count; i++) {
        stacks[i] = !given->unstacked || !given->unstacked[i];
        bool has_variants = variants && dataset->outputs[i].kind == MD_OUTPUT_IMAGE;
        arrays += has_variants ? variants : !dataset->outputs[i].is_scalar;
    }
    md_pool_keep(pass->loader->pool, arrays * (size_t)(pass->depth + BATCHES_WITH_CONSUMER));
    for (size_t i = 0; given->transforms && i < view->part_count; i++)
        transforms[i] = given->transforms[i] ? md_transform_retain(given->transforms[i]) : NULL;
    pass->options.transforms = transforms;
    return MD_OK;
}

static md_status prepare(md_pass *pass, const md_pass_options *given, md_error *error) {
    if (given->metrics)
        pass->options.metrics = md_metrics_retain(given->metrics);
    else
        MD_TRY(md_metrics_new(0, &pass->options.metrics, error));
    MD_TRY(take_batches(pass, error));
    choose_sizes(pass);
    MD_TRY(take_style(pass, given, error));
    pass->slots = md_arena_zeroed(&pass->arena, (size_t)pass->depth, sizeof *pass->slots);
    pass->failure = md_batch_new(&pass->style, 0);
    pass->cache = atomic_exchange(&pass->loader->cache, NULL);
    if (!pass->cache)
        pass->cache = md_block_cache_new(pass->loader->view->blocks.count);
    return pass->slots && pass->failure && pass->cache ? MD_OK : md_fail_memory(error);
}

static md_status start_threads(md_pass *pass, md_error *error) {
    md_status status = MD_OK;
    pthread_mutex_lock(&pass->mutex);
    md_fetch_wake(pass);
    for (size_t i = 0; i < pass->options.workers && status == MD_OK; i++)
        status = md_pass_add_thread(pass, "md-worker", md_work_thread, error);
    md_pass_report(pass);
    pthread_mutex_unlock(&pass->mutex);
    return status;
}

md_status md_pass_start(md_loader *loader, const md_pass_options *options, md_pass **pass,
                        md_error *error) {
    MD_TRY(check_options(loader, options, error));
    md_pass *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    md_refcount_add(&loader->refcount);
    made->loader = loader;
    made->process = getpid();
    made->options = *options;
    made->options.order = md_order_retain(options->order);
    made->options.transforms = NULL;
    made->options.unstacked = NULL;
    made->options.metrics = NULL;
    made->options.memory_budget = options->memory_budget ? options->memory_budget : DEFAULT_BUDGET;
    made->is_early = options->is_early;
    made->next_position = options->start;
    made->last_task = &made->first_task;
    made->last_read = &made->first_read;
    pthread_mutex_init(&made->mutex, NULL);
    md_condition_init(&made->can_fetch);
    md_condition_init(&made->can_work);
    md_condition_init(&made->has_changed);

    md_status status = prepare(made, options, error);
    if (status == MD_OK)
        status = start_threads(made, error);
    if (status == MD_OK)
        *pass = made;
    else
        md_pass_free(made);
    return status;
}
