/* A table's rows, in the columns that some outputs need. Any thread may make these calls. */
#ifndef MD_LOADER_DATASET_H
#define MD_LOADER_DATASET_H

#include "format/table.h"

typedef struct md_dataset_output {
    md_output_kind kind;
    const char *name;
    const md_field *field; /* NULL where it is not read from a field */
    size_t column;         /* in the rows that are read; not set for outputs that need none */
    md_type type;          /* of what is delivered, where that does not vary */
    bool is_scalar;
    bool has_classes;
    bool clips_16_bits;
    md_names classes;
    const uint8_t *given;
    const bool *is_given;
} md_dataset_output;

/* One shard's blocks. */
typedef struct md_shard_blocks {
    md_layout layout;
    int64_t starts[]; /* each block's first row in the shard, then the shard's length */
} md_shard_blocks;

enum {
    MD_RECENT_BLOCKS = 64
};

struct md_dataset {
    md_refcount refcount;
    md_table *table;
    int64_t length;
    md_dataset_output *outputs;
    size_t output_count;
    size_t width;   /* of the rows that are read */
    int *columns;   /* `width` for each shard */
    bool *converts; /* for each shard, whether any column's type is not the table's */
    _Atomic(md_shard_blocks *) *blocks; /* for each shard, once asked for */
    /* The blocks that md_dataset_find read last, newest first, under md_lock. */
    struct md_recent_block {
        int64_t first;
        md_rows *rows;
    } recent[MD_RECENT_BLOCKS];
    md_arena arena;
};

/* A sample's values. */
typedef struct md_found {
    md_rows *rows; /* the caller releases them */
    int64_t row;
} md_found;

md_dataset *md_dataset_retain(md_dataset *dataset);

/* Reads `count` samples, all in one shard. */
md_status md_dataset_read(md_dataset *dataset, int64_t first, int64_t count, md_rows **rows,
                          md_error *error);

/* Reads one sample. Where that takes a whole block, a few blocks are kept for the next calls. */
md_status md_dataset_find(md_dataset *dataset, int64_t index, md_found *found, md_error *error);

/* They live as long as the dataset. */
md_status md_dataset_blocks(md_dataset *dataset, size_t shard, const md_shard_blocks **blocks,
                            md_error *error);

/* Sets a bad sample's index, and its key and file as far as they can be read, in `arena`. */
md_status md_dataset_name_sample(md_dataset *dataset, int64_t index, md_arena *arena,
                                 md_bad_sample *bad, md_error *error);

#endif
