/* A benchmark stops at its first error. Include this after the library's headers. */
#ifndef MD_BENCHMARKS_CHECK_H
#define MD_BENCHMARKS_CHECK_H

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

static md_error error;

static inline void check(md_status status) {
    if (status == MD_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

#endif
