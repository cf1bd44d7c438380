#include "loader/view.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/settings.h"
#include "loader/read.h"
#include "order/kinds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_AHEAD_SHARE = 8,
    /* A read takes about as long as so many more bytes in another. */
    LOCAL_READ_BYTES = 16 << 10,
    REMOTE_READ_BYTES = 512 << 10,
    FEW_ROWS = 6, /* are read alone even from a small block, if they are a small part of it */
};

static md_status take_parts(md_view *view, const md_view_options *options, md_error *error) {
    if (options->part_count == 0)
        return md_fail(error, MD_ERROR_ARGUMENT, "a view needs at least one dataset");
    view->parts = md_arena_zeroed(&view->arena, options->part_count, sizeof(md_dataset *));
    view->part_starts = md_arena_zeroed(&view->arena, options->part_count + 1, sizeof(int64_t));
    view->part_samples = md_arena_zeroed(&view->arena, options->part_count + 1, sizeof(int64_t));
    view->part_options =
        md_arena_zeroed(&view->arena, options->part_count, sizeof(md_part_options));
    if (!view->parts || !view->part_options || !view->part_starts || !view->part_samples)
        return md_fail_memory(error);
    for (size_t i = 0; i < options->part_count; i++) {
        const md_dataset *part = options->parts[i];
        if (!md_dataset_agrees(part, options->parts[0]))
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "dataset %zu has other fields than the first; give them the same", i);
        md_part_options own =
            options->part_options ? options->part_options[i] : (md_part_options){0};
        if ((own.selection && own.selection->limit != part->length) || own.source < 0 ||
            own.source > INT32_MAX || own.block_rows < 0)
            return md_fail(error, MD_ERROR_ARGUMENT, "the options of dataset %zu do not fit it", i);
        md_selection_retain(own.selection);
        view->part_options[i] = own;
        view->source_count = MD_MAX(view->source_count, (size_t)own.source + 1);
        view->parts[view->part_count++] = md_dataset_retain(options->parts[i]);
        const md_table *table = part->table;
        view->part_samples[i + 1] =
            view->part_samples[i] + (own.selection ? own.selection->length : part->length);
        view->part_starts[i + 1] =
            view->part_starts[i] +
            (table->is_selected ? table->starts[table->shard_count] : part->length);
    }
    return MD_OK;
}

static md_status lay_out_shard(void *dataset, size_t shard, md_error *error) {
    const md_shard_blocks *blocks;
    return md_dataset_blocks(dataset, shard, &blocks, error);
}

static md_status add_span(md_view *view, size_t part, md_block_span span, int64_t row,
                          md_error *error) {
    md_shard_cuts *blocks = &span.blocks;
    int64_t most = view->part_options[part].block_rows;
    if (most && blocks->access != MD_ACCESS_BLOCKS)
        blocks->count = MD_MAX(blocks->count, md_divide_up(blocks->whole.rows, most));
    return md_spans_add(&view->spans, span, view->part_starts[part] + row,
                        view->part_starts[part + 1], error);
}

/* Takes a packed shard, whose blocks are the next, into `packed_key`. */
static void identify_shard(md_view *view, const md_dataset *dataset, size_t number,
                           const void *cuts, size_t size) {
    const md_file_info *file = &dataset->table->shards[number]->info;
    md_entry entry = {.size = file->size, .version = file->version};
    uint64_t facts[] = {md_storage_fingerprint(dataset->table->storage, file->url, &entry),
                        view->spans.block_count, md_container_limits_key()};
    uint64_t key = md_key_hash(view->info.packed_key, facts, sizeof facts);
    key = md_key_hash(key, dataset->columns + number * dataset->width,
                      dataset->width * sizeof *dataset->columns);
    for (size_t i = 0; i < dataset->source_count; i++)
        if (dataset->outputs[i].origin == MD_ORIGIN_STORED)
            key = md_key_derive(key, dataset->outputs[i].decoder.field->type);
    view->info.packed_key = md_key_hash(key, cuts, size);
    view->info.is_unversioned |= !file->version;
}

