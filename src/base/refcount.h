/* Counting the holders of a shared object, from any thread. */
#ifndef MD_BASE_REFCOUNT_H
#define MD_BASE_REFCOUNT_H

#include <stdatomic.h>
#include <stdbool.h>

/* Starts at 1, for the maker. */
typedef atomic_long md_refcount;

static inline void md_refcount_add(md_refcount *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* False if the last holder has let go already. */
static inline bool md_refcount_add_if_held(md_refcount *count) {
    long held = atomic_load(count);
    while (held > 0 && !atomic_compare_exchange_weak(count, &held, held + 1))
        continue;
    return held > 0;
}

/* True for the last holder, who then frees the object. */
static inline bool md_refcount_drop(md_refcount *count) {
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
