#include "format/parquet/page_list.h"

#include "base/numbers.h"
#include "format/parquet/decode.h"
#include "format/parquet/page.h"
#include "storage/ranges.h"
#include "storage/readahead.h"

enum {
    FIRST_READ_BYTES = 1 << 10,
    READ_GROWTH = 4,
    READ_AHEAD_BYTES = 1 << 20,
    LARGEST_HEADER = 64 << 20, /* old writers put two whole values in it, as statistics */
    SMALL_PAGE_BYTES = 32 << 10,
    /* What an encoding can add to a page's values: for each, a length or an index and its level;
     * and once, the levels' length, or a delta stream's header and padding. */
    OVERHEAD_PER_VALUE = 8,
    OVERHEAD_PER_PAGE = 64,
    OVERHEAD_PER_DELTA_PAGE = 16 << 10,
    /* Up to this ratio, no page can be much more compressed than its chunk. */
    EVEN_COMPRESSION = 2,
};

/* ---- From the pages' headers, with as little of their bodies as will do ---- */

typedef struct header_reader {
    const md_pq_chunk_ref *ref;
    md_readahead ahead; /* its limit is the chunk's end */
    uint64_t read_size; /* what it has taken to see enough of a page */
    bool reads_ahead;   /* where pages are small, one read can take in many */
    md_pq_page header;  /* the last one read */
    uint64_t body_offset;
} header_reader;

static header_reader reader_of(const md_pq_chunk_ref *ref) {
    uint64_t end = ref->chunk->offset + ref->chunk->size;
    return (header_reader){.ref = ref, .ahead = {.object = ref->file->object, .limit = end}};
}

/* Sees further from `offset` than it does now, given that `most` bytes would be enough. */
static md_status see_more(header_reader *reader, uint64_t offset, uint64_t most, md_error *error) {
    uint64_t seen = md_readahead_peek(&reader->ahead, offset).left;
    reader->read_size = MD_MAX(reader->read_size, FIRST_READ_BYTES);
    if (seen >= reader->read_size)
        reader->read_size = seen * READ_GROWTH;
    uint64_t size = MD_MIN(reader->read_size, most), left = reader->ahead.limit - offset;
    if (reader->reads_ahead)
        size = MD_MAX(size, READ_AHEAD_BYTES);
    return md_readahead_fill(&reader->ahead, offset, MD_MIN(size, left), error);
}

/* Describes the page at `page->offset`, whose body is then known to end in the chunk. */
static md_status read_header(header_reader *reader, md_pq_page_location *page, md_error *error) {
    md_pq_page *header = &reader->header;
    uint64_t offset = page->offset, most = MD_MIN(reader->ahead.limit - offset, LARGEST_HEADER);
    for (;;) {
        md_cursor seen = md_readahead_peek(&reader->ahead, offset), rest = seen;
        bool is_parsed = md_pq_page_parse_header(&rest, header);
        reader->body_offset = offset + seen.left - rest.left;
        if (is_parsed && header->size <= reader->ahead.limit - reader->body_offset)
            break;
        if (is_parsed || seen.left >= most)
            return md_pq_locate(md_pq_fail_header(error), reader->ref, offset, error);
        MD_TRY(see_more(reader, offset, most, error));
    }
    page->plain_size = header->plain_size;
    page->values = header->values;
    page->uses_dictionary = md_pq_is_dictionary_encoding(header->encoding);
    md_status status = md_pq_page_check_sizes(header, reader->ref->chunk->codec, error);
    return md_pq_locate(status, reader->ref, offset, error);
}

