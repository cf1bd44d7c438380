#include "format/parquet/cache.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    LEAST_BYTES = 32 << 20,
    MOST_BYTES = 1 << 30,
    OVERHEAD_BYTES = 512, /* an entry, and the records of its buffers */
};

static struct {
    TAILQ_HEAD(, md_pq_cached) entries; /* the least recently used comes first, and leaves first */
    uint64_t bytes, rows;
} cache = {.entries = TAILQ_HEAD_INITIALIZER(cache.entries)};

md_pq_cached *md_pq_cached_new(void) {
    md_pq_cached *cached = calloc(1, sizeof *cached);
    if (cached)
        atomic_init(&cached->refcount, 1);
    return cached;
}

void md_pq_cached_release(md_pq_cached *cached) {
    if (!cached || !md_refcount_drop(&cached->refcount))
        return;
    md_arena_free(&cached->contents);
    md_arena_free(&cached->entries);
    free(cached);
}

static uint64_t bytes_of(const md_pq_cached *cached) {
    return OVERHEAD_BYTES + cached->contents.bytes + cached->entries.bytes;
}

static uint64_t room(void) {
    return LEAST_BYTES + MD_MIN(cache.rows, MOST_BYTES / MD_PQ_NARROW_BYTES) * MD_PQ_NARROW_BYTES;
}

static void link_as_newest(md_pq_cached *cached) {
    TAILQ_INSERT_TAIL(&cache.entries, cached, link);
    cache.bytes += bytes_of(cached);
}

static void unlink_entry(md_pq_cached *cached) {
    TAILQ_REMOVE(&cache.entries, cached, link);
    cache.bytes -= bytes_of(cached);
}

/* Entries are freed outside the lock. */
static void shrink_to_fit(void) {
    for (;;) {
        md_lock(&cache);
        md_pq_cached *evicted = cache.bytes > room() ? TAILQ_FIRST(&cache.entries) : NULL;
        if (evicted) {
            unlink_entry(evicted);
            *evicted->slot = NULL;
        }
        md_unlock(&cache);
        if (!evicted)
            return;
        md_pq_cached_release(evicted);
    }
}

md_pq_cached *md_pq_cache_find(md_pq_cached **slot) {
    md_lock(&cache);
    md_pq_cached *cached = *slot;
    if (cached) {
        md_refcount_add(&cached->refcount);
        unlink_entry(cached);
        link_as_newest(cached);
    }
    md_unlock(&cache);
    return cached;
}

void md_pq_cache_offer(md_pq_cached **slot, md_pq_cached *cached) {
    md_lock(&cache);
    if (!*slot && bytes_of(cached) <= room()) {
        md_refcount_add(&cached->refcount);
        cached->slot = slot;
        *slot = cached;
        link_as_newest(cached);
    }
    md_unlock(&cache);
    shrink_to_fit();
}

void md_pq_cache_drop(md_pq_cached **slot) {
    md_lock(&cache);
    md_pq_cached *cached = *slot;
    if (cached)
        unlink_entry(cached);
    *slot = NULL;
    md_unlock(&cache);
    md_pq_cached_release(cached);
}

void md_pq_cache_allow(int64_t rows) {
    md_lock(&cache);
    cache.rows += (uint64_t)rows;
    md_unlock(&cache);
    shrink_to_fit();
}
