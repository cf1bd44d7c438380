/* All that is decided when a pass starts. It never changes, so any thread may read it. */
#ifndef MD_LOADER_CONFIG_H
#define MD_LOADER_CONFIG_H

#include "base/numbers.h"
#include "loader/batch.h"
#include "loader/loader.h"
#include "order/order.h"

enum {
    MD_LARGEST_TASK = 32
};

typedef struct md_pass_config {
    md_loader *loader;
    const md_view *view;
    md_pass_options options; /* with its own copies and references, and no defaults left open */
    md_batch_spec spec;
    bool keeps_rows;           /* all blocks, also where a row could be read alone */
    bool reads_blocks;         /* any at all */
    bool is_remote;            /* any of its reads */
    const char *copy;          /* the loader's, for packed blocks that the order does not follow */
    size_t parallelism;        /* workers that can really run at once */
    size_t busy_fetchers;      /* how many are worth having where reads never block */
    int64_t depth, most_depth; /* of the batch queue: at first, and if its batches prove small */
    md_arena arena;
} md_pass_config;

/* Fills a zeroed one, which is to be freed after a failure too. */
md_status md_pass_config_init(md_pass_config *config, md_loader *loader,
                              const md_pass_options *options, md_error *error);
void md_pass_config_free(md_pass_config *config);

/* Each worker gets a couple of tasks from a batch, so that few batches are open at once. For many
 * workers those tasks would be so short that they queued for the mutex. So where memory allows, the
 * queue is made deeper, and the workers share the batches that this adds. */
int64_t md_pass_depth_for(const md_pass_config *config, uint64_t batch_bytes);
size_t md_pass_largest_task(const md_pass_config *config, int64_t depth);

/* The first position of batch `number`, or the end of the last. */
static inline int64_t md_pass_batch_start(const md_pass_config *config, int64_t number) {
    const md_pass_options *options = &config->options;
    if (options->batch_ends)
        return number ? options->batch_ends[number - 1] : options->start;
    return MD_MIN(options->start + number * options->batch_size, options->order->length);
}

#endif
