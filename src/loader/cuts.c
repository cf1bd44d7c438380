/* The index has, for each shard, a `stored_shard` and then its cuts, as they lie in memory. */
#include "loader/cuts.h"

#include "base/numbers.h"
#include "base/random.h"
#include "loader/read.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LARGEST_UNCUT = 2 * MD_BLOCK_BYTES, /* of shards that are one block, whatever their access */
};

typedef struct stored_shard {
    uint64_t bytes, scratch_bytes;
    uint64_t count; /* of its cuts; 0 where a row can be read alone */
} stored_shard;

typedef struct cutting {
    md_dataset *dataset;
    md_shard_cuts *shards;
    size_t count;
    md_arena *owner;
    md_watch *watch;
    md_byte_writer *found; /* for each shard */
} cutting;

static md_block sum_of(const md_layout *layout) {
    md_block sum = {0};
    for (const md_block *block = layout->blocks.items;
         block < layout->blocks.items + layout->blocks.count; block++)
        sum = (md_block){sum.rows + block->rows, sum.bytes + block->bytes,
                         sum.scratch_bytes + block->scratch_bytes};
    return sum;
}

static int64_t equal_blocks(md_block whole) {
    return MD_CLAMP((int64_t)((whole.bytes + MD_BLOCK_BYTES / 2) / MD_BLOCK_BYTES), 1, whole.rows);
}

static uint32_t kilobytes(uint64_t bytes) {
    return (uint32_t)MD_MIN(bytes / MD_KILOBYTE + 1, UINT32_MAX);
}

static md_status lay_out_shard(void *context, size_t number, md_error *error) {
    const cutting *work = context;
    MD_SCOPED_BY(md_layout_free) md_layout layout = {0};
    MD_TRY(md_dataset_lay_out(work->dataset, number, &layout, error));
    md_block sum = sum_of(&layout), each = {0};
    md_lazy_count_read(work->dataset->table->lazy, number, sum.rows, 0);
    stored_shard shard = {sum.bytes, sum.scratch_bytes,
                          layout.access == MD_ACCESS_BLOCKS ? layout.blocks.count : 0};
    md_put_bytes(&work->found[number], &shard, sizeof shard);
    for (size_t i = 0; i < shard.count; i++) {
        int64_t start = each.rows;
        each = layout.blocks.items[i];
        md_cut cut = {each.rows += start, kilobytes(each.bytes), kilobytes(each.scratch_bytes)};
        md_put_bytes(&work->found[number], &cut, sizeof cut);
    }
    MD_TRY(md_byte_writer_status(&work->found[number], error));
    return md_watch_advance(work->watch, 1, error);
}

static md_status build_cuts(void *context, md_index_output *output, md_error *error) {
    cutting *work = context;
    MD_SCOPED_ARENA arena = {0};
    if (!(work->found = md_arena_zeroed(&arena, work->count, sizeof *work->found)))
        return md_fail_memory(error);
    md_watch_expect(work->watch, "finding the blocks", work->count);
    md_status status =
        md_parallel_run(lay_out_shard, work, work->count, MD_LAYOUT_THREADS, NULL, error);
    for (size_t i = 0; i < work->count; i++) {
        md_put_bytes(&output->blob, work->found[i].bytes.items, work->found[i].bytes.count);
        free(work->found[i].bytes.items);
    }
    return status == MD_OK ? md_byte_writer_status(&output->blob, error) : status;
}

static bool cover(const md_cut *cuts, uint64_t count, int64_t rows) {
    int64_t end = 0;
    for (uint64_t i = 0; i < count; end = cuts[i++].end)
        if (cuts[i].end <= end)
            return false;
    return end == rows;
}

