#include "storage/storage.h"

#include "base/numbers.h"
#include "base/random.h"
#include "storage/cache/through.h"
#include "storage/context.h"
#include "storage/net/address.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const md_backend *const backends[] = {&md_web_backend, &md_s3_backend, &md_hub_backend};

/* NULL for an unknown scheme. */
static const md_backend *backend_of(const char *url) {
    size_t letters = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+");
    if (letters == 0 || strncmp(url + letters, "://", 3) != 0)
        return &md_file_backend;
    for (size_t i = 0; i < MD_COUNT_OF(backends); i++) {
        for (size_t k = 0; k < MD_COUNT_OF(backends[i]->schemes); k++) {
            const char *scheme = backends[i]->schemes[k];
            if (scheme && strncmp(url, scheme, strlen(scheme)) == 0)
                return backends[i];
        }
    }
    return NULL;
}

static md_status find_backend(const char *url, const md_backend **backend, md_error *error) {
    *backend = backend_of(url);
    if (!*backend)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "%.*s:// sources cannot be read; use http://, https://, s3:// or hf://, or "
                       "mount the storage and give its path",
                       (int)strcspn(url, ":"), url);
    return MD_OK;
}

static md_status configure(md_storage *storage, const md_open_options *options, md_error *error) {
    const md_storage_options *remote = &options->storage;
    md_client *client = &storage->client;
    storage->treat_as_remote = remote->remote;
    MD_TRY(md_client_init(client, remote, error));
    MD_TRY(md_s3_account_init(&storage->s3, client, remote, error));
    MD_TRY(md_client_endpoint(
        client, remote->hub_endpoint ? remote->hub_endpoint : "https://huggingface.co",
        &storage->hub_endpoint, error));
    MD_TRY(md_check_header_text(remote->hub_token, "the Hub's token", error));
    if (remote->hub_token && remote->hub_token[0])
        storage->hub_token = md_text(&client->texts, "%s", remote->hub_token);
    if (options->cache_size && options->cache_dir && options->cache_dir[0] &&
        !(storage->cache = md_cache_new(options->cache_dir, options->cache_size)))
        return md_fail_memory(error);
    return md_texts_status(&client->texts, error);
}

md_status md_storage_new(const md_open_options *options, md_storage **storage, md_error *error) {
    static const md_open_options defaults;
    md_storage *made = calloc(1, sizeof *made);
    md_status status =
        made ? configure(made, options ? options : &defaults, error) : md_fail_memory(error);
    if (status == MD_OK)
        *storage = made;
    else
        md_storage_free(made);
    return status;
}

void md_storage_free(md_storage *storage) {
    if (!storage)
        return;
    md_cache_free(storage->cache);
    md_secrets_free(&storage->secrets);
    md_s3_account_free(&storage->s3);
    md_client_free(&storage->client);
    free(storage);
}

md_status md_storage_conceal(md_storage *storage, const char *given, const char **url,
                             md_error *error) {
    return md_secrets_conceal(&storage->secrets, given, url, error);
}

void md_storage_finish_opening(md_storage *storage, md_notice_fn *notice, void *context) {
    storage->is_open = true;
    md_error trouble;
    if (notice && storage->cache && md_cache_check(storage->cache, &trouble) != MD_OK)
        notice(context, trouble.message);
}

void md_storage_pause_cache(md_storage *storage, bool pauses) {
    storage->cache_pauses += pauses ? 1 : -1;
}

uint64_t md_storage_identify(md_storage *storage, const char *url) {
    const md_backend *backend = backend_of(url);
    uint64_t hash = 0;
    if (backend == &md_web_backend) {
        md_texts texts = {0};
        hash = md_address_hash(md_secrets_reveal(&storage->secrets, &texts, url, NULL));
        bool is_good = !texts.failed;
        md_texts_free(&texts);
        if (is_good)
            return hash;
    }
    const char *endpoint = backend == &md_s3_backend    ? storage->s3.endpoint
                           : backend == &md_hub_backend ? storage->hub_endpoint
                                                        : NULL;
    return md_key_hash(endpoint ? md_address_hash(endpoint) : hash, url, strlen(url));
}

bool md_storage_is_remote(const md_storage *storage, const char *url) {
    const md_backend *backend = backend_of(url);
    return storage->treat_as_remote || (backend && backend->service);
}

static bool is_cached(const md_storage *storage, const char *url) {
    return storage->cache && md_storage_is_remote(storage, url);
}

md_status md_storage_stat(md_storage *storage, const char *url, md_entry *entry, md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return backend->stat(storage, backend, url, entry, error);
}

md_status md_storage_list_some(md_storage *storage, const char *url, const char *start,
                               md_entry_fn *visit, void *context, md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return backend->list(storage, url, start, visit, context, error);
}

md_status md_storage_list(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                          md_error *error) {
    return md_storage_list_some(storage, url, "", visit, context, error);
}

md_status md_storage_read_whole(md_storage *storage, const char *url, md_buffer **contents,
                                md_error *error) {
    const md_backend *backend;
    MD_TRY(find_backend(url, &backend, error));
    return is_cached(storage, url)
               ? md_through_read_whole(storage, backend, url, contents, error)
               : backend->read_whole(storage, backend, url, NULL, contents, error);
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
    if (status == MD_OK && is_cached(storage, url))
        md_through_open(opened);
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

uint64_t md_object_identify(const md_object *object) {
    return md_key_derive(md_storage_identify(object->storage, object->url), object->version);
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
    if (size == 0)
        return MD_OK;
    return object->cache_group ? md_through_read(object, offset, size, destination, error)
                               : object->backend->read(object, offset, size, destination, error);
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
