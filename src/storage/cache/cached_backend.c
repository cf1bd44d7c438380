#include "storage/cache/cached_backend.h"

#include "base/random.h"

#include <string.h>

typedef struct cached_file {
    md_object base, *inner;
    uint64_t group; /* 0 if it has no version, and so is not cached */
} cached_file;

static md_status cached_open(md_object *object, md_error *error) {
    const md_cached_backend *cached = (md_cached_backend *)object->backend;
    md_backend *inner = cached->inner;
    cached_file *file = (cached_file *)object;
    MD_TRY(md_backend_open(inner, object->storage, object->url, &file->inner, error));
    object->size = file->inner->size;
    object->version = file->inner->version;
    if (object->version) {
        file->group = md_key_derive(inner->kind->identify(inner, object->url), object->version) | 1;
        md_cache_claim(cached->caching->cache, file->group);
    }
    return MD_OK;
}

/* A format reads the same ranges in every epoch, so entries are whole reads, and none is padded. */
static md_status cached_read(md_object *object, uint64_t offset, size_t size, void *destination,
                             md_error *error) {
    const md_caching *caching = ((md_cached_backend *)object->backend)->caching;
    cached_file *file = (cached_file *)object;
    md_cache_key key = {file->group, offset, size};
    if (file->group && md_cache_read(caching->cache, key, NULL, destination, size)) {
        md_storage_traffic()->cache_hits++;
        return MD_OK;
    }
    MD_TRY(file->inner->backend->kind->read(file->inner, offset, size, destination, error));
    if (file->group && !object->is_scanning && !caching->pauses)
        md_cache_write(caching->cache, key, NULL, destination, size);
    return MD_OK;
}

static void cached_close(md_object *object) {
    md_object_close(((cached_file *)object)->inner);
}

/* Nobody has asked for such a file's version, so its entry holds a validator, which the server is
 * shown once in the life of the storage. The files of one folder are a group. */
static md_status cached_read_whole(md_backend *backend, const char *url, md_validator *unused,
                                   md_buffer **contents, md_error *error) {
    (void)unused;
    md_backend *inner = ((md_cached_backend *)backend)->inner;
    md_cache *cache = ((md_cached_backend *)backend)->caching->cache;
    const char *slash = strrchr(url, '/');
    md_cache_key key = {md_key_hash(0, url, slash ? (size_t)(slash - url) : 0),
                        inner->kind->identify(inner, url), md_key_hash(1, url, strlen(url))};
    md_cache_claim(cache, key.group);
    md_validator validator = {0};
    bool is_confirmed = false;
    MD_SCOPED_BUFFER *kept = md_cache_read_whole(cache, key, &validator, &is_confirmed);
    md_buffer *fresh = NULL;
    if (!is_confirmed)
        MD_TRY(inner->kind->read_whole(inner, url, &validator, &fresh, error));
    if (fresh && validator.text[0])
        md_cache_write(cache, key, &validator, fresh->data, fresh->size);
    if (!fresh && !is_confirmed)
        md_cache_confirm(cache, key);
    md_storage_traffic()->cache_hits += !fresh;
    *contents = fresh ? fresh : md_buffer_retain(kept);
    return MD_OK;
}

const md_backend_kind md_cached_kind = {
    .object_size = sizeof(cached_file),
    .read_whole = cached_read_whole,
    .open = cached_open,
    .read = cached_read,
    .close = cached_close,
};