static md_status load_cuts(void *context, md_buffer *blob, md_error *error) {
    const cutting *work = context;
    md_cursor cursor = md_cursor_over(blob->data, blob->size);
    for (size_t i = 0; i < work->count && !cursor.failed; i++) {
        const stored_shard *shard = (const void *)md_cursor_take(&cursor, sizeof *shard);
        if (cursor.failed)
            break;
        md_shard_cuts *own = &work->shards[i];
        const md_cut *cuts = (const void *)md_cursor_take(
            &cursor, MD_MIN(shard->count, cursor.left) * sizeof(md_cut));
        own->access = shard->count ? MD_ACCESS_BLOCKS : MD_ACCESS_RANGES;
        own->whole = (md_block){work->dataset->table->shards[i]->info.rows, shard->bytes,
                                shard->scratch_bytes};
        own->count = shard->count ? (int64_t)shard->count : equal_blocks(own->whole);
        own->cuts = shard->count ? cuts : NULL;
        if (!cursor.failed && shard->count && !cover(cuts, shard->count, own->whole.rows))
            md_cursor_fail(&cursor);
    }
    if (cursor.failed || cursor.left)
        return md_fail(error, MD_ERROR_FORMAT, "the list of its blocks is damaged");
    return md_arena_hold(work->owner, blob, error);
}

static md_status open_index(cutting *work, md_error *error) {
    const md_dataset *dataset = work->dataset;
    const md_table *table = dataset->table;
    uint64_t name = md_key_hash(table->lazy->name, dataset->columns,
                                work->count * dataset->width * sizeof *dataset->columns);
    uint64_t version = 1;
    for (size_t i = 0; version && i < work->count; i++) {
        uint64_t own = table->shards[i]->info.version;
        version = own ? md_key_derive(version, own) | 1 : 0;
    }
    char kind[32];
    snprintf(kind, sizeof kind, "blocks1-%016" PRIx64, name);
    md_open_context context = table->lazy->context;
    context.watch = work->watch;
    md_index_job job = {kind, table->shards[0]->info.url, version, work, build_cuts, load_cuts};
    return md_index_open(&context, &job, error);
}

static bool has_all_columns(const md_dataset *dataset, size_t shard) {
    for (size_t i = 0; i < dataset->width; i++)
        if (dataset->columns[shard * dataset->width + i] == MD_COLUMN_ABSENT)
            return false;
    return true;
}

static md_status find_cuts(void *context, size_t index, md_error *error) {
    (void)index;
    cutting *work = context;
    md_shard *const *shards = work->dataset->table->shards;
    size_t largest = 0;
    for (size_t i = 0; i < work->count; i++)
        largest = shards[i]->info.rows > shards[largest]->info.rows ? i : largest;
    const md_shard_blocks *example;
    MD_TRY(md_dataset_blocks(work->dataset, largest, &example, error));
    md_block sum = sum_of(&example->layout);
    const md_file_info *known = &shards[largest]->info;
    bool is_most_of_file = sum.bytes >= known->size / 2;
    bool is_judged = has_all_columns(work->dataset, largest);
    for (size_t i = 0; is_judged && i < work->count; i++) {
        const md_file_info *info = &shards[i]->info;
        double scale = is_most_of_file ? (double)info->size / (double)MD_MAX(known->size, 1)
                                       : (double)info->rows / (double)known->rows;
        md_block whole = {info->rows, (uint64_t)((double)sum.bytes * scale) + 1,
                          (uint64_t)((double)sum.scratch_bytes * scale)};
        bool is_packed = example->layout.access == MD_ACCESS_BLOCKS;
        work->shards[i] = (md_shard_cuts){example->layout.access, whole,
                                          is_packed ? 1 : equal_blocks(whole), NULL};
        is_judged = !is_packed || whole.bytes <= LARGEST_UNCUT;
    }
    return is_judged ? MD_OK : open_index(work, error);
}

md_status md_cuts_find(md_dataset *dataset, md_shard_cuts *shards, size_t count, md_arena *owner,
                       md_watch *watch, md_error *error) {
    cutting work = {dataset, shards, count, owner, .watch = watch};
    return md_parallel_run(find_cuts, &work, 1, 1, watch, error);
}
