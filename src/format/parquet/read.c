/* Reading rows: plan which pages each column needs, fetch them together, then decode. */
#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/decode.h"
#include "format/parquet/map.h"
#include "storage/ranges.h"

#include <stdlib.h>

/* A run of pages to decode. */
typedef struct task {
    md_pq_place place;
    md_pq_map *map;
    md_pq_span span;
    md_pq_sink sink;
    bool is_widest;
    md_pq_cached **slot;      /* where its page goes, if it is to be cached */
    md_pq_cached *dictionary; /* a shared one; the task holds it */
    size_t range;             /* the next is the shared dictionary's, if that was not cached */
} task;

typedef struct reading {
    const md_pq_file *file;
    md_rows *rows;
    MD_VECTOR(task) tasks;
    md_fetch_list ranges;
    md_buffer *last_held;
    md_error *error;
} reading;

/* Rows `first` to `end - 1` of one chunk, and the value that the first of them becomes. */
typedef struct request {
    md_pq_place place;
    md_pq_map *map;
    int64_t first, end;
    md_value *values;
    bool is_widest;
} request;

static md_pq_sink sink_for(const reading *state, const request *wanted, const md_pq_span *span) {
    int64_t first = MD_MAX(wanted->first, span->first_row);
    return (md_pq_sink){
        .values = wanted->values + (size_t)(first - wanted->first) * state->rows->width,
        .stride = state->rows->width,
        .skip = first - span->first_row,
        .count = MD_MIN(wanted->end, span->end_row) - first,
        .arena = &state->rows->arena,
    };
}

static md_status add_task(reading *state, const request *wanted, const md_pq_span *span,
                          md_pq_cached **slot) {
    task next = {.place = wanted->place, .map = wanted->map, .span = *span, .slot = slot};
    next.sink = sink_for(state, wanted, span);
    next.is_widest = wanted->is_widest;
    next.range = state->ranges.count;
    MD_TRY(md_fetch_list_add(&state->ranges, span->offset, span->size, state->error));
    MD_TRY(md_vector_push(&state->tasks, next, state->error));
    if (!span->shares_dictionary || !next.map)
        return MD_OK;
    md_pq_cached *dictionary = md_pq_cache_find(&next.map->cached_dictionary);
    state->tasks.items[state->tasks.count - 1].dictionary = dictionary;
    uint64_t offset = next.place.chunk->offset;
    return dictionary ? MD_OK
                      : md_fetch_list_add(&state->ranges, offset, next.map->offsets[0] - offset,
                                          state->error);
}

/* If the page of `row` has other rows than those wanted, and belongs in the cache, takes it off the
 * front or back of `rest`. */
static md_status plan_edge(reading *state, const request *wanted, int64_t row, request *rest) {
    md_pq_span page = md_pq_span_of(&wanted->place, wanted->map, row, row + 1);
    if ((page.first_row >= wanted->first && page.end_row <= wanted->end) ||
        !md_pq_is_cached(&wanted->place, wanted->is_widest, &page))
        return MD_OK;
    if (page.first_row <= rest->first)
        rest->first = page.end_row;
    else
        rest->end = page.first_row;

    md_pq_cached **slot =
        wanted->map ? &wanted->map->cached[page.page] : &wanted->place.chunk->cached;
    md_pq_cached *cached = md_pq_cache_find(slot);
    if (!cached)
        return add_task(state, wanted, &page, slot);
    md_pq_sink sink = sink_for(state, wanted, &page);
    md_status status = md_pq_cached_copy(cached, wanted->place.leaf, &sink, state->error);
    md_pq_cached_release(cached);
    return status;
}

static md_status plan_chunk(reading *state, request *wanted) {
    const md_pq_place *place = &wanted->place;
    if (wanted->end - wanted->first < place->rows && md_pq_needs_map(place)) {
        if (!place->chunk->map)
            MD_TRY(md_pq_maps_load(place, 1, false, state->error));
        wanted->map = place->chunk->map;
    }
    request rest = *wanted;
    if (!wanted->map || wanted->map->starts) {
        MD_TRY(plan_edge(state, wanted, rest.first, &rest));
        if (rest.first < rest.end)
            MD_TRY(plan_edge(state, wanted, rest.end - 1, &rest));
    }
    if (rest.first >= rest.end)
        return MD_OK;
    md_pq_span span = md_pq_span_of(place, wanted->map, rest.first, rest.end);
    return add_task(state, wanted, &span, NULL);
}

static md_status plan_rows(reading *state, const int *columns, int64_t first) {
    const md_pq_file *file = state->file;
    const int64_t *starts = file->starts.items;
    size_t width = state->rows->width, group = md_find_run(starts, md_pq_group_count(file), first);
    for (int64_t end = first + state->rows->count; starts[group] < end; group++) {
        int widest = md_pq_widest_leaf(file, group, columns, width);
        int64_t from = MD_MAX(first, starts[group]);
        for (size_t i = 0; i < width; i++) {
            int leaf = md_pq_origin_of(file, columns[i]).leaf;
            if (leaf < 0 || md_pq_first_with_leaf(file, columns, i) != i)
                continue;
            request wanted = {
                .place = md_pq_place_of(file, group, leaf),
                .first = from - starts[group],
                .end = MD_MIN(end, starts[group + 1]) - starts[group],
                .values = md_rows_at(state->rows, from - first, i),
                .is_widest = leaf == widest,
            };
            MD_TRY(plan_chunk(state, &wanted));
        }
    }
    return MD_OK;
}

