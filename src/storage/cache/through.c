#include "storage/cache/through.h"

#include "base/random.h"
#include "storage/context.h"

#include <string.h>

void md_through_open(md_object *object) {
    if (!object->version)
        return;
    object->cache_group = md_object_identify(object) | 1;
    md_cache_claim(object->storage->cache, object->cache_group);
}

/* A format reads the same ranges in every epoch, so entries are whole reads, and none is padded. */
md_status md_through_read(md_object *object, uint64_t offset, size_t size, void *destination,
                          md_error *error) {
    md_storage *storage = object->storage;
    md_cache_key key = {object->cache_group, offset, size};
    if (md_cache_read(storage->cache, key, destination, size)) {
        md_storage_traffic()->cache_hits++;
        return MD_OK;
    }
    MD_TRY(object->backend->read(object, offset, size, destination, error));
    if ((storage->is_open || object->needs_no_scan) && !storage->cache_pauses)
        md_cache_write(storage->cache, key, NULL, destination, size);
    return MD_OK;
}

/* Nobody has asked for such a file's version, so its entry holds a stamp, which the server is shown
 * once in the life of the storage. The files of one folder are a group. */
md_status md_through_read_whole(md_storage *storage, const md_backend *backend, const char *url,
                                md_buffer **contents, md_error *error) {
    const char *slash = strrchr(url, '/');
    md_cache_key key = {md_key_hash(0, url, slash ? (size_t)(slash - url) : 0),
                        md_storage_identify(storage, url), md_key_hash(1, url, strlen(url))};
    md_cache_claim(storage->cache, key.group);
    md_stamp stamp = {0};
    bool is_confirmed = false;
    md_buffer *kept = md_cache_read_stamped(storage->cache, key, &stamp, &is_confirmed),
              *fresh = NULL;
    md_status status =
        is_confirmed ? MD_OK : backend->read_whole(storage, backend, url, &stamp, &fresh, error);
    if (status == MD_OK && !fresh) {
        if (!is_confirmed)
            md_cache_confirm(storage->cache, key);
        md_storage_traffic()->cache_hits++;
        *contents = kept;
        return MD_OK;
    }
    md_buffer_release(kept);
    MD_TRY(status);
    if (stamp.text[0])
        md_cache_write(storage->cache, key, &stamp, fresh->data, fresh->size);
    *contents = fresh;
    return MD_OK;
}
