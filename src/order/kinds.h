/* Choosing among the kinds of order that know nothing of batches. */
#ifndef MD_ORDER_KINDS_H
#define MD_ORDER_KINDS_H

#include "order/order.h"

static inline md_status md_order_ungrouped(const md_order_options *options,
                                           const md_block_list *blocks, md_order **order,
                                           md_error *error) {
    if (options->source_count)
        return md_order_mixed(options, blocks, order, error);
    return options->window ? md_order_in_blocks(options, blocks, order, error)
                           : md_order_exact(options, order, error);
}

#endif
