/* Which pages of a chunk hold which rows. Any thread may call.
 *
 * A "page" here is a data page in which a row begins, with any that follow in which none does. */
#ifndef MD_FORMAT_PARQUET_PAGE_INDEX_H
#define MD_FORMAT_PARQUET_PAGE_INDEX_H

#include "format/parquet/file.h"

/* Sums over the pages before one. */
typedef struct md_pq_sums {
    uint64_t plain_size; /* uncompressed; from an offset index, an upper bound */
    uint64_t values;
    bool begins_mid_row; /* of the page itself, whose first values end the row before */
} md_pq_sums;

/* Each array has an item for every page and one for the end. */
typedef struct md_pq_page_index {
    size_t count;
    uint64_t *offsets; /* the dictionary, if there is one, lies before the first */
    int64_t *starts;   /* first rows; NULL if each page is one row */
    md_pq_sums *sums;  /* or NULL, and then they are estimated from stored sizes: */
    double plain_per_byte, values_per_byte; /* the second is 0 but for lists */
    size_t dictionary_pages;                /* no later page uses the dictionary */
    uint64_t dictionary_plain_size;
    struct md_pq_cached **cached; /* a slot for each page; NULL with `starts` */
    struct md_pq_cached *cached_dictionary;
} md_pq_page_index;

/* Gives each chunk its page index, if it has none: from the offset index, else from the pages'
 * headers. The chunks are of one file. With `keep`, a remote file's go through the index cache. */
md_status md_pq_indexes_load(const md_pq_chunk_ref *refs, size_t count, bool keep, md_error *error);

void md_pq_index_free(md_pq_page_index *index);

static inline int64_t md_pq_first_row(const md_pq_page_index *index, size_t page) {
    return index->starts ? index->starts[page] : (int64_t)page;
}

md_pq_sums md_pq_sums_before(const md_pq_page_index *index, size_t page);

#endif
