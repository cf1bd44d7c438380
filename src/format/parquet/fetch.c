#include "format/parquet/fetch.h"

#include "base/numbers.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    REMOTE_THREADS = 16,
    /* Joining reads past this size saves nothing. */
    LARGEST_JOINED = 256 << 20,
};

typedef struct read_team {
    md_job_fn *job;
    void *context;
    md_traffic *traffic; /* the calling thread's */
    md_traffic others;
} read_team;

/* Set inside a job, so that threads do not multiply. */
static _Thread_local bool is_in_team;

static void add_traffic(md_traffic *sum, const md_traffic *more) {
    sum->requests += more->requests;
    sum->bytes += more->bytes;
    sum->retries += more->retries;
    sum->cache_hits += more->cache_hits;
}

static md_status run_counted(void *context, size_t index, md_error *error) {
    read_team *team = context;
    is_in_team = true;
    md_status status = team->job(team->context, index, error);
    is_in_team = false;
    md_traffic *traffic = md_storage_traffic();
    if (traffic != team->traffic) {
        md_lock(team);
        add_traffic(&team->others, traffic);
        md_unlock(team);
        *traffic = (md_traffic){0};
    }
    return status;
}

md_status md_pq_run_reads(const md_object *object, md_job_fn *job, void *context, size_t count,
                          md_error *error) {
    if (count < 2 || is_in_team || !md_storage_is_remote(object->storage, object->url)) {
        for (size_t i = 0; i < count; i++)
            MD_TRY(job(context, i, error));
        return MD_OK;
    }
    read_team team = {.job = job, .context = context, .traffic = md_storage_traffic()};
    md_status status = md_parallel_run(run_counted, &team, count, REMOTE_THREADS, NULL, error);
    add_traffic(team.traffic, &team.others);
    return status;
}

md_status md_pq_ranges_add(md_pq_ranges *ranges, uint64_t offset, uint64_t size, md_error *error) {
    md_pq_range range = {.offset = offset, .size = size, .number = ranges->count};
    return md_vector_push(ranges, range, error);
}

/* One read, for ranges `first` to `end - 1` in the order of their offsets. */
typedef struct joined_read {
    uint64_t offset, size;
    md_pq_range *first, *end;
} joined_read;

typedef struct joined_reads {
    md_object *object;
    MD_VECTOR(joined_read) list;
} joined_reads;

static md_status read_joined(md_object *object, const joined_read *read, md_error *error) {
    md_buffer *buffer;
    MD_TRY(md_object_fetch(object, read->offset, read->size, &buffer, error));
    for (md_pq_range *range = read->first; range < read->end; range++) {
        range->buffer = md_buffer_retain(buffer);
        range->bytes = md_cursor_over(buffer->data + (range->offset - read->offset), range->size);
    }
    md_buffer_release(buffer);
    return MD_OK;
}

static md_status read_job(void *context, size_t index, md_error *error) {
    joined_reads *reads = context;
    return read_joined(reads->object, &reads->list.items[index], error);
}

static joined_read join_neighbours(md_pq_range *first, const md_pq_range *end, uint64_t free_gap) {
    joined_read read = {first->offset, first->size, first, first + 1};
    uint64_t largest = MD_MIN(LARGEST_JOINED, md_limit_get(MD_LIMIT_PAGE_BYTES)), wasted = 0;
    for (; read.end < end; read.end++) {
        uint64_t start = read.end->offset - read.offset;
        uint64_t size = MD_MAX(read.size, start + read.end->size);
        uint64_t gap = start > read.size + free_gap ? start - read.size : 0;
        if (size > largest || (wasted + gap) * (MD_PQ_WANTED_PER_GAP_BYTE + 1) > size)
            break;
        wasted += gap;
        read.size = size;
    }
    return read;
}

static int by_offset(const void *left, const void *right) {
    uint64_t a = ((const md_pq_range *)left)->offset, b = ((const md_pq_range *)right)->offset;
    return (a > b) - (a < b);
}

static int by_number(const void *left, const void *right) {
    size_t a = ((const md_pq_range *)left)->number, b = ((const md_pq_range *)right)->number;
    return (a > b) - (a < b);
}

md_status md_pq_ranges_fetch(md_pq_ranges *ranges, md_object *object, uint64_t free_gap,
                             md_error *error) {
    if (!ranges->count)
        return MD_OK;
    md_pq_range *next = ranges->items, *end = next + ranges->count;
    if (ranges->count == 1)
        return read_joined(object, &(joined_read){next->offset, next->size, next, end}, error);

    qsort(ranges->items, ranges->count, sizeof *next, by_offset);
    joined_reads reads = {.object = object};
    md_status status = MD_OK;
    while (next < end && status == MD_OK) {
        joined_read read = join_neighbours(next, end, free_gap);
        status = md_vector_push(&reads.list, read, error);
        next = read.end;
    }
    if (status == MD_OK)
        status = md_pq_run_reads(object, read_job, &reads, reads.list.count, error);
    free(reads.list.items);
    qsort(ranges->items, ranges->count, sizeof *next, by_number);
    return status;
}

void md_pq_ranges_free(md_pq_ranges *ranges) {
    for (size_t i = 0; i < ranges->count; i++)
        md_buffer_release(ranges->items[i].buffer);
    free(ranges->items);
}
