/* For an order that is listed in full: linking the draws that one read of a block can serve.
 *
 * Groups put off some of a block's samples for long. A pass keeps just those rows, so it has to
 * know them when it reads the block. */
#ifndef MD_ORDER_VISITS_H
#define MD_ORDER_VISITS_H

#include "order/order.h"

/* Changes each `block_needed_until` that names a position, as md_order.links_blocks says. If the
 * rows that wait would at some time be over `budget` bytes, no draw follows blocks any more, and
 * `*is_linked` is false. */
md_status md_visits_link(md_draw *draws, int64_t count, const md_block_list *blocks,
                         uint64_t budget, bool *is_linked, md_error *error);

#endif
