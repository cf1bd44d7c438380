/* Requests to the caller's md_driver_fn. `attempts` is 0 for the usual number. Any thread may call.
 */
#ifndef MD_STORAGE_DRIVER_CALLS_H
#define MD_STORAGE_DRIVER_CALLS_H

#include "storage/backend.h"

#include <stdatomic.h>

typedef struct md_driver {
    md_backend base;
    md_driver_fn *driver;
    void *context;
    atomic_bool has_succeeded;
} md_driver;

md_status md_driver_attempt(md_backend *backend, const md_driver_request *request, md_error *error);

/* After an attempt has failed with `error`: waits for the next, or returns that failure. */
md_status md_driver_back_off(md_backend *backend, int failures, int attempts, md_error *error);

/* Makes a request, and again for as long as its failure may pass. */
md_status md_driver_call(md_backend *backend, const md_driver_request *request, int attempts,
                         md_error *error);

md_status md_driver_look(md_backend *backend, const char *url, int attempts, md_driver_entry *entry,
                         md_error *error);

/* For how long it could yet change and keep its version. */
int64_t md_driver_unsettled_time(const md_driver_entry *entry);

/* As md_backend_kind's. */
md_status md_driver_read_whole(md_backend *backend, const char *url, md_validator *validator,
                               int attempts, md_buffer **contents, md_error *error);

#endif
