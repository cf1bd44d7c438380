#include "storage/storage.h"

#include "base/numbers.h"
#include "base/random.h"
#include "storage/cache/cached_backend.h"
#include "storage/http/client.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    END_BYTES = 16 << 10 /* which reach past the padding at the end of a tar */
};

typedef struct mount {
    md_backend *backend;
    md_backend *reader; /* the same, or `cached` */
    md_cached_backend cached;
} mount;

struct md_storage {
    md_refcount refcount;
    bool treat_as_remote;
    md_client client;
    md_caching caching;
    const mount *driven; /* for any other scheme; or NULL */
    size_t count;
    mount mounts[]; /* the first is for local paths */
};

/* NULL for an unknown scheme. */
static const mount *mount_of(const md_storage *storage, const char *url) {
    size_t letters = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    if (letters == 0 || !md_text_starts(url + letters, "://"))
        return storage->mounts;
    for (size_t i = 0; i < storage->count; i++) {
        const md_backend_kind *kind = storage->mounts[i].backend->kind;
        for (size_t k = 0; k < MD_COUNT_OF(kind->schemes) && kind->schemes[k]; k++) {
            if (md_text_starts(url, kind->schemes[k]))
                return &storage->mounts[i];
        }
    }
    return storage->driven;
}

static md_status fail_scheme(const md_storage *storage, const char *url, md_error *error) {
    MD_SCOPED_ARENA texts = {0};
    const char *list = "", *last = "";
    for (size_t i = 0; i < storage->count; i++) {
        const md_backend_kind *kind = storage->mounts[i].backend->kind;
        for (size_t k = 0; k < MD_COUNT_OF(kind->schemes) && kind->schemes[k]; k++) {
            list = list[0] ? md_text(&texts, "%s, %s", list, last) : last;
            last = kind->schemes[k];
        }
    }
    return md_fail(error, MD_ERROR_ARGUMENT,
                   "%.*s:// sources cannot be read; use %s or %s, or mount the storage and give "
                   "its path",
                   (int)strcspn(url, ":"), url, list, last);
}

md_status md_storage_backend(const md_storage *storage, const char *url, md_backend **backend,
                             md_error *error) {
    const mount *found = mount_of(storage, url);
    if (!found)
        return fail_scheme(storage, url, error);
    *backend = found->backend;
    return MD_OK;
}

static bool is_remote(const md_storage *storage, const mount *found) {
    return storage->treat_as_remote || (found && found != storage->mounts);
}

bool md_storage_is_remote(const md_storage *storage, const char *url) {
    return is_remote(storage, mount_of(storage, url));
}

static md_status add_backend(md_storage *storage, const md_backend_kind *kind,
                             const md_storage_options *options, md_error *error) {
    md_backend *backend = calloc(1, kind->size);
    if (!backend)
        return md_fail_memory(error);
    *backend = (md_backend){.kind = kind, .client = &storage->client};
    mount *added = &storage->mounts[storage->count++];
    added->backend = added->reader = backend;
    added->cached = (md_cached_backend){{.kind = &md_cached_kind}, backend, &storage->caching};
    if (storage->caching.cache && is_remote(storage, added))
        added->reader = &added->cached.base;
    if (kind->takes_any_scheme && options->driver)
        storage->driven = added;
    if (kind->configure)
        MD_TRY(kind->configure(backend, options, error));
    return md_texts_status(&backend->texts, error);
}

static md_status configure(md_storage *storage, const md_backend_kind *const *kinds, size_t count,
                           const md_open_options *options, md_error *error) {
    for (const md_option *pair = options->storage.pairs; pair && pair->key; pair++) {
        bool is_known = md_text_is_one_of(pair->key, MD_CLIENT_KEYS);
        for (size_t i = 0; i < count; i++)
            is_known |= kinds[i]->keys && md_text_is_one_of(pair->key, kinds[i]->keys);
        if (!is_known)
            return md_fail(error, MD_ERROR_ARGUMENT, "no storage has the option \"%s\"", pair->key);
    }
    storage->treat_as_remote = options->storage.remote;
    MD_TRY(md_client_init(&storage->client, options->storage.pairs, error));
    if (options->cache_size && options->cache_dir && options->cache_dir[0] &&
        !(storage->caching.cache = md_cache_new(options->cache_dir, options->cache_size)))
        return md_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        MD_TRY(add_backend(storage, kinds[i], &options->storage, error));
    return MD_OK;
}

md_status md_storage_assemble(const md_backend_kind *const *kinds, size_t count,
                              const md_open_options *options, md_storage **storage,
                              md_error *error) {
    md_storage *made = calloc(1, sizeof *made + count * sizeof(mount));
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    md_status status = configure(made, kinds, count, options, error);
    if (status == MD_OK)
        *storage = made;
    else
        md_storage_release(made);
    return status;
}

md_storage *md_storage_retain(md_storage *storage) {
    md_refcount_add(&storage->refcount);
    return storage;
}

void md_storage_release(md_storage *storage) {
    if (!storage || !md_refcount_drop(&storage->refcount))
        return;
    for (size_t i = 0; i < storage->count; i++) {
        md_backend *backend = storage->mounts[i].backend;
        if (backend->kind->destroy)
            backend->kind->destroy(backend);
        md_arena_free(&backend->texts);
        free(backend);
    }
    md_cache_free(storage->caching.cache);
    md_arena_free(&storage->client.texts);
    free(storage);
}

