/* A pass's reads. They take no lock, and count themselves in its metrics. */
#ifndef MD_LOADER_FETCH_H
#define MD_LOADER_FETCH_H

#include "loader/staging.h"

typedef struct md_fetch_stats {
    size_t reads;
    uint64_t bytes; /* in memory, of samples that were read alone */
    /* The time that they took if the thread slept, as it does for a disk or a network. A read that
     * was only preempted gives 0: more threads would not help it. */
    int64_t blocked;
} md_fetch_stats;

/* Whether a sample, where it is read alone, comes from the loader's copy. */
static inline bool md_fetch_uses_copy(const md_pass_config *config, const md_location *at) {
    return config->copy && at->source.access == MD_ACCESS_BLOCKS;
}

md_fetch_stats md_fetch_block(const md_pass_config *config, const md_cached_block *block,
                              md_read_result *result);

/* Reads the task's samples that are in no block and not yet read, unless it is stopped first. */
md_fetch_stats md_fetch_samples(const md_pass_config *config, md_task *task,
                                const atomic_bool *is_stopping);

#endif
