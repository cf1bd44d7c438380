#include "format/parquet/header_reader.h"

#include "base/numbers.h"
#include "format/parquet/decode.h"

enum {
    FIRST_READ_BYTES = 1 << 10,
    READ_GROWTH = 4,
    READ_AHEAD_BYTES = 1 << 20,
    LARGEST_HEADER = 64 << 20, /* old writers put two whole values in it, as statistics */
};

/* Sees further from `offset` than it does now, given that `most` bytes would be enough. */
static md_status see_more(md_pq_header_reader *reader, uint64_t offset, uint64_t most,
                          md_error *error) {
    uint64_t seen = md_readahead_peek(&reader->ahead, offset).left;
    reader->read_size = MD_MAX(reader->read_size, FIRST_READ_BYTES);
    if (seen >= reader->read_size)
        reader->read_size = seen * READ_GROWTH;
    uint64_t size = MD_MIN(reader->read_size, most), left = reader->ahead.limit - offset;
    if (reader->reads_ahead)
        size = MD_MAX(size, READ_AHEAD_BYTES);
    return md_readahead_fill(&reader->ahead, offset, MD_MIN(size, left), error);
}

static md_status located(md_status status, const md_pq_header_reader *reader, uint64_t offset,
                         md_error *error) {
    if (status != MD_OK)
        md_pq_locate(reader->ref, offset, error);
    return status;
}

md_status md_pq_read_header(md_pq_header_reader *reader, uint64_t offset, md_pq_page *page,
                            uint64_t *body_offset, md_error *error) {
    uint64_t left = reader->ahead.limit - offset, most = MD_MIN(left, LARGEST_HEADER);
    for (;;) {
        md_cursor seen = md_readahead_peek(&reader->ahead, offset), rest = seen;
        bool is_parsed = md_pq_page_parse_header(&rest, page);
        *body_offset = offset + seen.left - rest.left;
        if (is_parsed && page->size <= reader->ahead.limit - *body_offset)
            break;
        if (is_parsed || seen.left >= most)
            return located(md_fail(error, MD_ERROR_FORMAT, "its header is damaged"), reader, offset,
                           error);
        MD_TRY(see_more(reader, offset, most, error));
    }
    md_status status = md_pq_page_check_sizes(page, reader->ref->chunk->codec, error);
    return located(status, reader, offset, error);
}

static bool count_rows(md_cursor levels, size_t values, int64_t *rows, bool *begins_mid_row) {
    md_pq_rle runs = md_pq_rle_over(levels, 1);
    uint32_t batch[MD_PQ_BATCH];
    *rows = 0;
    *begins_mid_row = false;
    for (size_t done = 0; done < values; done += MD_PQ_BATCH) {
        size_t count = MD_MIN(values - done, MD_PQ_BATCH);
        if (!md_pq_rle_read(&runs, batch, count))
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
    if (md_decompress_start(codec, stored, length, sizeof length)) {
        body = md_cursor_over(length, sizeof length);
        uint64_t size = md_cursor_le(&body, sizeof length) + sizeof length;
        if (size <= page->plain_size) {
            MD_TRY(md_pq_allocate(scratch, size, &output, error));
            if (md_decompress_start(codec, stored, output, size))
                body = md_cursor_over(output, size);
        }
    } else if (stored.left == page->size) {
        MD_TRY(md_pq_allocate(scratch, page->plain_size, &output, error));
        MD_TRY(md_decompress(codec, stored, output, page->plain_size, error));
        body = md_cursor_over(output, page->plain_size);
    } else {
        md_cursor_fail(&body);
    }
    *levels = md_cursor_split(&body, md_cursor_le(&body, sizeof length));
    return MD_OK;
}

md_status md_pq_count_rows(md_pq_header_reader *reader, uint64_t offset, const md_pq_page *page,
                           uint64_t body_offset, int64_t *rows, bool *begins_mid_row,
                           md_error *error) {
    for (;;) {
        md_cursor stored = md_readahead_peek(&reader->ahead, body_offset), levels = {0};
        stored.left = MD_MIN(stored.left, page->size);
        md_arena scratch = {0};
        md_status status =
            find_levels(page, reader->ref->chunk->codec, stored, &scratch, &levels, error);
        bool is_counted = status == MD_OK && !levels.failed &&
                          count_rows(levels, page->values, rows, begins_mid_row);
        md_arena_free(&scratch);
        if (is_counted)
            return MD_OK;
        if (status == MD_OK && stored.left == page->size)
            status = md_fail(error, MD_ERROR_FORMAT, "its levels are damaged");
        MD_TRY(located(status, reader, offset, error));
        MD_TRY(see_more(reader, offset, body_offset - offset + page->size, error));
    }
}