/* By its `cuts`; or if those are NULL, by its own layout. */
static md_status add_shard(md_view *view, size_t part, size_t shard, const md_shard_cuts *cuts,
                           md_error *error) {
    const md_dataset *dataset = view->parts[part];
    const md_table *table = dataset->table;
    md_block_span span = {.is_remote =
                              md_storage_is_remote(table->storage, table->shards[shard]->info.url)};
    view->info.is_remote |= span.is_remote;
    MD_TRY(md_vector_push(&view->shards, ((md_shard_start){view->spans.block_count, 0}), error));
    if (cuts) {
        span.blocks = *cuts;
        if (cuts->access == MD_ACCESS_BLOCKS)
            identify_shard(view, dataset, shard, cuts->cuts,
                           cuts->cuts ? (size_t)cuts->count * sizeof(md_cut) : 0);
        return add_span(view, part, span, table->starts[shard], error);
    }
    const md_shard_blocks *found = dataset->blocks[shard];
    size_t count = found->layout.blocks.count;
    if (found->layout.access == MD_ACCESS_BLOCKS)
        identify_shard(view, dataset, shard, found->starts, count * sizeof *found->starts);
    for (size_t i = 0; i < count; i++) {
        span.blocks = (md_shard_cuts){found->layout.access, found->layout.blocks.items[i], 1, NULL};
        MD_TRY(add_span(view, part, span, table->starts[shard] + found->starts[i], error));
    }
    return MD_OK;
}

static md_status add_part(md_view *view, size_t part, bool opens_all, md_watch *watch,
                          md_error *error) {
    md_dataset *dataset = view->parts[part];
    int64_t rows = view->part_starts[part + 1] - view->part_starts[part];
    size_t shards = rows ? md_table_shard_of(dataset->table, rows - 1) + 1 : 0;
    MD_SCOPED_ARENA scratch = {0};
    md_shard_cuts *cuts = NULL;
    if (shards > MD_SHARDS_IN_PILE && dataset->table->lazy && dataset->width && !opens_all) {
        view->info.is_by_shard = true;
        if (!(cuts = md_arena_zeroed(&scratch, shards, sizeof *cuts)))
            return md_fail_memory(error);
        MD_TRY(md_cuts_find(dataset, cuts, shards, &view->arena, watch, error));
    } else {
        MD_TRY(md_parallel_run(lay_out_shard, dataset, shards, MD_LAYOUT_THREADS, watch, error));
    }
    for (size_t shard = 0; shard < shards; shard++)
        MD_TRY(add_shard(view, part, shard, cuts ? &cuts[shard] : NULL, error));
    return MD_OK;
}

static md_status take_indices(md_view *view, const int64_t *indices, md_error *error) {
    int64_t total = view->part_samples[view->part_count];
    view->samples = md_arena_zeroed(&view->arena, (size_t)view->info.length, sizeof(int64_t));
    if (!view->samples)
        return md_fail_memory(error);
    for (int64_t i = 0; i < view->info.length; i++) {
        if (indices[i] < 0 || indices[i] >= total)
            return md_fail(error, MD_ERROR_ARGUMENT,
                           "index %" PRId64 " is out of range for %" PRId64 " samples", indices[i],
                           total);
        view->samples[i] = indices[i];
    }
    return MD_OK;
}

static md_status sort_by_block(md_view *view, md_error *error) {
    view->by_block = md_arena_zeroed(&view->arena, (size_t)view->info.length, sizeof(int64_t));
    int64_t *starts = md_arena_zeroed(&view->arena, view->spans.block_count + 2, sizeof(int64_t));
    if (!view->by_block || !starts)
        return md_fail_memory(error);
    for (int64_t i = 0; i < view->info.length; i++)
        starts[md_view_locate(view, i).block + 2]++;
    for (size_t block = 0; block < view->spans.block_count; block++)
        starts[block + 2] += starts[block + 1];
    for (int64_t i = 0; i < view->info.length; i++)
        view->by_block[starts[md_view_locate(view, i).block + 1]++] = i;
    view->member_starts = starts;
    return MD_OK;
}

int64_t md_view_first_member(const md_view *view, size_t block) {
    if (view->member_starts || block == view->spans.block_count)
        return view->member_starts ? view->member_starts[block] : view->info.length;
    md_location at = md_view_locate_block(view, block);
    const md_selection *selection = view->part_options[at.part].selection;
    return view->part_samples[at.part] +
           (selection ? md_selection_below(selection, at.stored) : at.stored);
}

