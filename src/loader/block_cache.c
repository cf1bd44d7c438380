#include "loader/block_cache.h"

#include "base/numbers.h"
#include "order/order.h"

#include <stdlib.h>

enum {
    MOST_BUCKETS = 1 << 18
};

void md_read_result_free(md_read_result *result) {
    md_rows_release(result->rows);
    free(result->failure);
    for (int64_t row = 0; row < result->held_count; row++)
        md_rows_release(result->held[row].rows);
    free(result->held);
    *result = (md_read_result){0};
}

uint64_t md_read_result_bytes(const md_read_result *result) {
    uint64_t bytes = result->rows ? md_rows_bytes(result->rows) : 0;
    for (int64_t row = 0; row < result->held_count; row++)
        bytes += sizeof *result->held +
                 (result->held[row].rows ? md_rows_bytes(result->held[row].rows) : 0);
    return bytes;
}

md_block_cache *md_block_cache_new(size_t block_count) {
    size_t count = 1;
    while (count < MD_MIN(block_count, MOST_BUCKETS))
        count *= 2;
    md_block_cache *cache = calloc(1, sizeof *cache + count * sizeof(md_cached_block *));
    if (cache) {
        cache->bucket_count = count;
        cache->ring.older = cache->ring.newer = &cache->ring;
        cache->first_expiry = MD_NEEDED_ALWAYS;
    }
    return cache;
}

/* The link to the block with that number, or else to NULL. */
static md_cached_block **link_to(md_block_cache *cache, size_t number) {
    md_cached_block **link = &cache->buckets[number & (cache->bucket_count - 1)];
    while (*link && (*link)->number != number)
        link = &(*link)->next_in_bucket;
    return link;
}

md_cached_block *md_block_cache_find(md_block_cache *cache, size_t number) {
    return *link_to(cache, number);
}

static void unlink_block(md_cached_block *block) {
    block->older->newer = block->newer;
    block->newer->older = block->older;
}

static void link_as_newest(md_block_cache *cache, md_cached_block *block) {
    block->older = cache->ring.older;
    block->newer = &cache->ring;
    block->older->newer = cache->ring.older = block;
}

md_cached_block *md_block_cache_add(md_block_cache *cache, size_t number, uint64_t bytes) {
    md_cached_block *block = calloc(1, sizeof *block);
    if (!block)
        return NULL;
    block->number = number;
    block->bytes = bytes;
    link_as_newest(cache, block);
    md_cached_block **link = link_to(cache, number);
    block->next_in_bucket = *link ? (*link)->next_in_bucket : NULL;
    *link = block;
    cache->bytes += bytes;
    return block;
}

void md_block_cache_use(md_block_cache *cache, md_cached_block *block, int64_t needed_until) {
    block->users++;
    block->needed_until = needed_until;
    unlink_block(block);
    link_as_newest(cache, block);
}

void md_block_cache_leave(md_block_cache *cache, md_cached_block *block, int64_t row) {
    if (--block->users == 0)
        cache->first_expiry = MD_MIN(cache->first_expiry, block->needed_until);
    md_held_row *held = block->read.held ? &block->read.held[row] : NULL;
    if (!held || --held->uses > 0)
        return;
    block->bytes -= md_rows_bytes(held->rows);
    cache->bytes -= md_rows_bytes(held->rows);
    md_rows_release(held->rows);
    held->rows = NULL;
}

static void drop(md_block_cache *cache, md_cached_block *block, md_cached_block **dropped) {
    unlink_block(block);
    md_cached_block **link = link_to(cache, block->number);
    if (*link == block)
        *link = block->next_in_bucket;
    cache->bytes -= block->bytes;
    block->next_read = *dropped;
    *dropped = block;
}

void md_block_cache_expire(md_block_cache *cache, int64_t position, md_cached_block **dropped) {
    if (position < cache->first_expiry)
        return;
    cache->first_expiry = MD_NEEDED_ALWAYS;
    for (md_cached_block *block = cache->ring.newer; block != &cache->ring; block = block->newer) {
        if (block->users == 0 && block->needed_until <= position)
            drop(cache, block, dropped);
        else if (block->users == 0)
            cache->first_expiry = MD_MIN(cache->first_expiry, block->needed_until);
    }
}

void md_block_cache_shrink(md_block_cache *cache, uint64_t bytes, bool must,
                           md_cached_block **dropped) {
    md_cached_block *block = cache->ring.newer;
    for (; block != &cache->ring && cache->bytes > bytes; block = block->newer)
        if (block->users == 0 && (must || block->needed_until == MD_NEEDED_ALWAYS))
            drop(cache, block, dropped);
}

void md_blocks_free(md_cached_block *dropped) {
    while (dropped) {
        md_cached_block *next = dropped->next_read;
        md_read_result_free(&dropped->read);
        free(dropped);
        dropped = next;
    }
}

static void drop_all(md_block_cache *cache, bool keep_reusable) {
    md_cached_block *dropped = NULL;
    for (md_cached_block *block = cache->ring.newer; block != &cache->ring; block = block->newer)
        if (!keep_reusable || !block->read.rows || block->needed_until != MD_NEEDED_ALWAYS)
            drop(cache, block, &dropped);
    md_blocks_free(dropped);
}

void md_block_cache_tidy(md_block_cache *cache) {
    drop_all(cache, true);
}

void md_block_cache_free(md_block_cache *cache) {
    if (cache)
        drop_all(cache, false);
    free(cache);
}
