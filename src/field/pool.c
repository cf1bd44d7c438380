#include "field/pool.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SPARES = 512,
    SMALLEST_POOLED = 64 << 10,
    SPARE_SHARE = 4, /* of a buffer's size, by which those of one column may differ */
};

struct md_pool {
    md_refcount refcount; /* its owner, and each buffer that is out */
    /* Under md_lock: */
    size_t kept, spare_count;
    md_buffer *spares[MOST_SPARES]; /* newest last */
};

md_pool *md_pool_new(void) {
    md_pool *pool = calloc(1, sizeof *pool);
    if (pool)
        atomic_init(&pool->refcount, 1);
    return pool;
}

static void release_pool(md_pool *pool) {
    if (md_refcount_drop(&pool->refcount))
        free(pool);
}

static md_buffer *remove_spare(md_pool *pool, size_t index) {
    md_buffer *buffer = pool->spares[index];
    pool->spare_count--;
    memmove(pool->spares + index, pool->spares + index + 1,
            (pool->spare_count - index) * sizeof(md_buffer *));
    return buffer;
}

void md_pool_keep(md_pool *pool, size_t count) {
    md_buffer *surplus[MOST_SPARES];
    size_t surplus_count = 0;
    md_lock(pool);
    pool->kept = MD_MIN(count, MOST_SPARES);
    while (pool->spare_count > pool->kept)
        surplus[surplus_count++] = remove_spare(pool, 0);
    md_unlock(pool);
    for (size_t i = 0; i < surplus_count; i++)
        md_buffer_destroy(surplus[i]);
}

void md_pool_close(md_pool *pool) {
    if (!pool)
        return;
    md_pool_keep(pool, 0);
    release_pool(pool);
}

static void give_back(md_buffer *buffer) {
    md_pool *pool = buffer->context;
    md_buffer *surplus = buffer;
    md_lock(pool);
    if (pool->kept > 0) {
        surplus = pool->spare_count == pool->kept ? remove_spare(pool, 0) : NULL;
        pool->spares[pool->spare_count++] = buffer;
    }
    md_unlock(pool);
    if (surplus)
        md_buffer_destroy(surplus);
    release_pool(pool);
}

/* The newest spare whose size is in the range: it is the likeliest to be in the CPU's cache. */
static md_buffer *take_spare(md_pool *pool, size_t least, size_t most) {
    md_buffer *buffer = NULL;
    md_lock(pool);
    for (size_t i = pool->spare_count; !buffer && i-- > 0;)
        if (pool->spares[i]->size >= least && pool->spares[i]->size <= most)
            buffer = remove_spare(pool, i);
    md_unlock(pool);
    return buffer;
}

md_buffer *md_pool_take(md_pool *pool, size_t size) {
    if (size < SMALLEST_POOLED)
        return md_buffer_new(size);
    /* A short last batch may use a full one's buffer, within reason: the user may keep it. */
    md_buffer *buffer = take_spare(pool, size, size * 4);
    if (!buffer) {
        /* Where sizes vary a little, as those of buckets do, it gets room for any of them. */
        md_buffer *smaller = take_spare(pool, size - size / SPARE_SHARE, size);
        if (smaller)
            md_buffer_destroy(smaller);
        buffer = md_buffer_new(smaller ? size + size / SPARE_SHARE : size);
    }
    if (!buffer)
        return NULL;
    atomic_store(&buffer->refcount, 1);
    buffer->recycle = give_back;
    buffer->context = pool;
    md_refcount_add(&pool->refcount);
    return buffer;
}

md_status md_pool_lend(md_pool *pool, void *data, size_t size, md_error *error) {
    md_buffer *buffer = md_buffer_wrap(data, size);
    if (!buffer)
        return md_fail_memory(error);
    md_lock(pool);
    md_buffer *surplus = pool->spare_count == MOST_SPARES ? remove_spare(pool, 0) : NULL;
    pool->spares[pool->spare_count++] = buffer;
    md_unlock(pool);
    md_buffer_release(surplus);
    return MD_OK;
}

md_buffer *md_pool_take_lent(md_pool *pool, size_t size) {
    return take_spare(pool, size, size);
}
