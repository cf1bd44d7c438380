/* The blocks that a pass holds in memory, or is reading. One thread at a time. */
#ifndef MD_LOADER_BLOCK_CACHE_H
#define MD_LOADER_BLOCK_CACHE_H

#include "format/rows.h"

/* A row of a block in memory of its own, until its last use. */
typedef struct md_held_row {
    md_rows *rows;
    int64_t uses;
} md_held_row;

/* With none of them, it is yet to be read, or memory ran out. */
typedef struct md_read_result {
    md_rows *rows;
    md_error *failure;
    md_held_row *held; /* in place of `rows`, one for each, where the order links blocks */
    int64_t held_count;
} md_read_result;

/* Whether storage failed, which it may not do again. */
static inline bool md_read_may_pass(const md_read_result *result) {
    return result->failure && result->failure->status == MD_ERROR_STORAGE;
}

/* The memory that it keeps alive. */
uint64_t md_read_result_bytes(const md_read_result *result);

/* Leaves it zeroed. */
void md_read_result_free(md_read_result *result);

typedef struct md_cached_block {
    struct md_cached_block *older, *newer, *next_in_bucket;
    size_t number;
    uint64_t bytes;
    int64_t users;          /* staged samples, which keep it in the cache */
    int64_t needed_until;   /* a position in the order */
    int64_t first_position; /* of the sample that it was added for */
    bool is_linked;         /* it serves only the positions that the order links to that one */
    bool is_read;
    md_read_result read;
    struct md_staged_sample *waiting;  /* samples, until it is read */
    struct md_cached_block *next_read; /* in the list of reads to do */
} md_cached_block;

typedef struct md_block_cache {
    md_cached_block ring; /* in order of use */
    uint64_t bytes;
    int64_t first_expiry; /* no unused block's needed_until is lower */
    size_t bucket_count;
    md_cached_block *buckets[]; /* by a block's number */
} md_block_cache;

/* NULL when memory runs out. */
md_block_cache *md_block_cache_new(size_t block_count);
void md_block_cache_free(md_block_cache *cache);

/* Or NULL. */
md_cached_block *md_block_cache_find(md_block_cache *cache, size_t number);

/* Adds a block that is yet to be read, which hides any with its number; or returns NULL. */
md_cached_block *md_block_cache_add(md_block_cache *cache, size_t number, uint64_t bytes);

/* Counts one more user. */
void md_block_cache_use(md_block_cache *cache, md_cached_block *block, int64_t needed_until);

/* Counts one fewer, which needed that row. */
void md_block_cache_leave(md_block_cache *cache, md_cached_block *block, int64_t row);

/* These two take unused blocks out and chain them to `*dropped`, so that the caller can give them
 * to md_blocks_free while it holds no lock. */

/* Drops those that are not needed from `position` on. */
void md_block_cache_expire(md_block_cache *cache, int64_t position, md_cached_block **dropped);

/* Drops the least recently used until at most `bytes` remain. Blocks that the order is known to
 * need again are dropped only if `must`. */
void md_block_cache_shrink(md_block_cache *cache, uint64_t bytes, bool must,
                           md_cached_block **dropped);

void md_blocks_free(md_cached_block *dropped);

/* Leaves only what another pass can use. No block may have users. */
void md_block_cache_tidy(md_block_cache *cache);

#endif
