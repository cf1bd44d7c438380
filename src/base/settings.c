/* The library's version and its process-wide limits. */
#include "minimal_dataset.h"

#include <stdatomic.h>

static _Atomic uint64_t limits[MD_LIMIT_COUNT] = {
    [MD_LIMIT_PIXELS] = UINT64_C(1) << 28,
    [MD_LIMIT_VALUE_BYTES] = UINT64_C(1) << 30,
    [MD_LIMIT_PAGE_BYTES] = UINT64_C(1) << 31,
    [MD_LIMIT_NESTING] = 64,
};

const char *md_version(void) {
    return MD_VERSION;
}

uint64_t md_limit_get(md_limit limit) {
    return atomic_load_explicit(&limits[limit], memory_order_relaxed);
}

void md_limit_set(md_limit limit, uint64_t value) {
    atomic_store_explicit(&limits[limit], value, memory_order_relaxed);
}