/* Takes in so many equal blocks from `first` on, and returns their rows, unless they have no
 * member.
 */
static int64_t sum_blocks(md_view *view, size_t first, size_t count, int64_t rows) {
    md_view_info *info = &view->info;
    md_view_block block = md_spans_block(&view->spans, first);
    int64_t end = md_view_first_member(view, first + count);
    uint64_t facts[] = {(uint64_t)end, block.bytes}, bytes = block.bytes * count;
    info->layout = md_key_hash(info->layout, facts, sizeof facts);
    if (end == md_view_first_member(view, first))
        return 0;
    info->blocks += (int64_t)count;
    info->bytes += bytes;
    if (block.access == MD_ACCESS_BLOCKS)
        info->packed_bytes += bytes;
    else if (block.access == MD_ACCESS_RANGES &&
             (block.is_remote || view->shards.count > MD_MOST_OPEN_SHARDS))
        info->remote_bytes += bytes;
    if (block.access != MD_ACCESS_FILES)
        info->largest_block = MD_MAX(info->largest_block, block.bytes + block.scratch_bytes);
    return rows ? rows : block.rows;
}

static void sum_spans(md_view *view) {
    const md_spans *spans = &view->spans;
    int64_t rows = 0;
    for (size_t i = 0; i < spans->all.count; i++) {
        const md_shard_cuts *all = &spans->all.items[i].blocks;
        size_t first = (size_t)spans->blocks.items[i];
        size_t end =
            i + 1 < spans->all.count ? (size_t)spans->blocks.items[i + 1] : spans->block_count;
        if (view->info.is_by_shard && !all->cuts &&
            md_view_first_member(view, end) - md_view_first_member(view, first) == all->whole.rows)
            rows += sum_blocks(view, first, end - first, all->whole.rows);
        else
            for (size_t block = first; block < end; block++)
                rows += sum_blocks(view, block, 1, 0);
    }
    view->row_bytes = view->info.bytes / (uint64_t)MD_MAX(rows, 1);
}

static md_status prepare(md_view *view, const md_view_options *options, md_error *error) {
    MD_TRY(take_parts(view, options, error));
    md_watch watch = {.progress = options->progress, .context = options->context};
    for (size_t part = 0; part < view->part_count; part++)
        MD_TRY(add_part(view, part, options->opens_all, &watch, error));
    view->info.length =
        options->indices ? options->index_count : view->part_samples[view->part_count];
    bool is_listed = options->indices;
    for (size_t part = 0; part < view->part_count; part++) {
        const md_selection *selection = view->part_options[part].selection;
        is_listed |= view->parts[part]->table->is_selected || (selection && selection->indices);
    }
    if (options->indices)
        MD_TRY(take_indices(view, options->indices, error));
    if (is_listed)
        MD_TRY(sort_by_block(view, error));
    view->info.is_in_order = !is_listed;
    MD_TRY(md_vector_push(&view->shards, ((md_shard_start){view->spans.block_count, 0}), error));
    view->shards.count = view->info.is_by_shard ? view->shards.count - 1 : 0;
    for (size_t i = 0; view->shards.count && i <= view->shards.count; i++)
        view->shards.items[i].sample = md_view_first_member(view, view->shards.items[i].block);
    sum_spans(view);
    return MD_OK;
}

md_status md_view_new(const md_view_options *options, md_view **view, md_error *error) {
    md_view *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    atomic_init(&made->refcount, 1);
    md_status status = prepare(made, options, error);
    if (status == MD_OK)
        *view = made;
    else
        md_view_release(made);
    return status;
}

md_view *md_view_retain(md_view *view) {
    md_refcount_add(&view->refcount);
    return view;
}

void md_view_release(md_view *view) {
    if (!view || !md_refcount_drop(&view->refcount))
        return;
    for (size_t i = 0; i < view->part_count; i++) {
        md_dataset_release(view->parts[i]);
        md_selection_release(view->part_options[i].selection);
    }
    md_spans_free(&view->spans);
    free(view->shards.items);
    md_arena_free(&view->arena);
    free(view);
}

