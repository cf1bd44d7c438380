#include "format/parquet/headers.h"

#include "base/numbers.h"
#include "format/parquet/codec.h"
#include "format/parquet/decode.h"

enum {
    FIRST_READ_BYTES = 1 << 10,
    READ_GROWTH = 4,
    READ_AHEAD_BYTES = 1 << 20,
    LARGEST_HEADER = 64 << 20, /* old writers put two whole values in it, as statistics */
};

static uint64_t chunk_end(const md_pq_scout *scout) {
    return scout->place->chunk->offset + scout->place->chunk->size;
}

/* What has been read from `offset` on. */
static md_cursor seen_from(const md_pq_scout *scout, uint64_t offset) {
    const md_buffer *window = scout->window;
    uint64_t start = offset - scout->window_offset;
    if (!window || offset < scout->window_offset || start > window->size)
        return md_cursor_over("", 0);
    return md_cursor_over(window->data + start, window->size - start);
}

/* Sees further from `offset` than it does now, given that `most` bytes would be enough. */
static md_status see_more(md_pq_scout *scout, uint64_t offset, uint64_t most, md_error *error) {
    uint64_t seen = seen_from(scout, offset).left;
    scout->read_size = MD_MAX(scout->read_size, FIRST_READ_BYTES);
    if (seen >= scout->read_size)
        scout->read_size = seen * READ_GROWTH;
    uint64_t size = MD_MIN(scout->read_size, most), left = chunk_end(scout) - offset;
    if (scout->reads_ahead)
        size = MD_MAX(size, READ_AHEAD_BYTES);
    md_buffer_release(scout->window);
    scout->window = NULL;
    scout->window_offset = offset;
    return md_object_fetch(scout->place->file->object, offset, MD_MIN(size, left), &scout->window,
                           error);
}

static md_status located(md_status status, const md_pq_scout *scout, uint64_t offset,
                         md_error *error) {
    if (status != MD_OK)
        md_pq_locate(scout->place, offset, error);
    return status;
}

md_status md_pq_scout_header(md_pq_scout *scout, uint64_t offset, md_pq_page *page,
                             uint64_t *body_offset, md_error *error) {
    uint64_t left = chunk_end(scout) - offset, most = MD_MIN(left, LARGEST_HEADER);
    for (;;) {
        md_cursor seen = seen_from(scout, offset), rest = seen;
        bool is_parsed = md_pq_page_parse_header(&rest, page);
        *body_offset = offset + seen.left - rest.left;
        if (is_parsed && page->size <= chunk_end(scout) - *body_offset)
            break;
        if (is_parsed || seen.left >= most) {
            md_error_set(error, MD_ERROR_FORMAT, "its header is damaged");
            return located(MD_ERROR_FORMAT, scout, offset, error);
        }
        MD_TRY(see_more(scout, offset, most, error));
    }
    md_status status = md_pq_page_check_sizes(page, scout->place->chunk->codec, error);
    return located(status, scout, offset, error);
}

static bool count_rows(md_cursor levels, size_t values, int64_t *rows, bool *begins_mid_row) {
    md_pq_runs runs = md_pq_runs_over(levels, 1);
    uint32_t batch[MD_PQ_BATCH];
    *rows = 0;
    *begins_mid_row = false;
    for (size_t done = 0; done < values; done += MD_PQ_BATCH) {
        size_t count = MD_MIN(values - done, MD_PQ_BATCH);
        if (!md_pq_runs_read(&runs, batch, count))
            return false;
        *begins_mid_row |= !done && batch[0];
        uint32_t begun = 0;
        for (size_t i = 0; i < count; i++)
            begun += !batch[i];
        *rows += begun;
    }
    return true;
}

/* Finds the repetition levels in `stored`, the body or its start. `levels` is failed if that is
 * not enough. */
static md_status find_levels(const md_pq_page *page, int codec, md_cursor stored, md_arena *scratch,
                             md_cursor *levels, md_error *error) {
    md_cursor body = stored;
    uint8_t *output, length[MD_PQ_LENGTH_BYTES];
    if (page->type == MD_PQ_DATA_PAGE_V2) {
        *levels = md_cursor_split(&body, page->repetition_bytes);
        return MD_OK;
    }
    if (md_pq_decompress_start(codec, stored, length, sizeof length)) {
        body = md_cursor_over(length, sizeof length);
        uint64_t size = md_cursor_le(&body, sizeof length) + sizeof length;
        if (size <= page->plain_size) {
            MD_TRY(md_pq_allocate(scratch, size, &output, error));
            if (md_pq_decompress_start(codec, stored, output, size))
                body = md_cursor_over(output, size);
        }
    } else if (stored.left == page->size) {
        MD_TRY(md_pq_allocate(scratch, page->plain_size, &output, error));
        MD_TRY(md_pq_decompress(codec, stored, output, page->plain_size, error));
        body = md_cursor_over(output, page->plain_size);
    } else {
        md_cursor_fail(&body);
    }
    *levels = md_cursor_split(&body, md_cursor_le(&body, sizeof length));
    return MD_OK;
}

md_status md_pq_scout_rows(md_pq_scout *scout, uint64_t offset, const md_pq_page *page,
                           uint64_t body_offset, int64_t *rows, bool *begins_mid_row,
                           md_error *error) {
    for (;;) {
        md_cursor stored = seen_from(scout, body_offset), levels = {0};
        stored.left = MD_MIN(stored.left, page->size);
        md_arena scratch = {0};
        md_status status =
            find_levels(page, scout->place->chunk->codec, stored, &scratch, &levels, error);
        bool is_counted = status == MD_OK && !levels.failed &&
                          count_rows(levels, page->values, rows, begins_mid_row);
        md_arena_free(&scratch);
        if (is_counted)
            return MD_OK;
        if (status == MD_OK && stored.left == page->size)
            status = md_fail(error, MD_ERROR_FORMAT, "its levels are damaged");
        MD_TRY(located(status, scout, offset, error));
        MD_TRY(see_more(scout, offset, body_offset - offset + page->size, error));
    }
}
