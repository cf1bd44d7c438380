/* What it takes to read some rows of a chunk. Both the layout and the reads go by this file, so
 * that a block's estimate is that of what is done. */
#ifndef MD_FORMAT_PARQUET_PLAN_H
#define MD_FORMAT_PARQUET_PLAN_H

#include "format/parquet/page_index.h"

/* The pages that it takes to read some rows. */
typedef struct md_pq_page_range {
    size_t page, end_page;      /* those in which the rows begin; the last may end in one more */
    int64_t first_row, end_row; /* that begin in those pages */
    /* All that is to be decoded, with that one more, and the dictionary if `has_dictionary`. */
    uint64_t offset, size, plain_size, values;
    int64_t rows;
    bool begins_mid_row;
    bool has_dictionary;    /* it is wholly theirs, and is read with them */
    bool shares_dictionary; /* they use it, and so do other pages */
    bool is_cached; /* it is one page, of which a part is wanted, and goes through the cache */
} md_pq_page_range;

/* Whether the offset index is long enough to list a page for every row. */
bool md_pq_may_have_row_pages(const md_pq_chunk_ref *ref);

/* If not, the chunk is small, and is always decoded whole. */
bool md_pq_needs_index(const md_pq_chunk_ref *ref);

/* For rows `first` to `end - 1` of a chunk. With no `index`, it is the whole chunk. */
md_pq_page_range md_pq_pages_for(const md_pq_chunk_ref *ref, const md_pq_page_index *index,
                                 int64_t first, int64_t end);

enum {
    MD_PQ_MOST_PARTS = 3
};

/* The same rows as the parts in which they are read: a cached page at each end, and the rest.
 * Returns how many there are. */
size_t md_pq_plan(const md_pq_chunk_ref *ref, const md_pq_page_index *index, bool is_widest,
                  int64_t first, int64_t end, md_pq_page_range *parts);

/* The most that pages of this size and so many values keep alive, beside the rows' md_value. */
uint64_t md_pq_kept_bytes(const md_pq_chunk_ref *ref, uint64_t plain_size, uint64_t values);

/* The memory that a whole chunk takes in the cache, at most. */
uint64_t md_pq_cached_bytes(const md_pq_chunk_ref *ref);

/* Of a row group's `columns`, the leaf that blocks follow; or -1. */
int md_pq_widest_leaf(const md_pq_file *file, size_t group, const int *columns, size_t width);

#endif
