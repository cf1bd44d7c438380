/* Learning about pages from their headers, with as little of their bodies as will do. */
#ifndef MD_FORMAT_PARQUET_HEADERS_H
#define MD_FORMAT_PARQUET_HEADERS_H

#include "format/parquet/file.h"
#include "format/parquet/page.h"

/* Reads one chunk, on one thread. Set `place` and zero the rest; release `window` at the end. */
typedef struct md_pq_scout {
    const md_pq_place *place;
    md_buffer *window; /* the bytes that were read last */
    uint64_t window_offset;
    uint64_t read_size; /* what it has taken to see enough of a page */
    bool reads_ahead;   /* where pages are small, one read can take in many */
} md_pq_scout;

/* Reads the header at `offset`, and gives where the body begins, which is known to end in the
 * chunk. */
md_status md_pq_scout_header(md_pq_scout *scout, uint64_t offset, md_pq_page *page,
                             uint64_t *body_offset, md_error *error);

/* Counts the rows that begin in that page, of a list column. No header has this for certain, so it
 * takes the repetition levels from the start of the body. */
md_status md_pq_scout_rows(md_pq_scout *scout, uint64_t offset, const md_pq_page *page,
                           uint64_t body_offset, int64_t *rows, bool *begins_mid_row,
                           md_error *error);

#endif
