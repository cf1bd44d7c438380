/* Cutting many shards into blocks without opening them all.
 *
 * Where a row can be read alone, any cut will do, and sizes are judged from one shard. Otherwise
 * the cuts must be the shards' own: those are found once, kept in the index cache, and mapped. */
#ifndef MD_LOADER_CUTS_H
#define MD_LOADER_CUTS_H

#include "loader/dataset.h"

enum {
    MD_KILOBYTE = 1024
};

typedef struct md_cut {
    int64_t end; /* among the shard's rows */
    uint32_t kilobytes, scratch_kilobytes;
} md_cut;

typedef struct md_shard_cuts {
    md_access access;
    md_block whole;
    int64_t count;      /* of its blocks */
    const md_cut *cuts; /* for each; NULL where they are equal */
} md_shard_cuts;

/* Fills one for each of the dataset's first `count` shards. `owner` holds what they point to. */
md_status md_cuts_find(md_dataset *dataset, md_shard_cuts *shards, size_t count, md_arena *owner,
                       md_watch *watch, md_error *error);

#endif
