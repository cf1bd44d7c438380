/* A backend that reads another's files through the cache. It has only `read_whole`, `open`, `read`
 * and `close`: names are looked up in the other, and are never cached. */
#ifndef MD_STORAGE_CACHE_CACHED_BACKEND_H
#define MD_STORAGE_CACHE_CACHED_BACKEND_H

#include "storage/cache/cache.h"

/* What the cached backends of one storage share. */
typedef struct md_caching {
    md_cache *cache;
    atomic_bool is_open; /* see md_storage_finish_opening */
    atomic_int pauses;
} md_caching;

typedef struct md_cached_backend {
    md_backend base, *inner;
    md_caching *caching;
} md_cached_backend;

/* Returns its base. It owns nothing. */
md_backend *md_cached_backend_init(md_cached_backend *cached, md_backend *inner,
                                   md_caching *caching);

#endif
