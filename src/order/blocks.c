/* The block shuffle, or none. Each rank has a contiguous run of the whole epoch. */
#include "base/numbers.h"
#include "order/shares.h"

#include <stdlib.h>

/* Consecutive positions of one of the runs that the epoch began with. */
typedef struct run_part {
    int64_t run_start, run_count;
    int64_t offset, count; /* in that run */
    md_shuffle_window window;
} run_part;

typedef struct block_order {
    md_order base;
    md_share share;
    bool shuffles;
    md_block_list blocks;
    MD_VECTOR(run_part) parts;
    MD_VECTOR(int64_t) part_starts;
} block_order;

static int64_t run_start(int64_t total, int64_t ranks, int64_t rank) {
    return total / ranks * rank + MD_MIN(rank, total % ranks);
}

/* Adds the parts behind some samples of `level`. Those of level 0 are the first runs, end to
 * end; those of a later level are the unread ends of the runs of the level before. */
static md_status add_parts(block_order *order, const md_order_options *options, size_t level,
                           int64_t start, int64_t count, md_error *error) {
    int64_t ranks = level ? options->history[level - 1].world_size : order->share.first_world_size;
    int64_t taken = level ? options->history[level - 1].taken : 0;
    int64_t total = md_share_total(options, level ? level - 1 : 0);
    for (int64_t rank = 0; rank < ranks && count > 0; rank++) {
        int64_t first = run_start(total, ranks, rank), size = md_share_size(total, ranks, rank);
        int64_t left = MD_MAX(size - taken, 0), used = MD_MIN(count, left - start);
        if (used <= 0) {
            start -= left;
            continue;
        }
        if (level > 1) {
            MD_TRY(add_parts(order, options, level - 1, first + taken + start, used, error));
        } else {
            run_part part = {first, size, taken + start, used, .window = {0}};
            MD_TRY(md_vector_push(&order->parts, part, error));
        }
        start = 0;
        count -= used;
    }
    return MD_OK;
}

static md_status plan(block_order *order, const md_order_options *options, md_error *error) {
    const md_block_list *blocks = &order->blocks;
    if (blocks->starts[blocks->count] != options->length)
        return md_fail(error, MD_ERROR_ARGUMENT, "a window needs a view of the same length");
    md_share *share = &order->share;
    MD_TRY(md_share_plan(options, share, error));
    order->base.length = share->length;
    size_t level = options->history_count;
    int64_t start = run_start(share->total, share->world_size, share->rank);
    MD_TRY(add_parts(order, options, level, start, share->own, error));
    if (share->own == 0 && share->length > 0) /* it has only padding, and none of its own */
        MD_TRY(add_parts(order, options, level, share->rank % share->total, 1, error));
    int64_t position = 0;
    for (size_t i = 0; i < order->parts.count; i++) {
        run_part *part = &order->parts.items[i];
        MD_TRY(md_vector_push(&order->part_starts, position, error));
        position += part->count;
        md_shuffle_options run = {share->deal_key, share->shuffle_key, part->run_start,
                                  part->run_count, options->window,    options->starts_full};
        if (order->shuffles)
            MD_TRY(md_shuffle_plan(&part->window, blocks, &run, error));
    }
    return MD_OK;
}

static md_draw blocks_at(const md_order *base, int64_t position) {
    const block_order *order = (const block_order *)base;
    /* Padding repeats the last sample. */
    int64_t at = MD_MIN(position, MD_MAX(order->share.own - 1, 0));
    size_t number = md_find_run(order->part_starts.items, order->parts.count, at);
    const run_part *part = &order->parts.items[number];
    int64_t shift = part->offset - order->part_starts.items[number];
    int64_t overall = part->run_start + at + shift;
    md_draw draw = md_share_draw(&order->share, position, overall, overall);
    if (order->shuffles) {
        int64_t until, sample = md_shuffle_at(&part->window, at + shift, &until);
        draw.index = order->blocks.indices ? order->blocks.indices[sample] : sample;
        draw.block_needed_until = MD_MIN(until, part->offset + part->count) - shift;
    } else if (base->follows_blocks) {
        draw.block_needed_until = at + 1;
    }
    return draw;
}

static void blocks_clear(md_order *base) {
    block_order *order = (block_order *)base;
    for (size_t i = 0; i < order->parts.count; i++)
        md_shuffle_free(&order->parts.items[i].window);
    free(order->parts.items);
    free(order->part_starts.items);
    order->blocks.release(order->blocks.context);
}

md_status md_order_in_blocks(const md_order_options *options, md_block_list blocks,
                             md_order **order, md_error *error) {
    static const md_order_kind kind = {.at = blocks_at, .clear = blocks_clear};
    block_order *made = md_order_allocate(&kind, sizeof *made, options->length);
    if (!made) {
        blocks.release(blocks.context);
        return md_fail_memory(error);
    }
    made->base.follows_blocks = options->shuffle || !blocks.indices;
    made->shuffles = options->shuffle;
    made->blocks = blocks;
    md_status status = plan(made, options, error);
    if (status == MD_OK)
        *order = &made->base;
    else
        md_order_release(&made->base);
    return status;
}
