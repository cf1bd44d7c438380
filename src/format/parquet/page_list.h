/* Finding one chunk's pages, to make its index from. "Page" means what it does in page_index.h. */
#ifndef MD_FORMAT_PARQUET_PAGE_LIST_H
#define MD_FORMAT_PARQUET_PAGE_LIST_H

#include "format/parquet/file.h"

/* The index cache stores these as they are. */
typedef struct md_pq_page_location {
    uint64_t offset;
    int64_t first_row;
    uint64_t plain_size, values;
    uint32_t begins_mid_row, uses_dictionary; /* booleans */
} md_pq_page_location;

/* Set `ref` and zero the rest; free `pages` at the end. */
typedef struct md_pq_page_list {
    const md_pq_chunk_ref *ref;
    MD_VECTOR(md_pq_page_location) pages;
    uint64_t end; /* of the last page */
    uint64_t dictionary_plain_size;
    bool has_unencoded_sizes; /* in `plain_size`, from the offset index */
    /* A page's uncompressed size, and its count of list elements, go by its stored size. */
    bool is_even;
} md_pq_page_list;

/* From the chunk's offset index; or from the pages' headers, if `index` is empty or damaged. */
md_status md_pq_page_list_fill(md_pq_page_list *list, md_cursor index, md_error *error);

/* Whether the pages lie in order within their chunk, and cover its rows. */
bool md_pq_page_list_fits(const md_pq_page_list *list);

#endif
