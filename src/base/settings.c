#include "base/settings.h"

#include "base/random.h"

#include <stdatomic.h>

/* Anything may expand to this much. */
#define HARMLESS_BYTES (UINT64_C(64) << 20)

static const uint64_t defaults[MD_LIMIT_COUNT] = {
    [MD_LIMIT_PIXELS] = UINT64_C(1) << 28,
    [MD_LIMIT_VALUE_BYTES] = UINT64_C(1) << 30,
    [MD_LIMIT_PAGE_BYTES] = UINT64_C(1) << 31,
    [MD_LIMIT_NESTING] = 64,
    [MD_LIMIT_EXPANSION] = 1000,
};

static _Atomic uint64_t changed[MD_LIMIT_COUNT]; /* 0 stands for the default */

const char *md_version(void) {
    return MD_VERSION;
}

uint64_t md_limit_get(md_limit limit) {
    if ((unsigned)limit >= MD_LIMIT_COUNT)
        return 0;
    uint64_t value = atomic_load_explicit(&changed[limit], memory_order_relaxed);
    return value ? value : defaults[limit];
}

void md_limit_set(md_limit limit, uint64_t value) {
    if ((unsigned)limit < MD_LIMIT_COUNT)
        atomic_store_explicit(&changed[limit], value, memory_order_relaxed);
}

uint64_t md_container_limits_key(void) {
    uint64_t key = 0;
    for (md_limit limit = 0; limit < MD_LIMIT_COUNT; limit++) {
        uint64_t value = md_limit_get(limit);
        if (limit != MD_LIMIT_PIXELS && value != defaults[limit])
            key = md_key_hash(key + limit, &value, sizeof value);
    }
    return key;
}

bool md_expands_too_far(uint64_t stored, uint64_t plain) {
    uint64_t most;
    return plain > HARMLESS_BYTES &&
           !__builtin_mul_overflow(stored, md_limit_get(MD_LIMIT_EXPANSION), &most) && plain > most;
}