static bool count_row_starts(md_cursor levels, uint32_t highest, md_pq_page_location *page,
                             int64_t *rows) {
    md_pq_rle runs = md_pq_rle_over(levels, 32 - (unsigned)__builtin_clz(highest));
    uint32_t batch[MD_PQ_BATCH];
    *rows = 0;
    for (size_t done = 0; done < page->values; done += MD_PQ_BATCH) {
        size_t count = MD_MIN(page->values - done, MD_PQ_BATCH);
        if (!md_pq_rle_read(&runs, batch, count))
            return false;
        if (!done)
            page->begins_mid_row = batch[0] != 0;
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

/* Counts the rows that begin in the page just read, of a list column. No header has this for
 * certain, so it takes the repetition levels from the start of the body. */
static md_status count_rows(header_reader *reader, md_pq_page_location *page, int64_t *rows,
                            md_error *error) {
    const md_pq_page *header = &reader->header;
    uint64_t size = reader->body_offset - page->offset + header->size;
    for (;;) {
        md_cursor stored = md_readahead_peek(&reader->ahead, reader->body_offset), levels = {0};
        stored.left = MD_MIN(stored.left, header->size);
        MD_SCOPED_ARENA scratch = {0};
        md_status status =
            find_levels(header, reader->ref->chunk->codec, stored, &scratch, &levels, error);
        if (status == MD_OK && !levels.failed &&
            count_row_starts(levels, reader->ref->leaf->repetition, page, rows))
            return MD_OK;
        if (status == MD_OK && stored.left == header->size)
            status = md_pq_fail_levels(error);
        MD_TRY(md_pq_locate(status, reader->ref, page->offset, error));
        MD_TRY(see_more(reader, page->offset, size, error));
    }
}

/* Counts a data page in which no row begins as part of the last in which one does. */
static void extend_page(md_pq_page_location *last, const md_pq_page_location *page) {
    last->plain_size += page->plain_size;
    last->values += page->values;
    last->uses_dictionary |= page->uses_dictionary;
}

static md_status walk_headers(md_pq_page_list *list, header_reader *reader, md_error *error) {
    const md_pq_chunk *chunk = list->ref->chunk;
    const md_pq_page *header = &reader->header;
    int64_t rows = 0, values = 0;
    uint64_t offset = list->end = chunk->offset;
    while (values < chunk->values && list->end < chunk->offset + chunk->size) {
        offset = list->end;
        md_pq_page_location page = {.offset = offset, .first_row = rows};
        MD_TRY(read_header(reader, &page, error));
        list->end = reader->body_offset + header->size;
        if (header->type == MD_PQ_DICTIONARY_PAGE)
            list->dictionary_plain_size = header->plain_size;
        if (!md_pq_page_is_data(header))
            continue;
        int64_t begun = header->values;
        if (list->ref->leaf->is_list && header->values)
            MD_TRY(count_rows(reader, &page, &begun, error));
        if (page.begins_mid_row && !rows)
            break;
        if (begun)
            MD_TRY(md_vector_push(&list->pages, page, error));
        else if (rows)
            extend_page(&list->pages.items[list->pages.count - 1], &page);
        rows += begun;
        values += header->values;
        /* One small page is often a dictionary's indices, with large pages after it. */
        reader->reads_ahead =
            list->pages.count > 1 && header->size < SMALL_PAGE_BYTES &&
            offset - list->pages.items[list->pages.count - 2].offset < SMALL_PAGE_BYTES;
    }
    if (rows == list->ref->rows && values == chunk->values)
        return MD_OK;
    return md_pq_locate(md_pq_fail_rows(error), list->ref, offset, error);
}

/* ---- From the offset index ---- */

static md_pq_page_location parse_location(md_thrift *at, uint64_t *size) {
    md_pq_page_location page = {0};
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_LOCATION_OFFSET)
            page.offset = (uint64_t)md_thrift_size(&field);
        else if (field.id == MD_PQ_LOCATION_SIZE)
            *size = (uint64_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_LOCATION_FIRST_ROW)
            page.first_row = md_thrift_size(&field);
    }
    return page;
}

/* Fails the cursor unless the pages lie end to end. */
static md_status parse_locations(md_pq_page_list *list, md_thrift items, md_error *error) {
    while (md_thrift_next(&items)) {
        uint64_t size = 0;
        md_pq_page_location page = parse_location(&items, &size);
        if (!size || (list->pages.count && page.offset != list->end))
            md_cursor_fail(items.cursor);
        list->end = page.offset + size;
        MD_TRY(md_vector_push(&list->pages, page, error));
    }
    return MD_OK;
}

/* Leaves no pages if the index is damaged, since their headers say the same. */
static md_status parse_index(md_pq_page_list *list, md_cursor index, md_error *error) {
    for (md_thrift field = md_thrift_begin(&index); md_thrift_next(&field);) {
        if (field.id == MD_PQ_INDEX_PAGE_LOCATIONS && !list->pages.count) {
            MD_TRY(parse_locations(list, md_thrift_list(&field), error));
        } else if (field.id == MD_PQ_INDEX_UNENCODED_BYTES) {
            md_thrift items = md_thrift_list(&field);
            list->has_unencoded_sizes = items.left == list->pages.count;
            for (size_t i = 0; md_thrift_next(&items); i++)
                if (i < list->pages.count)
                    list->pages.items[i].plain_size = (uint64_t)md_thrift_size(&items);
        }
    }
    if (index.failed || !md_pq_page_list_fits(list))
        list->pages.count = 0;
    return MD_OK;
}

