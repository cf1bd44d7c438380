/* A backend that reads another's files through the cache. It has only `read_whole`, `open`, `read`
 * and `close`: names are looked up in the other, and are never cached. */
#ifndef MD_STORAGE_CACHE_CACHED_BACKEND_H
#define MD_STORAGE_CACHE_CACHED_BACKEND_H

#include "storage/cache/cache.h"

/* What the cached backends of one storage share. */
typedef struct md_caching {
    md_cache *cache;
    atomic_int pauses;
} md_caching;

/* It owns nothing. */
typedef struct md_cached_backend {
    md_backend base, *inner;
    md_caching *caching;
} md_cached_backend;

extern const md_backend_kind md_cached_kind;

#endif
