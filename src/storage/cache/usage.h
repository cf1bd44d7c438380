/* The cache's use of the disk: counting it, and evicting. Only whoever has locked the usage file
 * creates, resizes or removes an entry. */
#ifndef MD_STORAGE_CACHE_USAGE_H
#define MD_STORAGE_CACHE_USAGE_H

#include "base/names.h"

#include <inttypes.h>

#define MD_CACHE_GROUP_NAME "%016" PRIx64
#define MD_CACHE_ENTRY_NAME "%016" PRIx64 "-%016" PRIx64

enum {
    MD_CACHE_UNIT = 4096 /* what a folder takes, and files are rounded up to */
};

static inline uint64_t md_cache_cost(uint64_t size) {
    return (size + MD_CACHE_UNIT - 1) / MD_CACHE_UNIT * MD_CACHE_UNIT;
}

typedef struct md_usage_file {
    int descriptor;
    uint64_t used;
} md_usage_file;

/* Locks the usage file of the folder `root` against all threads and processes, and reads it, or
 * counts afresh if it is missing. False if it cannot be had within a few seconds. */
bool md_usage_lock(md_usage_file *usage, const char *root);

/* Writes it and unlocks it. */
void md_usage_unlock(md_usage_file *usage);

/* Counts afresh, and evicts unclaimed entries, from the group that was used longest ago on, until
 * no more than `target` is used. Returns whether it got there. */
bool md_usage_evict(md_usage_file *usage, const char *root, uint64_t target);

/* Makes a file of claims, to which the caller appends each group's 8 bytes. It counts while any
 * process has the descriptor. Makes the folders too. Returns -1 with errno set. */
int md_claims_create(const char *root);

#endif
