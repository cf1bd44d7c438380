#include "storage/driver/calls.h"

#include "base/stop.h"
#include "storage/http/client.h"
#include "storage/retry.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a file may change and keep its version, with a little for the clocks' difference. */
#define UNSETTLED_TIME (MD_SECOND + MD_SECOND / 10)

md_status md_driver_attempt(md_backend *backend, const md_driver_request *request,
                            md_error *error) {
    md_driver *self = (md_driver *)backend;
    MD_TRY(md_stop_check(error));
    md_storage_traffic()->requests++;
    md_status status = self->driver(self->context, request, error);
    if (status != MD_OK) {
        md_error_locate(error, "%s", request->url);
        return status;
    }
    md_storage_traffic()->bytes += request->size;
    self->has_succeeded = true;
    return MD_OK;
}

md_status md_driver_back_off(md_backend *backend, int failures, int attempts, md_error *error) {
    if (error->status != MD_ERROR_STORAGE || error->system_code)
        return error->status;
    int allowed = md_attempts_allowed(attempts ? attempts : backend->client->attempts,
                                      ((md_driver *)backend)->has_succeeded);
    return md_back_off(failures, allowed, 0, error);
}

md_status md_driver_call(md_backend *backend, const md_driver_request *request, int attempts,
                         md_error *error) {
    for (int failures = 1; md_driver_attempt(backend, request, error) != MD_OK; failures++)
        MD_TRY(md_driver_back_off(backend, failures, attempts, error));
    return MD_OK;
}

static md_status take_entry(void *entry, const md_driver_entry *given, md_error *error) {
    (void)error;
    *(md_driver_entry *)entry = *given;
    return MD_OK;
}

md_status md_driver_look(md_backend *backend, const char *url, int attempts, md_driver_entry *entry,
                         md_error *error) {
    *entry = (md_driver_entry){0};
    return md_driver_call(
        backend, &(md_driver_request){MD_DRIVER_STAT, url, .visit = take_entry, .visitor = entry},
        attempts, error);
}

int64_t md_driver_unsettled_time(const md_driver_entry *entry) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age = md_nanoseconds(now) - entry->second * MD_SECOND;
    return entry->second && !entry->is_folder && llabs(age) < UNSETTLED_TIME ? UNSETTLED_TIME - age
                                                                             : 0;
}

md_status md_driver_read_whole(md_backend *backend, const char *url, md_validator *validator,
                               int attempts, md_buffer **contents, md_error *error) {
    for (int failures = 1;; failures++) {
        md_driver_entry entry;
        MD_TRY(md_driver_look(backend, url, attempts, &entry, error));
        if (entry.is_folder)
            return md_fail_system(error, EISDIR, "%s: cannot read", url);
        if (entry.size > md_limit_get(MD_LIMIT_VALUE_BYTES))
            return md_fail(error, MD_ERROR_SAMPLE, "%s: it is over the value_bytes limit", url);
        md_validator now = {""};
        if (entry.version && !md_driver_unsettled_time(&entry))
            snprintf(now.text, sizeof now.text, "%" PRIx64, entry.version);
        *contents = NULL;
        if (validator && now.text[0] && strcmp(validator->text, now.text) == 0)
            return MD_OK;
        MD_SCOPED_BUFFER *buffer = md_buffer_new(entry.size);
        if (!buffer)
            return md_fail_memory(error);
        md_driver_request request = {MD_DRIVER_READ, url, .size = entry.size, .is_whole = true,
                                     .destination = buffer->data};
        if (!entry.size || md_driver_attempt(backend, &request, error) == MD_OK) {
            *(validator ? validator : &now) = now;
            *contents = md_buffer_retain(buffer);
            return MD_OK;
        }
        MD_TRY(md_driver_back_off(backend, failures, attempts, error));
    }
}
