/* A table's rows, and the outputs to make of them. */
#ifndef MD_LOADER_DATASET_H
#define MD_LOADER_DATASET_H

#include "field/decoder.h"
#include "format/table.h"

/* Where an output's values come from. The first two are read, each into a column of the rows. */
typedef enum md_value_origin {
    MD_ORIGIN_STORED,
    MD_ORIGIN_KEY,
    MD_ORIGIN_INDEX,
    MD_ORIGIN_VALID,
    MD_ORIGIN_SOURCE,
    MD_ORIGIN_GIVEN,
    MD_ORIGIN_STACKED,
} md_value_origin;

typedef struct md_dataset_output {
    md_value_origin origin;
    size_t column;
    bool shares_column; /* with an earlier output */
    md_decoder decoder; /* which has its field */
    bool allows_null, is_listed;
    md_given_ref given;
    const struct md_dataset_output *stacked; /* or those of its `size_fields` */
    size_t stacked_count;
    md_dataset *fallback; /* of that one field, which is read only where it is needed */
    const char *root, *title;
} md_dataset_output;

static inline bool md_output_has_column(const md_dataset_output *output) {
    return output->origin <= MD_ORIGIN_KEY && !output->shares_column;
}

/* One shard's blocks. */
typedef struct md_shard_blocks {
    md_layout layout;
    int64_t starts[]; /* each block's first row in the shard, then the shard's length */
} md_shard_blocks;

enum {
    MD_RECENT_BLOCKS = 64,
    MD_SHARED_BLOCKS = 1024,
};

struct md_dataset {
    md_refcount refcount;
    md_table *table;
    int64_t length;
    md_dataset_output *outputs;
    size_t output_count;
    size_t source_count;              /* those, and after them the ones that are stacked */
    const md_dataset_output *leading; /* the output that is annotated, or NULL */
    md_annotated annotated;
    size_t width;   /* of the rows that are read */
    int *columns;   /* `width` for each shard */
    bool *converts; /* for each shard, whether any column's type is not the table's */
    _Atomic(md_shard_blocks *) *blocks; /* for each shard, once asked for */
    _Atomic uint32_t *prepared;         /* for each, the opening that md_dataset_prepare saw last */
    /* The blocks that md_dataset_find read last, newest first, under md_lock. */
    struct md_recent_block {
        int64_t first;
        md_rows *rows;
    } recent[MD_RECENT_BLOCKS];
    md_rows_slot shared[MD_SHARED_BLOCKS]; /* local blocks that some pass holds, by their numbers */
    md_arena arena;
};

typedef struct md_row_ref {
    md_rows *rows; /* the caller releases them */
    int64_t row;
} md_row_ref;

/* A sample that has been read. */
typedef struct md_sample {
    md_dataset *dataset;
    int64_t index; /* in the dataset */
    bool is_valid;
    md_row_ref stored;
    int64_t source;
    const struct md_linked_file *files; /* see links.h */
} md_sample;

/* For any but a stacked output. */
static inline md_value md_sample_value(const md_sample *sample, const md_dataset_output *output) {
    switch (output->origin) {
    case MD_ORIGIN_INDEX:
        return md_value_integer(sample->index);
    case MD_ORIGIN_VALID:
        return md_value_integer(sample->is_valid);
    case MD_ORIGIN_SOURCE:
        return md_value_integer(sample->source);
    case MD_ORIGIN_GIVEN:
        return md_table_given_value(sample->dataset->table, output->given, sample->index);
    default:
        return *md_rows_at(sample->stored.rows, sample->stored.row, output->column);
    }
}

md_dataset *md_dataset_retain(md_dataset *dataset);

#endif
