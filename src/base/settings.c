#include "base/settings.h"

#include <stdatomic.h>

/* Anything may expand to this much. */
#define HARMLESS_BYTES (UINT64_C(64) << 20)

static _Atomic uint64_t limits[MD_LIMIT_COUNT] = {
    [MD_LIMIT_PIXELS] = UINT64_C(1) << 28,
    [MD_LIMIT_VALUE_BYTES] = UINT64_C(1) << 30,
    [MD_LIMIT_PAGE_BYTES] = UINT64_C(1) << 31,
    [MD_LIMIT_NESTING] = 64,
    [MD_LIMIT_EXPANSION] = 1000,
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

bool md_expands_too_far(uint64_t stored, uint64_t plain) {
    uint64_t most;
    return plain > HARMLESS_BYTES &&
           !__builtin_mul_overflow(stored, md_limit_get(MD_LIMIT_EXPANSION), &most) && plain > most;
}