static md_status load_dictionary(reading *state, task *job) {
    const md_fetched *range = &state->ranges.items[job->range + 1];
    md_pq_run run = {.bytes = range->bytes, .offset = range->range.offset};
    md_pq_cached **slot = &job->map->cached_dictionary;
    job->dictionary = md_pq_cache_find(slot); /* an earlier task may have decoded it */
    if (job->dictionary)
        return MD_OK;
    md_pq_cached *cached = job->dictionary = md_pq_cached_new();
    if (!cached)
        return md_fail_memory(state->error);
    MD_TRY(md_pq_decode_dictionary(&job->place, &run, &cached->contents, &cached->entries,
                                   &cached->dictionary, state->error));
    md_pq_cache_offer(slot, cached);
    return MD_OK;
}

static md_status decode_into(const task *job, const md_pq_run *run, const md_pq_sink *sink,
                             md_error *error) {
    if (job->dictionary)
        MD_TRY(md_pq_hold_all(sink->arena, &job->dictionary->contents, error));
    return md_pq_decode(&job->place, run, sink, error);
}

static md_status decode_through_cache(const task *job, const md_pq_run *run, md_pq_cached *cached,
                                      md_error *error) {
    size_t count = (size_t)(job->span.end_row - job->span.first_row);
    md_value *values = md_arena_zeroed(&cached->entries, count, sizeof *values);
    if (!values)
        return md_fail_memory(error);
    md_pq_sink sink = {
        .values = values, .stride = 1, .count = (int64_t)count, .arena = &cached->contents};
    MD_TRY(decode_into(job, run, &sink, error));
    cached->values = values;
    MD_TRY(md_pq_cached_compact(cached, job->place.leaf, count, error));
    md_pq_cache_offer(job->slot, cached);
    return md_pq_cached_copy(cached, job->place.leaf, &job->sink, error);
}

/* Neighbouring tasks often share a buffer, which must count once in the rows' size. */
static md_status hold_once(reading *state, md_buffer *buffer) {
    const md_arena *arena = &state->rows->arena;
    for (size_t i = 0; buffer != state->last_held; i++) {
        if (i == arena->buffers.count)
            MD_TRY(md_arena_hold(&state->rows->arena, buffer, state->error));
        if (arena->buffers.items[i] == buffer)
            state->last_held = buffer;
    }
    return MD_OK;
}

static md_status run_task(reading *state, task *job) {
    if (job->span.shares_dictionary && !job->dictionary)
        MD_TRY(load_dictionary(state, job));
    const md_fetched *range = &state->ranges.items[job->range];
    md_pq_run run = {
        .bytes = range->bytes,
        .offset = range->range.offset,
        .rows = job->span.rows,
        .values = !job->map || job->map->sums ? job->span.values : 0,
        .begins_mid_row = job->span.begins_mid_row,
        .dictionary = job->dictionary ? &job->dictionary->dictionary : NULL,
    };
    if (job->slot) {
        md_pq_cached *cached = md_pq_cached_new();
        if (!cached)
            return md_fail_memory(state->error);
        md_status status = decode_through_cache(job, &run, cached, state->error);
        md_pq_cached_release(cached);
        return status;
    }
    /* Other columns are copied, lest a few paths keep alive the images fetched with them. */
    run.may_borrow = job->place.chunk->codec == MD_PQ_UNCOMPRESSED &&
                     md_pq_leaf_is_bytes(job->place.leaf) && job->is_widest;
    if (run.may_borrow)
        MD_TRY(hold_once(state, range->buffer));
    return decode_into(job, &run, &job->sink, state->error);
}

/* The bytes that will be decompressed into the rows from whole chunks, if they make one block. */
static size_t expected_bytes(const reading *state) {
    uint64_t total = 0;
    for (size_t i = 0; i < state->tasks.count; i++) {
        const task *job = &state->tasks.items[i];
        const md_pq_chunk *chunk = job->place.chunk;
        if (job->is_widest && !job->slot && job->span.size == chunk->size && !chunk->has_deltas &&
            chunk->codec != MD_PQ_UNCOMPRESSED && md_pq_leaf_is_bytes(job->place.leaf))
            total += MD_MIN(chunk->plain_size, UINT32_MAX);
    }
    return total <= 2 * MD_BLOCK_BYTES ? total : 0;
}

/* Fills the columns that are constant, or are asked for twice. */
static void fill_the_rest(const md_pq_file *file, const int *columns, md_rows *rows) {
    for (size_t i = 0; i < rows->width; i++) {
        md_pq_origin origin = md_pq_origin_of(file, columns[i]);
        size_t source = md_pq_first_with_leaf(file, columns, i);
        if (origin.leaf < 0 ? origin.constant.state == MD_VALUE_NULL : source == i)
            continue;
        for (int64_t row = 0; row < rows->count; row++)
            *md_rows_at(rows, row, i) =
                origin.leaf < 0 ? origin.constant : *md_rows_at(rows, row, source);
    }
}

md_status md_pq_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                     md_error *error) {
    const md_pq_file *file = (md_pq_file *)shard;
    reading state = {.file = file, .rows = rows, .error = error};
    md_status status = rows->count ? plan_rows(&state, columns, first) : MD_OK;
    if (status == MD_OK)
        status = md_fetch_list_run(&state.ranges, file->object, 0, error);
    if (status == MD_OK)
        md_arena_expect(&rows->arena, expected_bytes(&state));
    for (size_t i = 0; i < state.tasks.count; i++) {
        if (status == MD_OK)
            status = run_task(&state, &state.tasks.items[i]);
        md_pq_cached_release(state.tasks.items[i].dictionary);
    }
    if (status == MD_OK)
        fill_the_rest(file, columns, rows);
    free(state.tasks.items);
    md_fetch_list_free(&state.ranges);
    return status;
}
