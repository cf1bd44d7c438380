/* Many ranges of one file in few reads, and without waiting for each in turn on remote storage. */
#ifndef MD_FORMAT_PARQUET_FETCH_H
#define MD_FORMAT_PARQUET_FETCH_H

#include "base/cursor.h"
#include "base/parallel.h"
#include "base/vector.h"
#include "storage/storage.h"

enum {
    /* To join neighbours, a fetch reads at most one unwanted byte for this many wanted. */
    MD_PQ_WANTED_PER_GAP_BYTE = 32
};

typedef struct md_pq_range {
    uint64_t offset, size;
    size_t number;
    md_buffer *buffer; /* once fetched; neighbours share one */
    md_cursor bytes;
} md_pq_range;

/* A zeroed one is empty. Ranges are numbered from 0 as they are added. */
typedef MD_VECTOR(md_pq_range) md_pq_ranges;

md_status md_pq_ranges_add(md_pq_ranges *ranges, uint64_t offset, uint64_t size, md_error *error);

/* Gaps of up to `free_gap` bytes are read through, whatever they waste. */
md_status md_pq_ranges_fetch(md_pq_ranges *ranges, md_object *object, uint64_t free_gap,
                             md_error *error);

void md_pq_ranges_free(md_pq_ranges *ranges);

/* Runs jobs that read `object`: several at a time if it is remote. Their traffic counts as the
 * calling thread's. */
md_status md_pq_run_reads(const md_object *object, md_job_fn *job, void *context, size_t count,
                          md_error *error);

#endif
