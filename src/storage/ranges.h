/* Many ranges of one file in few reads, and without waiting for each in turn on remote storage. */
#ifndef MD_STORAGE_RANGES_H
#define MD_STORAGE_RANGES_H

#include "base/cursor.h"
#include "base/parallel.h"
#include "base/vector.h"
#include "storage/storage.h"

typedef struct md_range {
    uint64_t offset, size;
} md_range;

/* An array of the caller's own structs, each of which begins with an md_range. */
typedef struct md_ranges {
    void *items;
    size_t count, item_size;
} md_ranges;

#define MD_RANGES(items, count) ((md_ranges){items, count, sizeof *(items)})

typedef struct md_join_rule {
    uint64_t free_gap; /* gaps of up to this many bytes are always read through */
    uint64_t longest;  /* bounds a joined read, and the sum of those that are made together */
    /* Unless it is 0, wider gaps are read through too, up to one byte for this many others. */
    uint64_t waste_ratio;
    bool keeps_all; /* the caller will hold every read anyway, so their sum needs no bound */
} md_join_rule;

/* One read, for the ranges from `first` to `end - 1`. */
typedef struct md_joined_read {
    uint64_t offset, size;
    uint64_t wanted; /* the sum of their sizes */
    size_t first, end;
    md_buffer *buffer; /* once it is made; retain it to keep it */
} md_joined_read;

typedef md_status md_joined_fn(void *context, const md_joined_read *read, md_error *error);

static inline md_cursor md_joined_bytes(const md_joined_read *read, md_range range) {
    return md_cursor_over(read->buffer->data + (range.offset - read->offset), range.size);
}

/* Sorts the ranges by offset, joins them, and gives each read to `take`, in order and on the
 * calling thread. Local reads are made one at a time. */
md_status md_ranges_read(md_object *object, md_ranges ranges, const md_join_rule *rule,
                         md_joined_fn *take, void *context, md_error *error);

/* Its first two steps, for a caller that treats some reads in its own way. Sort, then join. */
void md_ranges_sort(md_ranges ranges);
md_joined_read md_ranges_join(md_ranges ranges, size_t first, const md_join_rule *rule);

/* Runs jobs that read `object`: several at a time if it is remote. Their traffic counts as the
 * calling thread's. */
md_status md_reads_run(const md_object *object, md_job_fn *job, void *context, size_t count,
                       md_error *error);

/* ---- Ranges that are all wanted at once ---- */

enum {
    MD_FETCH_WASTE_RATIO = 32
};

typedef struct md_fetched {
    md_range range;
    size_t number;
    md_buffer *buffer; /* neighbours share one */
    md_cursor bytes;
} md_fetched;

/* A zeroed one is empty. Items stay in the order in which they were added. */
typedef MD_VECTOR(md_fetched) md_fetch_list;

md_status md_fetch_list_add(md_fetch_list *list, uint64_t offset, uint64_t size, md_error *error);
md_status md_fetch_list_run(md_fetch_list *list, md_object *object, uint64_t free_gap,
                            md_error *error);
void md_fetch_list_free(md_fetch_list *list);

#endif