const md_view_info *md_view_describe(const md_view *view) {
    return &view->info;
}

uint64_t md_view_choose_window(const md_view *view, uint64_t memory_budget) {
    const md_view_info *info = &view->info;
    uint64_t read_ahead = MD_MAX(memory_budget / READ_AHEAD_SHARE, info->largest_block);
    uint64_t window = memory_budget > read_ahead ? memory_budget - read_ahead : 1;
    /* Local blocks that all fit are read once and kept, and can be drawn from in any order. */
    uint64_t whole_bytes = info->packed_bytes + info->remote_bytes;
    return whole_bytes == 0 || (!view->info.is_remote && whole_bytes <= window) ? 0 : window;
}

uint64_t md_view_leap_bytes(const md_view *view, const int64_t *indices, int64_t count) {
    uint64_t bytes = 0;
    size_t last = SIZE_MAX;
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < 0 || indices[i] >= view->info.length)
            continue;
        md_location at = md_view_locate(view, indices[i]);
        if (at.block != last && at.source.access == MD_ACCESS_BLOCKS)
            bytes += at.source.bytes;
        last = at.block;
    }
    return bytes;
}

static uint64_t block_bytes(const void *view, size_t block) {
    return md_spans_block(&((const md_view *)view)->spans, block).bytes;
}

static int64_t block_start(const void *view, size_t block) {
    return md_view_first_member(view, block);
}

static md_block_row find_row(const void *view, int64_t index) {
    md_location at = md_view_locate(view, index);
    const md_view_block *block = &at.source;
    return (md_block_row){at.block,
                          block->access == MD_ACCESS_FILES
                              ? 0
                              : block->bytes / (uint64_t)block->rows + MD_HELD_ROW_BYTES,
                          block->access == MD_ACCESS_BLOCKS};
}

md_block_list md_view_blocks(const md_view *view) {
    return (md_block_list){.count = view->spans.block_count,
                           .shards = view->shards.items,
                           .shard_count = view->shards.count,
                           .indices = view->by_block,
                           .row_bytes = view->row_bytes,
                           .start = block_start,
                           .bytes = block_bytes,
                           .find = find_row,
                           .context = view};
}

static void release_view(void *view) {
    md_view_release(view);
}

md_status md_order_new(const md_order_options *options, md_order **order, md_error *error) {
    md_order_fn *make = options->groups ? md_order_grouped : md_order_ungrouped;
    md_view *view = options->view;
    if (!view)
        return options->window ? md_fail(error, MD_ERROR_ARGUMENT, "a window needs a view")
                               : make(options, NULL, order, error);
    md_block_list blocks = md_view_blocks(view);
    MD_TRY(make(options, &blocks, order, error));
    (*order)->release_owner = release_view;
    (*order)->owner = md_view_retain(view);
    return MD_OK;
}

md_location md_view_locate(const md_view *view, int64_t index) {
    int64_t sample = view->samples ? view->samples[index] : index;
    md_location at = {.part = md_find_run(view->part_samples, view->part_count, sample)};
    at.index = sample - view->part_samples[at.part];
    if (view->part_options[at.part].selection)
        at.index = md_selection_at(view->part_options[at.part].selection, at.index);
    at.stored = md_table_row(view->parts[at.part]->table, at.index);
    int64_t row = view->part_starts[at.part] + at.stored;
    at.block = md_spans_find(&view->spans, row, &at.source);
    at.row = row - at.source.first;
    return at;
}

int64_t md_view_fewest_rows(const md_view_block *block) {
    uint64_t read = block->is_remote ? REMOTE_READ_BYTES : LOCAL_READ_BYTES;
    int64_t by_time = (int64_t)(block->bytes / (block->bytes / (uint64_t)block->rows + read)) + 1;
    return MD_MAX(by_time, MD_MIN(block->rows / FEW_ROWS, FEW_ROWS));
}

md_location md_view_locate_block(const md_view *view, size_t block) {
    md_view_block source = md_spans_block(&view->spans, block);
    size_t part = md_find_run(view->part_starts, view->part_count, source.first);
    return (md_location){part, block, .stored = source.first - view->part_starts[part],
                         .source = source};
}
