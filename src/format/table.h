/* Shards joined end to end, with one list of fields. A table never changes once it is open. */
#ifndef MD_FORMAT_TABLE_H
#define MD_FORMAT_TABLE_H

#include "format/lazy.h"
#include "format/schema.h"

struct md_table {
    md_refcount refcount;
    md_storage *storage;
    md_indexes *indexes;
    md_lazy_shards *lazy; /* NULL if all its shards are open */
    md_shard **shards;    /* or the stubs of those; md_table_shard gives one that can be read */
    md_entry *entries;    /* of each shard that is a local file, as it was opened; else zeroed */
    size_t shard_count;
    int64_t *starts; /* each shard's first row, then the end of the last */
    uint64_t identity;
    md_joint_schema schema;
    int64_t length;

    /* A joined table borrows the shards, and all above that goes with them. An "index" numbers
     * its own rows, and a "row" those of the shards. */
    md_table *base;
    const int64_t *rows; /* for each index, one of the base's; NULL where they are the same */
    bool is_selected;    /* it has `rows`, or some table beneath it has */
    MD_VECTOR(md_given_column) columns;
};

static inline int64_t md_table_row(const md_table *table, int64_t index) {
    for (; table->is_selected; table = table->base)
        index = table->rows ? table->rows[index] : index;
    return index;
}

/* The `states` of an md_given_column. */
typedef enum md_given_state {
    MD_GIVEN_NULL,
    MD_GIVEN_PRESENT,
    MD_GIVEN_NESTED,
    MD_GIVEN_BAD,
} md_given_state;

typedef struct md_given_ref {
    const md_table *owner;
    const md_given_column *column; /* NULL for a field that is stored */
} md_given_ref;

md_given_ref md_table_find_given(const md_table *table, const char *name);
md_value md_table_given_value(const md_table *table, md_given_ref given, int64_t index);

md_table *md_table_retain(md_table *table);

static inline md_status md_table_shard(const md_table *table, size_t number, md_shard_ref *ref,
                                       md_error *error) {
    *ref = (md_shard_ref){.shard = table->shards[number]};
    return table->lazy ? md_lazy_get(table->lazy, number, ref, error) : MD_OK;
}

/* md_table_check, for one shard. */
md_status md_table_check_shard(md_table *table, size_t shard, md_error *error);

/* The shard that holds `row`. */
size_t md_table_shard_of(const md_table *table, int64_t row);

#endif
