/* Fetched data, kept on disk for all the processes of a machine:
 *
 *     CACHE_DIR/data1/GROUP/ENTRY    one read, with a checksum; a group is one version of a file
 *     CACHE_DIR/data1/ledger         the usage file: how much they take in all
 *     CACHE_DIR/data1/claims/USER    the groups that one live md_cache uses
 *
 * A claimed group is never evicted. So once data that outgrows the cache has filled it, that part
 * stays, and is saved in each epoch; evicting by age would drop each entry just before its turn.
 *
 * A cache that fails only misses. Any thread may call, after a fork too. */
#ifndef MD_STORAGE_CACHE_CACHE_H
#define MD_STORAGE_CACHE_CACHE_H

#include "storage/backend.h"

typedef struct md_cache md_cache;

/* NULL if memory runs out. It touches the disk on first use. */
md_cache *md_cache_new(const char *cache_dir, uint64_t capacity);
void md_cache_free(md_cache *cache);

/* Keeps a group from eviction, by any process, until the cache is freed. */
void md_cache_claim(md_cache *cache, uint64_t group);

/* Fails if a claim has shown that nothing can be kept. */
md_status md_cache_check(md_cache *cache, md_error *error);

typedef struct md_cache_key {
    uint64_t group, first, second;
} md_cache_key;

/* For an entry whose size is known. `validator` may be NULL. A miss may spoil `destination`. */
bool md_cache_read(md_cache *cache, md_cache_key key, md_validator *validator, void *destination,
                   size_t size);

/* For one of any size. `is_confirmed` tells whether it was written or confirmed since this cache
 * was made. NULL is a miss. */
md_buffer *md_cache_read_whole(md_cache *cache, md_cache_key key, md_validator *validator,
                               bool *is_confirmed);
void md_cache_confirm(md_cache *cache, md_cache_key key);

/* Keeps it if there is room. The group must be claimed. `validator` may be NULL. */
void md_cache_write(md_cache *cache, md_cache_key key, const md_validator *validator,
                    const void *data, size_t size);

#endif
