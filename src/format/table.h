/* Shards joined end to end, with one list of fields. A table never changes once it is open. */
#ifndef MD_FORMAT_TABLE_H
#define MD_FORMAT_TABLE_H

#include "format/schema.h"

struct md_table {
    md_refcount refcount;
    md_storage *storage;
    md_shard **shards;
    md_entry *entries; /* of each shard that is a local file, as it was opened; else zeroed */
    size_t shard_count;
    int64_t *starts; /* each shard's first row, then the table's length */
    uint64_t identity;
    md_joint_schema schema;
};

md_table *md_table_retain(md_table *table);

/* md_table_check, for one shard. */
md_status md_table_check_shard(md_table *table, size_t shard, md_error *error);

/* The shard that holds `row`. */
size_t md_table_shard_of(const md_table *table, int64_t row);

#endif
