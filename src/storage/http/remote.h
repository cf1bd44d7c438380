/* Files behind any service that answers ranged GETs: the part that the remote backends share. Each
 * function is an md_backend_kind's, or helps to make one. */
#ifndef MD_STORAGE_HTTP_REMOTE_H
#define MD_STORAGE_HTTP_REMOTE_H

#include "storage/http/call.h"

typedef struct md_remote_file {
    md_object base;
    uint64_t tag;       /* a hash of its validator, or 0 */
    bool is_direct;     /* as in md_call */
    char *redirect_url; /* where it was last redirected to, or NULL; under md_lock */
} md_remote_file;

/* If the option is given, checks it, and makes it the backend's endpoint, less final slashes. */
md_status md_configure_endpoint(md_backend *backend, const md_option *pairs, const char *key,
                                md_error *error);

/* By the url and the endpoint. */
uint64_t md_remote_identify(md_backend *backend, const char *url);

/* Asks for the first byte, since a signed address often refuses HEAD. The result is a folder only
 * if the server redirects to the same name with a final slash. */
md_status md_remote_stat_file(md_backend *backend, const char *url, md_entry *entry,
                              md_error *error);

/* For a service that lists: a file, or else a folder if there are names below it. */
md_status md_remote_stat(md_backend *backend, const char *url, md_entry *entry, md_error *error);

md_status md_remote_read_whole(md_backend *backend, const char *url, md_validator *validator,
                               md_buffer **contents, md_error *error);
md_status md_remote_open(md_object *object, md_error *error);
md_status md_remote_read(md_object *object, uint64_t offset, size_t size, void *destination,
                         md_error *error);
void md_remote_close(md_object *object);

#define MD_REMOTE_FILE_FUNCTIONS                                                                   \
    .object_size = sizeof(md_remote_file), .read_whole = md_remote_read_whole,                     \
    .open = md_remote_open, .read = md_remote_read, .close = md_remote_close

#endif
