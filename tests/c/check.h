/* Assertions for the C tests. Each test file is a program; the first failure ends it. */
#ifndef MD_TESTS_CHECK_H
#define MD_TESTS_CHECK_H

#include "minimal_dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For calls under CHECK_OK and CHECK_FAILS. */
static _Thread_local md_error check_error __attribute__((unused));

static inline void check_that(bool holds, const char *file, int line, const char *what,
                              const char *detail) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n%s\n", file, line, what, detail);
    abort();
}

#define CHECK(condition) check_that(condition, __FILE__, __LINE__, #condition, "")
#define CHECK_OK(call) check_that((call) == MD_OK, __FILE__, __LINE__, #call, check_error.message)
#define CHECK_FAILS(call, status, text)                                                            \
    check_that((call) == (status) && strstr(check_error.message, text), __FILE__, __LINE__, #call, \
               check_error.message)

#endif
