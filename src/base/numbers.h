/* Small arithmetic that every layer needs. The macros evaluate their arguments twice. */
#ifndef MD_BASE_NUMBERS_H
#define MD_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define MD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define MD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define MD_CLAMP(value, low, high) MD_MIN(MD_MAX(value, low), high)
#define MD_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t md_divide_up(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

/* The last of `count` ascending `starts` that is not above `value`; starts[0] must not be. */
static inline size_t md_find_run(const int64_t *starts, size_t count, int64_t value) {
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += starts[low + half] <= value ? half : 0;
        count -= half;
    }
    return low;
}

#endif
