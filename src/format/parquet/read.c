/* Reading rows: plan which pages each column needs, fetch them together, then decode. */
#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/decode.h"
#include "format/parquet/plan.h"
#include "storage/ranges.h"

#include <stdlib.h>

/* A run of pages to decode. */
typedef struct task {
    md_pq_chunk_ref ref;
    md_pq_page_index *index;
    md_pq_page_range pages;
    md_pq_target target;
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

/* Takes the values from the cache, or else notes what is to be fetched for them. */
static md_status add_task(reading *state, task job) {
    if (job.pages.is_cached) {
        job.slot = job.index ? &job.index->cached[job.pages.page] : &job.ref.chunk->cached;
        md_pq_cached *cached = md_pq_cache_find(job.slot);
        if (cached) {
            md_status status = md_pq_cached_copy(cached, job.ref.leaf, &job.target, state->error);
            md_pq_cached_release(cached);
            return status;
        }
    }
    job.range = state->ranges.count;
    MD_TRY(md_fetch_list_add(&state->ranges, job.pages.offset, job.pages.size, state->error));
    MD_TRY(md_vector_push(&state->tasks, job, state->error));
    if (!job.pages.shares_dictionary || !job.index)
        return MD_OK;
    md_pq_cached *dictionary = md_pq_cache_find(&job.index->cached_dictionary);
    state->tasks.items[state->tasks.count - 1].dictionary = dictionary;
    uint64_t offset = job.ref.chunk->offset;
    return dictionary ? MD_OK
                      : md_fetch_list_add(&state->ranges, offset, job.index->offsets[0] - offset,
                                          state->error);
}

/* For rows `first` to `end - 1` of one chunk. The first of them becomes `*values`. */
static md_status plan_chunk(reading *state, const md_pq_chunk_ref *ref, bool is_widest,
                            int64_t first, int64_t end, md_value *values) {
    task job = {.ref = *ref, .is_widest = is_widest};
    if (end - first < ref->rows && md_pq_needs_index(ref)) {
        if (!ref->chunk->page_index)
            MD_TRY(md_pq_indexes_load(ref, 1, false, state->error));
        job.index = ref->chunk->page_index;
    }
    md_pq_page_range parts[MD_PQ_MOST_PARTS];
    for (size_t i = 0, count = md_pq_plan(ref, job.index, is_widest, first, end, parts); i < count;
         i++) {
        int64_t from = MD_MAX(first, parts[i].first_row);
        job.pages = parts[i];
        job.target = (md_pq_target){
            .values = values + (size_t)(from - first) * state->rows->width,
            .stride = state->rows->width,
            .skip = from - parts[i].first_row,
            .count = MD_MIN(end, parts[i].end_row) - from,
            .arena = &state->rows->arena,
        };
        MD_TRY(add_task(state, job));
    }
    return MD_OK;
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
            md_pq_chunk_ref ref = md_pq_chunk_at(file, group, leaf);
            MD_TRY(plan_chunk(state, &ref, leaf == widest, from - starts[group],
                              MD_MIN(end, starts[group + 1]) - starts[group],
                              md_rows_at(state->rows, from - first, i)));
        }
    }
    return MD_OK;
}

static md_status load_dictionary(reading *state, task *job) {
    const md_fetched *range = &state->ranges.items[job->range + 1];
    md_pq_input input = {.bytes = range->bytes, .offset = range->range.offset};
    md_pq_cached **slot = &job->index->cached_dictionary;
    job->dictionary = md_pq_cache_find(slot); /* an earlier task may have decoded it */
    if (job->dictionary)
        return MD_OK;
    md_pq_cached *cached = job->dictionary = md_pq_cached_new();
    if (!cached)
        return md_fail_memory(state->error);
    MD_TRY(md_pq_decode_dictionary(&job->ref, &input, &cached->contents, &cached->entries,
                                   &cached->dictionary, state->error));
    md_pq_cache_offer(slot, cached);
    return MD_OK;
}

static md_status decode_into(const task *job, const md_pq_input *input, const md_pq_target *target,
                             md_error *error) {
    if (job->dictionary)
        MD_TRY(md_arena_hold_all(target->arena, &job->dictionary->contents, error));
    return md_pq_decode(&job->ref, input, target, error);
}

static md_status decode_through_cache(const task *job, const md_pq_input *input,
                                      md_pq_cached *cached, md_error *error) {
    size_t count = (size_t)(job->pages.end_row - job->pages.first_row);
    md_value *values = md_arena_zeroed(&cached->entries, count, sizeof *values);
    if (!values)
        return md_fail_memory(error);
    md_pq_target target = {
        .values = values, .stride = 1, .count = (int64_t)count, .arena = &cached->contents};
    MD_TRY(decode_into(job, input, &target, error));
    cached->values = values;
    MD_TRY(md_pq_cached_compact(cached, job->ref.leaf, count, error));
    md_pq_cache_offer(job->slot, cached);
    return md_pq_cached_copy(cached, job->ref.leaf, &job->target, error);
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
    if (job->pages.shares_dictionary && !job->dictionary)
        MD_TRY(load_dictionary(state, job));
    const md_fetched *range = &state->ranges.items[job->range];
    md_pq_input input = {
        .bytes = range->bytes,
        .offset = range->range.offset,
        .rows = job->pages.rows,
        .values = !job->index || job->index->sums ? job->pages.values : 0,
        .begins_mid_row = job->pages.begins_mid_row,
        .dictionary = job->dictionary ? &job->dictionary->dictionary : NULL,
    };
    if (job->slot) {
        md_pq_cached *cached = md_pq_cached_new();
        if (!cached)
            return md_fail_memory(state->error);
        md_status status = decode_through_cache(job, &input, cached, state->error);
        md_pq_cached_release(cached);
        return status;
    }
    /* Other columns are copied, lest a few paths keep alive the images fetched with them. */
    input.may_borrow = job->ref.chunk->codec == MD_CODEC_NONE &&
                       md_pq_leaf_is_bytes(job->ref.leaf) && !job->ref.leaf->is_list &&
                       job->is_widest;
    if (input.may_borrow)
        MD_TRY(hold_once(state, range->buffer));
    return decode_into(job, &input, &job->target, state->error);
}

/* The bytes that will be decompressed into the rows from whole chunks, if they make one block. */
static size_t expected_bytes(const reading *state) {
    uint64_t total = 0;
    for (size_t i = 0; i < state->tasks.count; i++) {
        const task *job = &state->tasks.items[i];
        const md_pq_chunk *chunk = job->ref.chunk;
        if (job->is_widest && !job->slot && job->pages.size == chunk->size && !chunk->has_deltas &&
            chunk->codec != MD_CODEC_NONE && md_pq_leaf_is_bytes(job->ref.leaf) &&
            !job->ref.leaf->is_list)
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

md_status md_pq_read_leaves(const md_pq_file *file, const int *columns, int64_t first,
                            md_rows *rows, md_error *error) {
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
