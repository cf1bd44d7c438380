/* What the loader needs of an order beyond its public calls. An order never changes. */
#ifndef MD_LOADER_ORDER_H
#define MD_LOADER_ORDER_H

#include "loader/shuffle.h"

/* For md_draw.block_needed_until, where the order cannot tell. */
#define MD_NEEDED_ALWAYS INT64_MAX

/* md_order_new for any blocks, which it does not keep; `options->view` may be NULL. */
md_status md_order_over_blocks(const md_order_options *options, const md_block_list *blocks,
                               md_order **order, md_error *error);

md_order *md_order_retain(md_order *order);

/* The number of samples that its indices are drawn from. */
int64_t md_order_domain(const md_order *order);

/* Whether it uses up each block that it touches, so that reading whole blocks wastes nothing. */
bool md_order_follows_blocks(const md_order *order);

/* The index to try, on this attempt, in place of a bad sample at `position`; -1 when there are no
 * more. The first are drawn near it, and so are likely to be in memory. Under the caller's own
 * list, they all come from that list. */
int64_t md_order_stand_in(const md_order *order, int64_t position, int64_t attempt);

#endif
