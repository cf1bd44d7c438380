#include "loader/config.h"

#include "loader/metrics.h"

#include <sched.h>
#include <string.h>

enum {
    DEFAULT_BUDGET = 1 << 30,
    DEFAULT_DEPTH = 3,
    /* The most that the batch queue holds for each of many workers. */
    BYTES_A_WORKER = 10 << 20,
    SAMPLES_A_WORKER = 2 * MD_LARGEST_TASK,
    MOST_WORKERS = 4096,
    MOST_DEPTH = 1 << 16,
    SMALL_ROW_BYTES = 8 << 10,
    /* Beside the batch queue: the batch in use, and the one before, which a loop still names. */
    BATCHES_WITH_CONSUMER = 2,
};

static md_status check_options(const md_view *view, const md_pass_options *options,
                               md_error *error) {
    if (!options->order || options->order->domain != view->info.length)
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

/* The caller's array, or zeros in place of none. NULL when memory runs out. */
static void *copy_array(md_pass_config *config, const void *items, size_t count, size_t size) {
    void *copy = md_arena_zeroed(&config->arena, count, size);
    return copy && items ? memcpy(copy, items, count * size) : copy;
}

static md_status take_batches(md_pass_config *config, md_error *error) {
    md_pass_options *options = &config->options;
    if (!options->batch_ends) {
        int64_t left = MD_MAX(md_order_length(options->order) - options->start, 0);
        options->batch_count = options->drop_last ? left / options->batch_size
                                                  : md_divide_up(left, options->batch_size);
        options->batch_size = MD_MIN(options->batch_size, MD_MAX(left, 1));
        return MD_OK;
    }
    int64_t end = options->batch_count ? options->batch_ends[options->batch_count - 1] : 0;
    options->batch_size = end ? md_divide_up(end - options->start, options->batch_count) : 1;
    options->batch_ends =
        copy_array(config, options->batch_ends, (size_t)options->batch_count, sizeof(int64_t));
    return options->batch_ends ? MD_OK : md_fail_memory(error);
}

static size_t count_cpus(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                               : SIZE_MAX;
}

/* Reading a small row alone costs several times its share of a block. So where all the blocks fit
 * the budget, and the pass wants most of their rows, they are read once and kept. */
static bool keeps_small_rows(const md_pass_config *config) {
    const md_view *view = config->view;
    uint64_t budget = config->options.memory_budget;
    uint64_t rows = (uint64_t)MD_MIN(md_order_length(config->options.order), view->info.length);
    return view->info.largest_block > 0 && !view->info.is_remote &&
           view->info.bytes <= rows * SMALL_ROW_BYTES &&
           view->info.bytes + view->info.largest_block <= budget - budget / 8;
}

static bool is_costly(const md_dataset *dataset) {
    for (size_t i = 0; i < dataset->output_count; i++)
        if (dataset->outputs[i].decoder.kind->is_costly)
            return true;
    return false;
}

static void choose_depths(md_pass_config *config) {
    int64_t workers = (int64_t)config->parallelism, batch_size = config->options.batch_size;
    int64_t busy = md_divide_up(workers, batch_size), given = (int64_t)config->options.prefetch;
    config->depth = given ? MD_MAX(given, busy) : MD_MAX(DEFAULT_DEPTH, 4 * (busy - 1));
    int64_t useful = MD_MIN(workers * SAMPLES_A_WORKER / batch_size, workers / 2);
    config->most_depth = given ? config->depth : MD_MAX(config->depth, useful);
}

int64_t md_pass_depth_for(const md_pass_config *config, uint64_t batch_bytes) {
    int64_t fitting = (int64_t)(config->parallelism * BYTES_A_WORKER / MD_MAX(batch_bytes, 1));
    return MD_CLAMP(fitting, config->depth, config->most_depth);
}

size_t md_pass_largest_task(const md_pass_config *config, int64_t depth) {
    int64_t shared_samples = (1 + depth - config->depth) * config->options.batch_size;
    return MD_CLAMP((size_t)shared_samples / (2 * config->parallelism), 1, MD_LARGEST_TASK);
}

static void choose_sizes(md_pass_config *config) {
    const md_pass_options *options = &config->options;
    const md_view *view = config->view;
    size_t cpus = count_cpus();
    bool keeps_rows = config->keeps_rows = keeps_small_rows(config);
    /* With small rows that are only copied, the consumer has as much to do as all the workers. */
    bool leaves_cpu = cpus > 1 && keeps_rows && !is_costly(view->parts[0]);
    config->parallelism = MD_CLAMP(options->workers, 1, cpus - leaves_cpu);
    config->busy_fetchers = MD_CLAMP(options->workers, 1, cpus);
    config->copy = keeps_rows ? NULL : config->loader->copy;
    config->reads_blocks =
        options->order->follows_blocks || keeps_rows || (view->info.packed_bytes && !config->copy);
    config->is_remote = view->info.is_remote &&
                        (config->reads_blocks || view->info.packed_bytes < view->info.bytes);
    choose_depths(config);
}

static md_status take_spec(md_pass_config *config, const md_pass_options *given, md_error *error) {
    const md_dataset *dataset = config->view->parts[0];
    size_t parts = config->view->part_count;
    md_transform **transforms = copy_array(config, given->transforms, parts, sizeof(void *));
    for (size_t i = 0; transforms && i < parts; i++)
        md_transform_retain(transforms[i]);
    config->options.transforms = transforms;
    config->options.collations =
        copy_array(config, given->collations, dataset->output_count, sizeof(md_collation));
    config->options.paddings =
        copy_array(config, given->paddings, dataset->output_count, sizeof(md_padding));
    config->spec = (md_batch_spec){dataset,
                                   transforms ? transforms[0] : NULL,
                                   config->options.collations,
                                   config->loader->pool,
                                   md_pool_new(),
                                   config->options.paddings};
    if (!transforms || !config->spec.paddings || !config->spec.collations || !config->spec.lent)
        return md_fail_memory(error);
    size_t arrays = 0, loose = 0; /* the latter have memory for each sample */
    for (size_t i = 0; i < dataset->output_count; i++) {
        const md_decoder *decoder = &dataset->outputs[i].decoder;
        size_t members = md_decoder_members(decoder, transforms[0]);
        for (size_t part = 1; part < parts; part++)
            if (md_decoder_members(&config->view->parts[part]->outputs[i].decoder,
                                   transforms[part]) != members)
                return md_fail(error, MD_ERROR_ARGUMENT,
                               "the transforms have unequal numbers of variants");
        int multiple = config->spec.paddings[i].multiple;
        if (multiple < 0 || multiple > MD_MAX_SIDE || (multiple && !decoder->kind->is_costly))
            return md_fail(error, MD_ERROR_ARGUMENT, "output %zu cannot have that padding", i);
        arrays += members ? members : !decoder->kind->is_scalar;
        loose += decoder->kind->is_costly && (multiple || decoder->type == MD_TYPE_NESTED ||
                                              config->spec.collations[i] == MD_COLLATE_LIST);
    }
    md_pool_keep(config->spec.pool,
                 arrays * (size_t)(config->most_depth + BATCHES_WITH_CONSUMER) +
                     loose * (size_t)config->options.batch_size * BATCHES_WITH_CONSUMER);
    return MD_OK;
}

md_status md_pass_config_init(md_pass_config *config, md_loader *loader,
                              const md_pass_options *options, md_error *error) {
    MD_TRY(check_options(loader->view, options, error));
    md_refcount_add(&loader->refcount);
    *config = (md_pass_config){loader, loader->view, .options = *options};
    md_order_retain(options->order);
    config->options.transforms = NULL;
    config->options.memory_budget =
        options->memory_budget ? options->memory_budget : DEFAULT_BUDGET;
    if (options->metrics)
        md_metrics_retain(options->metrics);
    else
        MD_TRY(md_metrics_new(0, &config->options.metrics, error));
    MD_TRY(md_metrics_expect_sources(config->options.metrics, config->view->source_count, error));
    MD_TRY(take_batches(config, error));
    choose_sizes(config);
    return take_spec(config, options, error);
}

void md_pass_config_free(md_pass_config *config) {
    md_pool_close(config->spec.lent);
    for (size_t i = 0; config->options.transforms && i < config->view->part_count; i++)
        md_transform_release(config->options.transforms[i]);
    md_metrics_release(config->options.metrics);
    md_order_release(config->options.order);
    md_loader_release(config->loader);
    md_arena_free(&config->arena);
}
