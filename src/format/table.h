/* Shards joined end to end, with one list of fields. */
#ifndef MD_FORMAT_TABLE_H
#define MD_FORMAT_TABLE_H

#include "format/format.h"

struct md_table {
    md_refcount holders;
    md_storage *storage;
    bool is_remote;
    md_shard **shards;
    size_t shard_count;
    int64_t *starts; /* each shard's first row, then the table's length */
    uint64_t identity;
    MD_VECTOR(md_field) fields;
    md_arena arena;
};

/* The column of a shard that holds the table's field `name`, or MD_COLUMN_ABSENT. */
int md_shard_column(const md_shard *shard, const char *name);

#endif
