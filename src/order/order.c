#include "order/order.h"

#include "base/numbers.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    NEAR_REPLACEMENTS = 8,
    NEAR_POSITIONS = 256,
    FAR_REPLACEMENTS = 1000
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

md_order *md_order_retain(md_order *order) {
    md_refcount_add(&order->refcount);
    return order;
}

void md_order_release(md_order *order) {
    if (!order || !md_refcount_drop(&order->refcount))
        return;
    if (order->kind->clear)
        order->kind->clear(order);
    free(order);
}

int64_t md_order_length(const md_order *order) {
    return order->length;
}

md_draw md_order_at(const md_order *order, int64_t position) {
    return order->kind->at(order, position);
}

int64_t md_order_replacement(const md_order *order, int64_t position, int64_t attempt) {
    uint64_t key = md_order_at(order, position).key;
    if (attempt < NEAR_REPLACEMENTS) {
        int64_t first = MD_MAX(position - NEAR_POSITIONS, 0);
        int64_t end = MD_MIN(position + NEAR_POSITIONS, order->length);
        md_random random = {.key = ~key, .counter = (uint64_t)attempt};
        int64_t near = first + (int64_t)md_random_below(&random, (uint64_t)(end - first));
        return md_order_at(order, near).index;
    }
    attempt -= NEAR_REPLACEMENTS;
    if (attempt >= MD_MIN(order->choices, FAR_REPLACEMENTS))
        return -1;
    int64_t number = md_permute(key, order->choices, attempt);
    return order->kind->choice ? order->kind->choice(order, number) : number;
}
