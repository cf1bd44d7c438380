#include "format/parquet/page_list.h"

#include "base/numbers.h"
#include "format/parquet/decode.h"
#include "format/parquet/header_reader.h"
#include "storage/ranges.h"

enum {
    SMALL_PAGE_BYTES = 32 << 10,
    /* What an encoding can add to a page's values: for each, a length or an index and its level;
     * and once, the levels' length, or a delta stream's header and padding. */
    OVERHEAD_PER_VALUE = 8,
    OVERHEAD_PER_PAGE = 64,
    OVERHEAD_PER_DELTA_PAGE = 16 << 10,
    /* Up to this ratio, no page can be much more compressed than its chunk. */
    EVEN_COMPRESSION = 2,
};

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

static md_status read_header(const md_pq_chunk_ref *ref, uint64_t offset, md_pq_page *header,
                             md_error *error) {
    md_pq_header_reader reader = md_pq_header_reader_of(ref);
    uint64_t body_offset;
    md_status status = md_pq_read_header(&reader, offset, header, &body_offset, error);
    md_readahead_free(&reader.ahead);
    return status;
}

static void describe_page(md_pq_page_location *page, const md_pq_page *header) {
    page->plain_size = header->plain_size;
    page->values = header->values;
    page->uses_dictionary = md_pq_page_uses_dictionary(header);
}

static md_status describe_from_header(void *context, size_t index, md_error *error) {
    md_pq_page_list *list = context;
    md_pq_page_location *page = &list->pages.items[index];
    md_pq_page header;
    MD_TRY(read_header(list->ref, page->offset, &header, error));
    describe_page(page, &header);
    return MD_OK;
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
        md_pq_page header;
        MD_TRY(read_header(ref, chunk->offset, &header, error));
        list->dictionary_plain_size = header.plain_size;
    }
    bool lacks_sizes =
        ref->leaf->is_list || (is_compressed && !ref->leaf->size && !list->has_unencoded_sizes);
    bool seems_even = !has_dictionary && !chunk->has_deltas &&
                      chunk->plain_size <= EVEN_COMPRESSION * chunk->size;
    list->is_even = is_stored_flat(ref) || (lacks_sizes && seems_even);
    if ((lacks_sizes && !seems_even) || (has_dictionary && chunk->dictionary_pages <= 0))
        return md_reads_run(ref->file->object, describe_from_header, list, list->pages.count,
                            error);
    for (size_t i = 0; i < list->pages.count; i++)
        describe_from_index(list, i);
    return MD_OK;
}

/* Adds a data page in which `rows` begin. */
static md_status add_walked(md_pq_page_list *list, md_pq_page_location page, int64_t rows,
                            md_error *error) {
    if (rows)
        return md_vector_push(&list->pages, page, error);
    if (list->pages.count) {
        md_pq_page_location *last = &list->pages.items[list->pages.count - 1];
        last->plain_size += page.plain_size;
        last->values += page.values;
        last->uses_dictionary |= page.uses_dictionary;
    }
    return MD_OK;
}

static md_status walk_headers(md_pq_page_list *list, md_pq_header_reader *reader, md_error *error) {
    const md_pq_chunk *chunk = list->ref->chunk;
    int64_t rows = 0, values = 0;
    uint64_t offset = list->end = chunk->offset;
    while (values < chunk->values && list->end < chunk->offset + chunk->size) {
        offset = list->end;
        md_pq_page header;
        uint64_t body_offset;
        MD_TRY(md_pq_read_header(reader, offset, &header, &body_offset, error));
        list->end = body_offset + header.size;
        if (header.type == MD_PQ_DICTIONARY_PAGE)
            list->dictionary_plain_size = header.plain_size;
        if (!md_pq_page_is_data(&header))
            continue;
        md_pq_page_location page = {.offset = offset, .first_row = rows};
        describe_page(&page, &header);
        int64_t begun = header.values;
        bool begins_mid_row = false;
        if (list->ref->leaf->is_list && header.values)
            MD_TRY(md_pq_count_rows(reader, offset, &header, body_offset, &begun, &begins_mid_row,
                                    error));
        page.begins_mid_row = begins_mid_row;
        if (begins_mid_row && !rows)
            break;
        MD_TRY(add_walked(list, page, begun, error));
        rows += begun;
        values += header.values;
        /* One small page is often a dictionary's indices, with large pages after it. */
        reader->reads_ahead =
            list->pages.count > 1 && header.size < SMALL_PAGE_BYTES &&
            offset - list->pages.items[list->pages.count - 2].offset < SMALL_PAGE_BYTES;
    }
    if (rows == list->ref->rows && values == chunk->values)
        return MD_OK;
    md_error_set(error, MD_ERROR_FORMAT,
                 "it is damaged: the pages up to here do not hold the rows that they should");
    md_pq_locate(list->ref, offset, error);
    return MD_ERROR_FORMAT;
}

md_status md_pq_page_list_fill(md_pq_page_list *list, md_cursor index, md_error *error) {
    MD_TRY(parse_index(list, index, error));
    if (list->pages.count)
        return complete_index(list, error);
    md_pq_header_reader reader = md_pq_header_reader_of(list->ref);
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