static md_status describe_from_header(const md_pq_chunk_ref *ref, md_pq_page_location *page,
                                      md_error *error) {
    header_reader reader = reader_of(ref);
    md_status status = read_header(&reader, page, error);
    md_readahead_free(&reader.ahead);
    return status;
}

static md_status describe_job(void *context, size_t index, md_error *error) {
    md_pq_page_list *list = context;
    return describe_from_header(list->ref, &list->pages.items[index], error);
}

static void describe_from_index(md_pq_page_list *list, size_t index) {
    const md_pq_chunk_ref *ref = list->ref;
    md_pq_page_location *page = &list->pages.items[index];
    bool is_last = index + 1 == list->pages.count;
    page->values = (uint64_t)((is_last ? ref->rows : page[1].first_row) - page->first_row);
    page->uses_dictionary = (int64_t)index < ref->chunk->dictionary_pages;
    uint64_t values_size = page->uses_dictionary ? 0
                           : ref->leaf->size     ? page->values * ref->leaf->size
                                                 : page->plain_size;
    uint64_t bound = values_size + page->values * OVERHEAD_PER_VALUE +
                     (ref->chunk->has_deltas ? OVERHEAD_PER_DELTA_PAGE : OVERHEAD_PER_PAGE);
    page->plain_size = MD_MIN(bound, ref->chunk->plain_size);
}

static bool is_stored_flat(const md_pq_chunk_ref *ref) {
    return ref->chunk->codec == MD_CODEC_NONE && !ref->leaf->is_list;
}

/* An offset index lacks a page's uncompressed size, its count of values and its encoding. Headers
 * are read only where the footer does not bound these, and stored sizes do not suggest them. */
static md_status complete_index(md_pq_page_list *list, md_error *error) {
    const md_pq_chunk_ref *ref = list->ref;
    const md_pq_chunk *chunk = ref->chunk;
    bool is_compressed = chunk->codec != MD_CODEC_NONE;
    list->dictionary_plain_size = list->pages.items[0].offset - chunk->offset;
    bool has_dictionary = list->dictionary_plain_size > 0;
    if (has_dictionary && is_compressed) {
        md_pq_page_location dictionary = {.offset = chunk->offset};
        MD_TRY(describe_from_header(ref, &dictionary, error));
        list->dictionary_plain_size = dictionary.plain_size;
    }
    bool lacks_sizes =
        ref->leaf->is_list || (is_compressed && !ref->leaf->size && !list->has_unencoded_sizes);
    bool seems_even = !has_dictionary && !chunk->has_deltas &&
                      chunk->plain_size <= EVEN_COMPRESSION * chunk->size;
    list->is_even = is_stored_flat(ref) || (lacks_sizes && seems_even);
    if ((lacks_sizes && !seems_even) || (has_dictionary && chunk->dictionary_pages <= 0))
        return md_reads_run(ref->file->object, describe_job, list, list->pages.count, error);
    for (size_t i = 0; i < list->pages.count; i++)
        describe_from_index(list, i);
    return MD_OK;
}

md_status md_pq_page_list_fill(md_pq_page_list *list, md_cursor index, md_error *error) {
    MD_TRY(parse_index(list, index, error));
    if (list->pages.count)
        return complete_index(list, error);
    header_reader reader = reader_of(list->ref);
    md_status status = walk_headers(list, &reader, error);
    md_readahead_free(&reader.ahead);
    list->is_even = is_stored_flat(list->ref);
    return status;
}

bool md_pq_page_list_fits(const md_pq_page_list *list) {
    const md_pq_chunk *chunk = list->ref->chunk;
    uint64_t end = list->end;
    int64_t end_row = list->ref->rows;
    for (size_t i = list->pages.count; i-- > 0;) {
        const md_pq_page_location *page = &list->pages.items[i];
        if (page->offset >= end || page->first_row >= end_row)
            return false;
        end = page->offset;
        end_row = page->first_row;
    }
    return end_row == 0 && end >= chunk->offset && list->end <= chunk->offset + chunk->size;
}
