/* The values of one page, in any encoding, a batch at a time. Messages lack the file and offset. */
#ifndef MD_FORMAT_PARQUET_VALUES_H
#define MD_FORMAT_PARQUET_VALUES_H

#include "format/parquet/file.h"
#include "format/parquet/packed.h"

enum {
    MD_PQ_BATCH = 512 /* the most values that one call reads */
};

typedef struct md_pq_dictionary {
    uint32_t count;
    const uint8_t *entries; /* as they are read */
} md_pq_dictionary;

typedef struct md_pq_values {
    const md_pq_leaf *leaf;
    const md_pq_dictionary *dictionary;
    md_arena *arena;
    int encoding;
    md_cursor input;
    md_pq_rle runs;
    md_pq_deltas deltas, prefixes;
    size_t next;       /* in BYTE_STREAM_SPLIT */
    md_value previous; /* in DELTA_BYTE_ARRAY */
    uint64_t built;    /* bytes put in the arena */
} md_pq_values;

/* Sets `leaf`, `dictionary` (or NULL), `arena`, `encoding` and `input` in a zeroed `values` to
 * work. The arena takes values that do not lie whole in the page. */
md_status md_pq_values_begin(md_pq_values *values, md_error *error);

/* Text and bytes are read as an md_value each, and numbers packed. */
static inline size_t md_pq_value_size(const md_pq_leaf *leaf) {
    return md_pq_leaf_is_bytes(leaf) ? sizeof(md_value)
           : leaf->is_converted      ? sizeof(int64_t)
                                     : leaf->size;
}

md_status md_pq_values_read(md_pq_values *values, void *output, size_t count, md_error *error);

/* Adds exactly `size` bytes to an arena, once they are checked against MD_LIMIT_PAGE_BYTES. */
md_status md_pq_allocate(md_arena *arena, uint64_t size, uint8_t **memory, md_error *error);

#endif
