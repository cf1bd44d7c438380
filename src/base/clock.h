/* Monotonic time. */
#ifndef MD_BASE_CLOCK_H
#define MD_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MD_MILLISECOND INT64_C(1000000)
#define MD_SECOND INT64_C(1000000000)

static inline int64_t md_nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * MD_SECOND) + time.tv_nsec;
}

/* Nanoseconds, on the clock of Python's time.monotonic_ns(). */
static inline int64_t md_clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return md_nanoseconds(now);
}

#endif
