#include "storage/retry.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/stop.h"
#include "storage/backend.h"

enum {
    DEFAULT_ATTEMPTS = 11, /* whose waits add up to between 21 and 43 s */
    ATTEMPTS_AT_FIRST_CONTACT = 4,
};
#define FIRST_WAIT (100 * MD_MILLISECOND)
#define LONGEST_WAIT (10 * MD_SECOND)

int md_attempts_allowed(int given, bool has_answered) {
    return given ? given : has_answered ? DEFAULT_ATTEMPTS : ATTEMPTS_AT_FIRST_CONTACT;
}

md_status md_back_off(int failures, int allowed, int64_t earliest, md_error *error) {
    if (failures >= allowed) {
        if (failures > 1)
            md_error_append(error, " (gave up after %d attempts)", failures);
        return error->status;
    }
    int64_t now = md_clock_now();
    int64_t wait = MD_MIN(FIRST_WAIT << MD_MIN(failures - 1, 16), LONGEST_WAIT);
    md_random random = {.key = md_key_derive((uint64_t)now, (uintptr_t)error)};
    int64_t jitter = (int64_t)md_random_below(&random, (uint64_t)wait / 2);
    md_storage_traffic()->retries++;
    return md_stop_sleep_until(MD_MAX(earliest, now + wait / 2) + jitter, error);
}
