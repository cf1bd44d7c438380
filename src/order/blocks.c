/* The block shuffle, or none. Each rank has a contiguous run of the whole epoch. */
#include "base/numbers.h"
#include "order/runs.h"
#include "order/shares.h"

typedef struct block_order {
    md_order base;
    md_share share;
    const int64_t *indices; /* of the samples that `runs` gives; NULL where they are the same */
    md_run_list runs;
} block_order;

static md_run run_of(const void *context, size_t level, int64_t rank) {
    const md_order_options *options = context;
    md_epoch_phase phase = md_share_phase(options, level);
    int64_t total = md_share_total(options, level);
    return (md_run){md_share_start(total, phase.world_size, rank),
                    md_share_size(total, phase.world_size, rank), phase.taken};
}

static md_status plan(block_order *order, const md_order_options *options,
                      const md_block_list *blocks, md_error *error) {
    if (md_blocks_end(blocks) != options->length)
        return md_fail(error, MD_ERROR_ARGUMENT, "a window needs a view of the same length");
    md_share *share = &order->share;
    MD_TRY(md_share_plan(options, share, error));
    order->base.length = share->length;
    md_run_levels levels = {run_of, .context = options};
    size_t level = options->history_count;
    MD_TRY(md_runs_add(&order->runs, &levels, level, share->rank, 0, share->own, error));
    if (share->own == 0 && share->length > 0) /* it has only padding, and none of its own */
        MD_TRY(md_runs_add(&order->runs, &levels, level, 0, share->rank % share->total, 1, error));
    md_shuffle_options shuffle = {share->deal_key, share->shuffle_key,
                                  .window_bytes = options->window,
                                  .starts_full = options->starts_full};
    return options->shuffle ? md_runs_shuffle(&order->runs, blocks, shuffle, error) : MD_OK;
}

static md_draw blocks_at(const md_order *base, int64_t position) {
    const block_order *order = (const block_order *)base;
    /* Padding repeats the last sample. */
    md_run_place place = md_runs_at(&order->runs, MD_MIN(position, order->runs.length - 1));
    if (place.sample < 0)
        return (md_draw){.index = -1};
    int64_t index = order->indices ? order->indices[place.sample] : place.sample;
    md_draw draw = md_share_draw(&order->share, position, place.position, index);
    if (base->follows_blocks)
        draw.block_needed_until = place.needed_until;
    return draw;
}

static void blocks_clear(md_order *base) {
    md_runs_free(&((block_order *)base)->runs);
}

md_status md_order_in_blocks(const md_order_options *options, const md_block_list *blocks,
                             md_order **order, md_error *error) {
    static const md_order_kind kind = {.at = blocks_at, .clear = blocks_clear};
    block_order *made = md_order_allocate(&kind, sizeof *made, options->length);
    if (!made)
        return md_fail_memory(error);
    made->base.follows_blocks = options->shuffle || !blocks->indices;
    made->indices = options->shuffle ? blocks->indices : NULL;
    return md_order_finish(&made->base, plan(made, options, blocks, error), order);
}
