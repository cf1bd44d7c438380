/* What the libFuzzer targets share. `make fuzz` runs them. */
#ifndef MD_TESTS_FUZZ_TARGET_H
#define MD_TESTS_FUZZ_TARGET_H

#include "../c/format/temp_dir.h"
#include "../c/reading.h"
#include "base/cursor.h"
#include "libfuzzer.h"

/* Moves to a temporary folder, and sets limits under which any large allocation is a finding.
 * True at the first call. */
static inline bool target_begin(void) {
    if (temp_dir.path[0])
        return false;
    temp_dir_begin();
    atexit(temp_dir_end);
    md_limit_set(MD_LIMIT_PIXELS, 1 << 18);
    md_limit_set(MD_LIMIT_VALUE_BYTES, 1 << 20);
    md_limit_set(MD_LIMIT_PAGE_BYTES, 4 << 20);
    return true;
}

/* Bad input is never taken for a lack of memory, and its error names the file. */
static inline void target_read(const char *url, const md_open_options *options) {
    uint64_t hash = 0;
    md_status status = hash_source(url, options, &hash);
    check_that(status == MD_OK || (status != MD_ERROR_MEMORY && strstr(check_error.message, url)),
               __FILE__, __LINE__, "the error names the file", check_error.message);
}

#endif
