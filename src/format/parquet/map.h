/* Which pages of a chunk hold which rows. Any thread may call.
 *
 * A "page" here is a data page in which a row begins, with any that follow in which none does. */
#ifndef MD_FORMAT_PARQUET_MAP_H
#define MD_FORMAT_PARQUET_MAP_H

#include "format/parquet/file.h"

/* Sums over the pages before one. */
typedef struct md_pq_sums {
    uint64_t plain_size; /* uncompressed; from an offset index, an upper bound */
    uint64_t values;
    bool begins_mid_row; /* of the page itself, whose first values end the row before */
} md_pq_sums;

/* Each array has an item for every page and one for the end. */
typedef struct md_pq_map {
    size_t count;
    uint64_t *offsets; /* the dictionary, if there is one, lies before the first */
    int64_t *starts;   /* first rows; NULL if each page is one row */
    md_pq_sums *sums;  /* or NULL, and then they are estimated from stored sizes: */
    double plain_per_byte, values_per_byte; /* the second is 0 but for lists */
    size_t dictionary_pages;                /* no later page uses the dictionary */
    uint64_t dictionary_plain_size;
    struct md_pq_cached **cached; /* a slot for each page; NULL with `starts` */
    struct md_pq_cached *cached_dictionary;
} md_pq_map;

/* The pages that it takes to read some rows. */
typedef struct md_pq_span {
    size_t page, end_page;      /* those in which the rows begin; the last may end in one more */
    int64_t first_row, end_row; /* that begin in those pages */
    /* All that is to be decoded, with that one more, and the dictionary if `has_dictionary`. */
    uint64_t offset, size, plain_size, values;
    int64_t rows;
    bool begins_mid_row;
    bool has_dictionary;    /* it is wholly theirs, and is read with them */
    bool shares_dictionary; /* they use it, and so do other pages */
} md_pq_span;

/* Whether the offset index is long enough to list a page for every row. */
bool md_pq_may_have_row_pages(const md_pq_place *place);

/* If not, the chunk is small, and is always decoded whole. */
bool md_pq_needs_map(const md_pq_place *place);

/* Gives each chunk its map, if it has none: from the offset index, else from the pages' headers.
 * The chunks are of one file. With `keep`, a remote file's maps go through the index cache. */
md_status md_pq_maps_load(const md_pq_place *places, size_t count, bool keep, md_error *error);

void md_pq_map_free(md_pq_map *map);

static inline int64_t md_pq_map_start(const md_pq_map *map, size_t page) {
    return map->starts ? map->starts[page] : (int64_t)page;
}

md_pq_sums md_pq_map_sums(const md_pq_map *map, size_t page);

/* For rows `first` to `end - 1` of a chunk. With no `map`, it is the whole chunk. */
md_pq_span md_pq_span_of(const md_pq_place *place, const md_pq_map *map, int64_t first,
                         int64_t end);

/* The most that pages of this size and so many values keep alive, beside the rows' md_value. */
uint64_t md_pq_kept_bytes(const md_pq_place *place, uint64_t plain_size, uint64_t values);

/* The memory that a whole chunk takes in the cache, at most. */
uint64_t md_pq_cached_bytes(const md_pq_place *place);

/* Of a row group's `columns`, the leaf that blocks follow; or -1. */
int md_pq_widest_leaf(const md_pq_file *file, size_t group, const int *columns, size_t width);

/* Whether a read of part of a page leaves the page in the cache. */
bool md_pq_is_cached(const md_pq_place *place, bool is_widest, const md_pq_span *page);

#endif
