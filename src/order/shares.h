/* Sharing an epoch among ranks, or sharing out again what earlier sets of ranks left of it. */
#ifndef MD_ORDER_SHARES_H
#define MD_ORDER_SHARES_H

#include "order/order.h"

typedef struct md_share {
    int64_t rank, world_size;
    int64_t first_world_size; /* that the epoch began with */
    int64_t total;            /* of all the present ranks */
    int64_t length;           /* of this rank's order */
    int64_t own;              /* of `length`, the samples that are not padding */
    /* The first decides which samples each of the first ranks holds. Where the second is another,
     * it puts them in a new order. */
    uint64_t deal_key, shuffle_key;
    uint64_t sample_key, padding_key;
} md_share;

md_status md_share_plan(const md_order_options *options, md_share *share, md_error *error);

/* The draw of `index` at a position of this rank, which is `overall` in the whole epoch. */
md_draw md_share_draw(const md_share *share, int64_t position, int64_t overall, int64_t index);

/* One of the history's, or past those the present one, of which nothing is taken. */
md_epoch_phase md_share_phase(const md_order_options *options, size_t level);

/* The samples that the first `level` phases of the history left. */
int64_t md_share_total(const md_order_options *options, size_t level);

/* A rank's part of `total` samples. Parts differ by at most one. */
static inline int64_t md_share_size(int64_t total, int64_t ranks, int64_t rank) {
    return total / ranks + (rank < total % ranks);
}

/* The sum of the parts of the ranks before it. */
static inline int64_t md_share_start(int64_t total, int64_t ranks, int64_t rank) {
    return total / ranks * rank + (rank < total % ranks ? rank : total % ranks);
}

#endif
