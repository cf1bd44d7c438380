/* The exact shuffle, or none. Rank r has positions r, r + world size, ... of the whole epoch. */
#include "base/random.h"
#include "order/shares.h"

typedef struct exact_order {
    md_order base;
    md_share share;
    bool shuffles;
} exact_order;

/* Moves a position of the whole epoch to another that began with the same rank. */
static int64_t reshuffle(const exact_order *order, int64_t overall) {
    int64_t ranks = order->share.first_world_size, rank = overall % ranks;
    uint64_t key = md_key_derive(order->share.shuffle_key, (uint64_t)rank);
    int64_t size = md_share_size(order->base.domain, ranks, rank);
    return md_permute(key, size, overall / ranks) * ranks + rank;
}

static md_draw exact_at(const md_order *base, int64_t position) {
    const exact_order *order = (const exact_order *)base;
    const md_share *share = &order->share;
    int64_t turn = position * share->world_size + share->rank;
    int64_t overall = base->domain - share->total + turn % share->total, index = overall;
    if (order->shuffles) {
        index = share->deal_key == share->shuffle_key ? overall : reshuffle(order, overall);
        index = md_permute(share->deal_key, base->domain, index);
    }
    return md_share_draw(share, position, overall, index);
}

md_status md_order_exact(const md_order_options *options, md_order **order, md_error *error) {
    static const md_order_kind kind = {.at = exact_at};
    md_share share;
    MD_TRY(md_share_plan(options, &share, error));
    exact_order *made = md_order_allocate(&kind, sizeof *made, options->length);
    if (!made)
        return md_fail_memory(error);
    made->base.length = share.length;
    made->share = share;
    made->shuffles = options->shuffle;
    *order = &made->base;
    return MD_OK;
}
