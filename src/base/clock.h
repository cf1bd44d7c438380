/* Monotonic time. */
#ifndef MD_BASE_CLOCK_H
#define MD_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MD_MILLISECOND INT64_C(1000000)
#define MD_SECOND INT64_C(1000000000)

/* Nanoseconds, on the clock of Python's time.monotonic_ns(). */
static inline int64_t md_clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * MD_SECOND + now.tv_nsec;
}

#endif
