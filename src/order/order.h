/* Orders: from a position to a sample. A new kind is a file with an md_order_kind and a
 * constructor.
 *
 * An order's draws never change, and any thread may call. */
#ifndef MD_ORDER_ORDER_H
#define MD_ORDER_ORDER_H

#include "base/refcount.h"
#include "order/deal.h"

/* For md_draw.block_needed_until, where the order cannot tell. */
#define MD_NEEDED_ALWAYS INT64_MAX
/* For the same, where the block is worth reading whole, and keeping until the pass ends. */
#define MD_NEEDED_THROUGHOUT (INT64_MAX - 1)

enum {
    MD_NEAR_REPLACEMENTS = 8,
    MD_FAR_REPLACEMENTS = 1000
};

/* What each key that is derived from an epoch's is for. */
enum {
    MD_KEY_SHUFFLE,
    MD_KEY_SAMPLES,
    MD_KEY_PADDING,
    MD_KEY_LISTS,
    MD_KEY_STEPS
};

typedef struct md_order_kind {
    md_draw (*at)(const md_order *order, int64_t position);

    /* As md_order_replacement, where not any sample will do; or NULL. */
    int64_t (*replacement)(const md_order *order, int64_t position, int64_t attempt);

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
    /* Some of its draws say how long their block is needed. It uses up those blocks, so reading
     * them whole wastes nothing. */
    bool follows_blocks;
    /* Where that names a position, it is one past the next that the same read of the block is to
     * serve, or else one past the draw's own. */
    bool links_blocks;
    const int64_t *batch_ends; /* if it decides them */
    int64_t batch_count, step_count;
    void (*release_owner)(void *owner); /* of the blocks that it was made from */
    void *owner;
};

/* A zeroed struct of `size` bytes with one holder, or NULL. */
void *md_order_allocate(const md_order_kind *kind, size_t size, int64_t domain);

/* Gives `made` to the caller of a constructor, or after a failure releases it. */
md_status md_order_finish(md_order *made, md_status status, md_order **order);

md_order *md_order_retain(md_order *order);

/* Where it links blocks: the next position after one whose block has a limit, or -1. */
static inline int64_t md_order_next_linked(const md_order *order, int64_t position) {
    int64_t next = md_order_at(order, position).block_needed_until - 1;
    return next > position ? next : -1;
}

/* The index to try, on this attempt, in place of a bad sample at `position`; -1 when there are no
 * more. The first are drawn near it, and so are likely to be in memory. */
int64_t md_order_replacement(const md_order *order, int64_t position, int64_t attempt);

/* The same, from all its samples. It is made of the next two, which draw from 0 to `count`: around
 * `centre` for the first MD_NEAR_REPLACEMENTS attempts, and then each number once. */
int64_t md_order_any_replacement(const md_order *order, int64_t position, int64_t attempt);
int64_t md_order_near(uint64_t key, int64_t attempt, int64_t centre, int64_t count);
int64_t md_order_far(uint64_t key, int64_t attempt, int64_t count);

/* The kinds behind md_order_new, which is in loader/view.c. In place of `options->view` they take
 * its blocks, which may be NULL with no window, and whose contents must outlast the order. */

/* exact.c: ranks take turns, sample by sample. */
md_status md_order_exact(const md_order_options *options, md_order **order, md_error *error);

typedef md_status md_order_fn(const md_order_options *options, const md_block_list *blocks,
                              md_order **order, md_error *error);

md_order_fn md_order_in_blocks; /* blocks.c: each rank takes a contiguous run of blocks */
md_order_fn md_order_mixed;     /* mix.c: for `sources` */
md_order_fn md_order_grouped;   /* groups.c: for `groups`, over any of the others */

#endif
