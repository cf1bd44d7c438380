/* Batch memory that is used again once its last holder lets go: fresh pages cost a fault each.
 * Any thread may make these calls, and buffers may outlive their pool. */
#ifndef MD_FIELD_POOL_H
#define MD_FIELD_POOL_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct md_pool md_pool;

/* NULL when memory runs out. */
md_pool *md_pool_new(void);

/* Frees the spare buffers now, and the others when they come back. */
void md_pool_close(md_pool *pool);

/* Keeps up to `count` spare buffers from now on. */
void md_pool_keep(md_pool *pool, size_t count);

/* A buffer of at least `size` bytes, or NULL. */
md_buffer *md_pool_take(md_pool *pool, size_t size);

/* A pool may instead hold its owner's memory, each piece for one use. Never mix the two uses. */
md_status md_pool_lend(md_pool *pool, void *data, size_t size, md_error *error);

/* A piece of exactly `size` bytes, or NULL. */
md_buffer *md_pool_take_lent(md_pool *pool, size_t size);

#endif
