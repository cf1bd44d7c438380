/* Learning about pages from their headers, with as little of their bodies as will do. */
#ifndef MD_FORMAT_PARQUET_HEADER_READER_H
#define MD_FORMAT_PARQUET_HEADER_READER_H

#include "format/parquet/file.h"
#include "format/parquet/page.h"
#include "storage/readahead.h"

/* Reads one chunk, on one thread. Free `ahead` at the end. */
typedef struct md_pq_header_reader {
    const md_pq_chunk_ref *ref;
    md_readahead ahead; /* its limit is the chunk's end */
    uint64_t read_size; /* what it has taken to see enough of a page */
    bool reads_ahead;   /* where pages are small, one read can take in many */
} md_pq_header_reader;

static inline md_pq_header_reader md_pq_header_reader_of(const md_pq_chunk_ref *ref) {
    uint64_t end = ref->chunk->offset + ref->chunk->size;
    return (md_pq_header_reader){.ref = ref, .ahead = {.object = ref->file->object, .limit = end}};
}

/* Reads the header at `offset`, and gives where the body begins, which is known to end in the
 * chunk. */
md_status md_pq_read_header(md_pq_header_reader *reader, uint64_t offset, md_pq_page *page,
                            uint64_t *body_offset, md_error *error);

/* Counts the rows that begin in that page, of a list column. No header has this for certain, so it
 * takes the repetition levels from the start of the body. */
md_status md_pq_count_rows(md_pq_header_reader *reader, uint64_t offset, const md_pq_page *page,
                           uint64_t body_offset, int64_t *rows, bool *begins_mid_row,
                           md_error *error);

#endif
