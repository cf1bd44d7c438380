#include "storage/storage.h"

#include "base/numbers.h"
#include "storage/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct md_storage {
    bool treat_as_remote;
};

static const md_backend *const backends[] = {&md_file_backend};

/* NULL for an unknown scheme. */
static const md_backend *backend_of(const char *url) {
    size_t letters = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+");
    bool has_scheme = letters > 0 && strncmp(url + letters, "://", 3) == 0;
    for (size_t i = 0; i < MD_COUNT_OF(backends); i++) {
        const char *scheme = backends[i]->scheme;
        if (scheme ? strncmp(url, scheme, strlen(scheme)) == 0 : !has_scheme)
            return backends[i];
    }
    return NULL;
}

static md_status find_backend(const char *url, const md_backend **backend, md_error *error) {
    *backend = backend_of(url);
    if (!*backend)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%.*s:// sources cannot be read; mount the storage and give its path",
                       (int)strcspn(url, ":"), url);
    return MD_OK;
}

md_status md_storage_new(const md_open_options *options, md_storage **storage, md_error *error) {
    (void)options;
    *storage = calloc(1, sizeof **storage);
    return *storage ? MD_OK : md_fail_memory(error);
}

void md_storage_free(md_storage *storage) {
    free(storage);
}

bool md_storage_is_remote(const md_storage *storage, const char *url) {
    const md_backend *backend = backend_of(url);
    return storage->treat_as_remote || (backend && backend->is_remote);
}

md_status md_storage_stat(md_storage *storage, const char *url, md_entry *entry, md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return backend->stat(storage, url, entry, error);
}

md_status md_storage_list(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                          md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return backend->list(storage, url, visit, context, error);
}

md_status md_storage_read_whole(md_storage *storage, const char *url, md_buffer **contents,
                                md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return backend->read_whole(storage, url, contents, error);
}

md_status md_object_open(md_storage *storage, const char *url, md_object **object,
                         md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    md_object *opened = malloc(sizeof *opened);
    if (!opened)
        return md_fail_memory(error);
    *opened = (md_object){.storage = storage, .backend = backend, .url = strdup(url)};
    md_status status = opened->url ? backend->open(opened, error) : md_fail_memory(error);
    if (status == MD_OK)
        *object = opened;
    else
        md_object_close(opened);
    return status;
}

void md_object_close(md_object *object) {
    if (!object)
        return;
    object->backend->close(object);
    free(object->url);
    free(object);
}

static md_status check_range(const md_object *object, uint64_t offset, uint64_t size,
                             md_error *error) {
    if (offset <= object->size && size <= object->size - offset)
        return MD_OK;
    return md_fail(error, MD_ERROR_FORMAT,
                   "%s: truncated or damaged: it should have %" PRIu64 " bytes at byte %" PRIu64
                   ", but ends at %" PRIu64,
                   object->url, size, offset, object->size);
}

md_status md_object_read(md_object *object, uint64_t offset, size_t size, void *destination,
                         md_error *error) {
    MD_TRY(check_range(object, offset, size, error));
    return size ? object->backend->read(object, offset, size, destination, error) : MD_OK;
}

md_status md_object_fetch(md_object *object, uint64_t offset, uint64_t size, md_buffer **contents,
                          md_error *error) {
    MD_TRY(check_range(object, offset, size, error));
    if (size > md_limit_get(MD_LIMIT_PAGE_BYTES))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: the %" PRIu64 " bytes at byte %" PRIu64
                       " are over the page_bytes limit of %" PRIu64,
                       object->url, size, offset, md_limit_get(MD_LIMIT_PAGE_BYTES));
    md_buffer *buffer = md_buffer_new(size);
    if (!buffer)
        return md_fail_memory(error);
    md_status status = md_object_read(object, offset, size, buffer->data, error);
    if (status == MD_OK)
        *contents = buffer;
    else
        md_buffer_release(buffer);
    return status;
}

md_traffic *md_storage_traffic(void) {
    static _Thread_local md_traffic traffic;
    return &traffic;
}
