/* Filling and passing on an md_error. */
#ifndef MD_BASE_ERROR_H
#define MD_BASE_ERROR_H

#include "minimal_dataset.h"

#include <errno.h>

#define MD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the calling function if `call` fails. */
#define MD_TRY(call)                                                                               \
    do {                                                                                           \
        md_status try_status = (call);                                                             \
        if (try_status != MD_OK)                                                                   \
            return try_status;                                                                     \
    } while (0)

/* Each fills `error` and yields its status. They are macros so that analysers see a failure. */
#define md_fail(error, status, ...) (md_error_set(error, status, __VA_ARGS__), (status))
#define md_fail_memory(error) md_fail(error, MD_ERROR_MEMORY, "out of memory")
#define md_fail_system(error, code, ...)                                                           \
    (md_error_set_system(error, code, __VA_ARGS__),                                                \
     (error)->system_code == ENOMEM ? MD_ERROR_MEMORY : MD_ERROR_STORAGE)

void md_error_set(md_error *error, md_status status, const char *format, ...) MD_PRINTF(3);

/* A storage error, or for ENOMEM a memory one, whose message ends with ": " and the text of the
 * errno value `code`. */
void md_error_set_system(md_error *error, int code, const char *format, ...) MD_PRINTF(3);

/* Adds to the message of an error that is already set. */
void md_error_append(md_error *error, const char *format, ...) MD_PRINTF(2);

/* Puts a location, and ": ", before the message of an error that is already set. */
void md_error_locate(md_error *error, const char *format, ...) MD_PRINTF(2);

#endif
