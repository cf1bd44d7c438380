/* Orders: from a position to a sample. A new kind is a file with an md_order_kind and a
 * constructor.
 *
 * An order never changes, so any thread may call. */
#ifndef MD_ORDER_ORDER_H
#define MD_ORDER_ORDER_H

#include "base/refcount.h"
#include "order/window.h"

/* For md_draw.block_needed_until, where the order cannot tell. */
#define MD_NEEDED_ALWAYS INT64_MAX

/* What each key that is derived from an epoch's is for. */
enum {
    MD_KEY_SHUFFLE,
    MD_KEY_SAMPLES,
    MD_KEY_PADDING,
    MD_KEY_LISTS
};

typedef struct md_order_kind {
    md_draw (*at)(const md_order *order, int64_t position);

    /* The index of one of the `order->choices` samples that may replace a bad one. NULL if
     * that is the number itself. */
    int64_t (*choice)(const md_order *order, int64_t number);

    /* Frees what it owns, even if it was only partly made. May be NULL. */
    void (*clear)(md_order *order);
} md_order_kind;

/* Each kind's own struct begins with this. */
struct md_order {
    const md_order_kind *kind;
    md_refcount refcount;
    int64_t length;
    int64_t domain; /* the number of samples that its indices are drawn from */
    int64_t choices;
    /* It uses up each block that it touches, so that reading whole blocks wastes nothing. */
    bool follows_blocks;
};

/* A zeroed struct of `size` bytes with one holder, or NULL. */
void *md_order_allocate(const md_order_kind *kind, size_t size, int64_t domain);

md_order *md_order_retain(md_order *order);

/* The index to try, on this attempt, in place of a bad sample at `position`; -1 when there are no
 * more. The first are drawn near it, and so are likely to be in memory. */
int64_t md_order_replacement(const md_order *order, int64_t position, int64_t attempt);

/* The two kinds behind md_order_new, which is in loader/view.c. They ignore `options->view`. */

/* exact.c: ranks take turns, sample by sample. */
md_status md_order_exact(const md_order_options *options, md_order **order, md_error *error);

/* blocks.c: each rank takes a contiguous run of blocks, which it releases even after a failure. */
md_status md_order_in_blocks(const md_order_options *options, md_block_list blocks,
                             md_order **order, md_error *error);

#endif
