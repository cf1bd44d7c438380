#include "loader/spans.h"

#include "base/numbers.h"
#include "order/shares.h"

/* `row` counts from the span's first. */
static int64_t block_with(const md_shard_cuts *blocks, int64_t row) {
    if (blocks->count == 1)
        return 0;
    if (!blocks->cuts) {
        int64_t size = blocks->whole.rows / blocks->count,
                long_ones = blocks->whole.rows % blocks->count;
        return row < long_ones * (size + 1) ? row / (size + 1) : (row - long_ones) / size;
    }
    int64_t low = 0;
    for (int64_t count = blocks->count; count > 1; count -= count / 2)
        low += blocks->cuts[low + count / 2 - 1].end <= row ? count / 2 : 0;
    return low;
}

static md_view_block block_in(const md_spans *spans, size_t number, int64_t i) {
    const md_block_span *span = &spans->all.items[number];
    const md_shard_cuts *all = &span->blocks;
    md_view_block block = {all->whole.bytes, all->whole.scratch_bytes, 0, all->whole.rows,
                           all->access,      span->is_remote};
    if (all->cuts) {
        block.bytes = (uint64_t)all->cuts[i].kilobytes * MD_KILOBYTE;
        block.scratch_bytes = (uint64_t)all->cuts[i].scratch_kilobytes * MD_KILOBYTE;
        block.first = i ? all->cuts[i - 1].end : 0;
        block.rows = all->cuts[i].end - block.first;
    } else if (all->count > 1) {
        block.bytes /= (uint64_t)all->count;
        block.scratch_bytes /= (uint64_t)all->count;
        block.first = md_share_start(all->whole.rows, all->count, i);
        block.rows = md_share_size(all->whole.rows, all->count, i);
    }
    block.first += spans->rows.items[number];
    return block;
}

md_status md_spans_add(md_spans *spans, md_block_span span, int64_t row, int64_t end,
                       md_error *error) {
    int64_t rows = MD_MIN(span.blocks.whole.rows, end - row);
    if (rows <= 0)
        return MD_OK;
    MD_TRY(md_vector_push(&spans->all, span, error));
    MD_TRY(md_vector_push(&spans->rows, row, error));
    MD_TRY(md_vector_push(&spans->blocks, (int64_t)spans->block_count, error));
    spans->block_count += (size_t)block_with(&span.blocks, rows - 1) + 1;
    return MD_OK;
}

void md_spans_free(md_spans *spans) {
    free(spans->all.items);
    free(spans->rows.items);
    free(spans->blocks.items);
}

md_view_block md_spans_block(const md_spans *spans, size_t number) {
    size_t span = md_find_run(spans->blocks.items, spans->all.count, (int64_t)number);
    return block_in(spans, span, (int64_t)number - spans->blocks.items[span]);
}

size_t md_spans_find(const md_spans *spans, int64_t row, md_view_block *block) {
    size_t span = md_find_run(spans->rows.items, spans->all.count, row);
    int64_t i = block_with(&spans->all.items[span].blocks, row - spans->rows.items[span]);
    *block = block_in(spans, span, i);
    return (size_t)(spans->blocks.items[span] + i);
}