md_status md_storage_conceal(md_storage *storage, const char *given, const char **url,
                             md_error *error) {
    *url = given;
    for (size_t i = 0; i < storage->count; i++) {
        md_backend *backend = storage->mounts[i].backend;
        if (backend->kind->conceal)
            MD_TRY(backend->kind->conceal(backend, url, error));
    }
    return MD_OK;
}

void md_storage_check_cache(md_storage *storage, md_notice_fn *notice, void *context) {
    md_error why;
    if (notice && storage->caching.cache && md_cache_check(storage->caching.cache, &why) != MD_OK)
        notice(context, why.message);
}

void md_storage_pause_cache(md_storage *storage, bool pauses) {
    storage->caching.pauses += pauses ? 1 : -1;
}

md_status md_storage_stat(md_storage *storage, const char *url, md_entry *entry, md_error *error) {
    const mount *found = mount_of(storage, url);
    return found ? found->backend->kind->stat(found->backend, url, entry, error)
                 : fail_scheme(storage, url, error);
}

md_status md_storage_list(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                          md_error *error) {
    const mount *found = mount_of(storage, url);
    return found ? found->backend->kind->list(found->backend, url, "", visit, context, error)
                 : fail_scheme(storage, url, error);
}

md_status md_storage_read_whole(md_storage *storage, const char *url, md_buffer **contents,
                                md_error *error) {
    const mount *found = mount_of(storage, url);
    return found ? found->reader->kind->read_whole(found->reader, url, NULL, contents, error)
                 : fail_scheme(storage, url, error);
}

bool md_storage_blames_file(md_storage *storage, const char *folder, const char *url,
                            const md_error *failure) {
    if (failure->status != MD_ERROR_STORAGE)
        return failure->status == MD_ERROR_SAMPLE;
    int code = failure->system_code;
    /* A server's refusal is likelier to be of the credentials. */
    if (strstr(url, "://"))
        return code == ENOENT;
    if (code != ENOENT && code != ELOOP && code != ENOTDIR && code != EACCES && code != EISDIR &&
        code != ENAMETOOLONG)
        return false;
    md_entry entry;
    md_error ignored;
    MD_SCOPED_BUFFER *contents = NULL;
    /* The folder may have come back since the failure, and the file with it. */
    return md_storage_stat(storage, folder, &entry, &ignored) == MD_OK &&
           md_storage_read_whole(storage, url, &contents, &ignored) != MD_OK;
}

static md_status hash_ends(md_object *object, uint64_t *hash, md_error *error) {
    MD_SCOPED_BUFFER *ends = md_buffer_new(MD_MIN(object->size, 2 * END_BYTES));
    if (!ends)
        return md_fail_memory(error);
    size_t head = object->size > ends->size ? END_BYTES : ends->size, tail = ends->size - head;
    if (head)
        MD_TRY(object->backend->kind->read(object, 0, head, ends->data, error));
    if (tail)
        MD_TRY(object->backend->kind->read(object, object->size - tail, tail, ends->data + head,
                                           error));
    *hash = md_key_hash(0, ends->data, ends->size);
    return MD_OK;
}

md_status md_object_open(md_storage *storage, const char *url, md_object **object,
                         md_error *error) {
    const mount *found = mount_of(storage, url);
    if (!found)
        return fail_scheme(storage, url, error);
    MD_TRY(md_backend_open(found->reader, storage, url, object, error));
    md_status status = (*object)->version ? MD_OK : hash_ends(*object, &(*object)->ends, error);
    if (status != MD_OK) {
        md_object_close(*object);
        *object = NULL;
    }
    return status;
}

uint64_t md_storage_fingerprint(const md_storage *storage, const char *url, const md_entry *entry) {
    const mount *found = mount_of(storage, url);
    uint64_t identity = found ? found->backend->kind->identify(found->backend, url) : 0;
    return md_key_derive(md_key_derive(identity, entry->version), entry->size);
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
    if (!size)
        return MD_OK;
    MD_TRY(object->backend->kind->read(object, offset, size, destination, error));
    uint64_t ends = object->ends;
    if (!object->version && !object->is_scanning) /* a change in a scan shows at the next read */
        MD_TRY(hash_ends(object, &ends, error));
    return ends == object->ends ? MD_OK : md_fail_changed(object->url, error);
}

md_status md_object_fetch(md_object *object, uint64_t offset, uint64_t size, md_buffer **contents,
                          md_error *error) {
    MD_TRY(check_range(object, offset, size, error));
    if (size > md_limit_get(MD_LIMIT_PAGE_BYTES))
        return md_fail(error, MD_ERROR_FORMAT,
                       "%s: the %" PRIu64 " bytes at byte %" PRIu64
                       " are over the page_bytes limit of %" PRIu64,
                       object->url, size, offset, md_limit_get(MD_LIMIT_PAGE_BYTES));
    MD_SCOPED_BUFFER *buffer = md_buffer_new(size);
    if (!buffer)
        return md_fail_memory(error);
    MD_TRY(md_object_read(object, offset, size, buffer->data, error));
    *contents = md_buffer_retain(buffer);
    return MD_OK;
}
