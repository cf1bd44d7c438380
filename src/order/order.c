#include "order/order.h"

#include "base/numbers.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    NEAR_POSITIONS = 256
};

void *md_order_allocate(const md_order_kind *kind, size_t size, int64_t domain) {
    md_order *order = calloc(1, size);
    if (order) {
        order->kind = kind;
        atomic_init(&order->refcount, 1);
        order->domain = order->choices = domain;
    }
    return order;
}

md_status md_order_finish(md_order *made, md_status status, md_order **order) {
    if (status == MD_OK)
        *order = made;
    else
        md_order_release(made);
    return status;
}

md_order *md_order_retain(md_order *order) {
    md_refcount_add(&order->refcount);
    return order;
}

void md_order_release(md_order *order) {
    if (!order || !md_refcount_drop(&order->refcount))
        return;
    if (order->kind->clear)
        order->kind->clear(order);
    if (order->owner)
        order->release_owner(order->owner);
    free(order);
}

int64_t md_order_length(const md_order *order) {
    return order->length;
}

bool md_order_follows_blocks(const md_order *order) {
    return order->follows_blocks;
}

const int64_t *md_order_batch_ends(const md_order *order, int64_t *count) {
    *count = order->batch_count;
    return order->batch_ends;
}

int64_t md_order_steps(const md_order *order) {
    return order->step_count;
}

md_draw md_order_at(const md_order *order, int64_t position) {
    return order->kind->at(order, position);
}

int64_t md_order_near(uint64_t key, int64_t attempt, int64_t centre, int64_t count) {
    int64_t first = MD_MAX(centre - NEAR_POSITIONS, 0);
    int64_t end = MD_MIN(centre + NEAR_POSITIONS, count);
    md_random random = {.key = ~key, .counter = (uint64_t)attempt};
    return first + (int64_t)md_random_below(&random, (uint64_t)(end - first));
}

int64_t md_order_far(uint64_t key, int64_t attempt, int64_t count) {
    attempt -= MD_NEAR_REPLACEMENTS;
    return attempt < MD_MIN(count, MD_FAR_REPLACEMENTS) ? md_permute(key, count, attempt) : -1;
}

int64_t md_order_any_replacement(const md_order *order, int64_t position, int64_t attempt) {
    uint64_t key = md_order_at(order, position).key;
    if (attempt < MD_NEAR_REPLACEMENTS)
        return md_order_at(order, md_order_near(key, attempt, position, order->length)).index;
    int64_t number = md_order_far(key, attempt, order->choices);
    return number >= 0 && order->kind->choice ? order->kind->choice(order, number) : number;
}

int64_t md_order_replacement(const md_order *order, int64_t position, int64_t attempt) {
    return order->kind->replacement ? order->kind->replacement(order, position, attempt)
                                    : md_order_any_replacement(order, position, attempt);
}
