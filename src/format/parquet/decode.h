/* From a run of one chunk's pages, in memory, to values. Errors name the file, column and page. */
#ifndef MD_FORMAT_PARQUET_DECODE_H
#define MD_FORMAT_PARQUET_DECODE_H

#include "format/parquet/values.h"

typedef struct md_pq_input {
    md_cursor bytes; /* whole pages; the first may be the dictionary */
    uint64_t offset; /* of those bytes in the file */
    int64_t rows;    /* that begin in them */
    uint64_t values; /* nulls and empty lists included; 0 if unknown */
    bool begins_mid_row;
    /* The caller keeps `bytes` for as long as the values, which may then point into them. */
    bool may_borrow;
    const md_pq_dictionary *dictionary; /* if they need one that they do not begin with */
} md_pq_input;

/* Where rows `skip` to `skip + count - 1` of the input go. They are null at first. */
typedef struct md_pq_target {
    md_value *values;
    size_t stride;
    int64_t skip, count;
    md_arena *arena; /* gets what they point to, other than the input's bytes and dictionary */
} md_pq_target;

md_status md_pq_decode(const md_pq_chunk_ref *ref, const md_pq_input *input,
                       const md_pq_target *target, md_error *error);

/* Decodes the dictionary page that `input` begins with. `contents` gets the text or bytes that its
 * entries point to, and `entries` gets the rest. */
md_status md_pq_decode_dictionary(const md_pq_chunk_ref *ref, const md_pq_input *input,
                                  md_arena *contents, md_arena *entries,
                                  md_pq_dictionary *dictionary, md_error *error);

/* Returns `status`. If that is a failure, it puts the file, column and byte before its message. */
md_status md_pq_locate(md_status status, const md_pq_chunk_ref *ref, uint64_t offset,
                       md_error *error);

#endif
