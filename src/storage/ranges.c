#include "storage/ranges.h"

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
    md_traffic traffic; /* its threads hand theirs over after each job */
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
    md_lock(team);
    add_traffic(&team->traffic, md_storage_traffic());
    md_unlock(team);
    *md_storage_traffic() = (md_traffic){0};
    return status;
}

md_status md_reads_run(const md_object *object, md_job_fn *job, void *context, size_t count,
                       md_error *error) {
    if (count < 2 || is_in_team || !md_storage_is_remote(object->storage, object->url)) {
        for (size_t i = 0; i < count; i++)
            MD_TRY(job(context, i, error));
        return MD_OK;
    }
    read_team team = {.job = job, .context = context};
    md_status status = md_parallel_run(run_counted, &team, count, REMOTE_THREADS, NULL, error);
    add_traffic(md_storage_traffic(), &team.traffic);
    return status;
}

static int by_offset(const void *left, const void *right) {
    uint64_t a = ((const md_range *)left)->offset, b = ((const md_range *)right)->offset;
    return (a > b) - (a < b);
}

static md_range *range_at(md_ranges ranges, size_t index) {
    return (md_range *)((char *)ranges.items + index * ranges.item_size);
}

void md_ranges_sort(md_ranges ranges) {
    for (size_t i = 1; i < ranges.count; i++) {
        if (range_at(ranges, i - 1)->offset > range_at(ranges, i)->offset) {
            qsort(ranges.items, ranges.count, ranges.item_size, by_offset);
            return;
        }
    }
}

md_joined_read md_ranges_join(md_ranges ranges, size_t first, const md_join_rule *rule) {
    const md_range *range = range_at(ranges, first);
    md_joined_read read = {range->offset, range->size, range->size, first, first + 1, NULL};
    uint64_t longest = MD_MIN(rule->longest, md_limit_get(MD_LIMIT_PAGE_BYTES)), wasted = 0;
    for (; read.end < ranges.count; read.end++) {
        range = range_at(ranges, read.end);
        uint64_t start = range->offset - read.offset;
        uint64_t size = MD_MAX(read.size, start + range->size);
        wasted += start > read.size + rule->free_gap ? start - read.size : 0;
        if (size > longest || wasted > (rule->waste_ratio ? size / (rule->waste_ratio + 1) : 0))
            break;
        read.size = size;
        read.wanted += range->size;
    }
    return read;
}

/* Reads that are made at the same time. */
typedef struct wave {
    md_object *object;
    md_joined_read *reads;
} wave;

static md_status fetch_job(void *context, size_t index, md_error *error) {
    const wave *all = context;
    md_joined_read *read = &all->reads[index];
    return md_object_fetch(all->object, read->offset, read->size, &read->buffer, error);
}

md_status md_ranges_read(md_object *object, md_ranges ranges, const md_join_rule *rule,
                         md_joined_fn *take, void *context, md_error *error) {
    md_ranges_sort(ranges);
    bool is_parallel = ranges.count > 1 && md_storage_is_remote(object->storage, object->url);
    md_joined_read one, *reads = is_parallel ? malloc(ranges.count * sizeof *reads) : &one;
    md_status status = reads ? MD_OK : md_fail_memory(error);
    for (size_t next = 0; next < ranges.count && status == MD_OK;) {
        size_t count = 0;
        for (uint64_t held = 0; next < ranges.count && (is_parallel || !count); count++) {
            reads[count] = md_ranges_join(ranges, next, rule);
            held += reads[count].size;
            if (count && held > rule->longest && !rule->keeps_all)
                break;
            next = reads[count].end;
        }
        status = md_reads_run(object, fetch_job, &(wave){object, reads}, count, error);
        for (size_t i = 0; i < count; i++) {
            if (status == MD_OK)
                status = take(context, &reads[i], error);
            md_buffer_release(reads[i].buffer);
        }
    }
    if (is_parallel)
        free(reads);
    return status;
}

md_status md_fetch_list_add(md_fetch_list *list, uint64_t offset, uint64_t size, md_error *error) {
    return md_vector_push(list, ((md_fetched){{offset, size}, .number = list->count}), error);
}

static md_status keep_read(void *context, const md_joined_read *read, md_error *error) {
    (void)error;
    md_fetched *all = context;
    for (md_fetched *item = all + read->first; item < all + read->end; item++) {
        item->buffer = md_buffer_retain(read->buffer);
        item->bytes = md_joined_bytes(read, item->range);
    }
    return MD_OK;
}

static int by_number(const void *left, const void *right) {
    size_t a = ((const md_fetched *)left)->number, b = ((const md_fetched *)right)->number;
    return (a > b) - (a < b);
}

md_status md_fetch_list_run(md_fetch_list *list, md_object *object, uint64_t free_gap,
                            md_error *error) {
    md_join_rule rule = {free_gap, LARGEST_JOINED, MD_FETCH_WASTE_RATIO, .keeps_all = true};
    md_status status = md_ranges_read(object, MD_RANGES(list->items, list->count), &rule, keep_read,
                                      list->items, error);
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(md_fetched), by_number);
    return status;
}

void md_fetch_list_free(md_fetch_list *list) {
    for (size_t i = 0; i < list->count; i++)
        md_buffer_release(list->items[i].buffer);
    free(list->items);
}
