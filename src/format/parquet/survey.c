#include "format/parquet/survey.h"

#include "base/numbers.h"
#include "format/parquet/decode.h"
#include "format/parquet/headers.h"
#include "format/parquet/thrift.h"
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

static md_pq_sighting parse_location(md_thrift *at, uint64_t *size) {
    md_pq_sighting page = {0};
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
static md_status parse_locations(md_pq_survey *survey, md_thrift list, md_error *error) {
    while (md_thrift_next(&list)) {
        uint64_t size = 0;
        md_pq_sighting page = parse_location(&list, &size);
        if (!size || (survey->pages.count && page.offset != survey->end))
            md_cursor_fail(list.cursor);
        survey->end = page.offset + size;
        MD_TRY(md_vector_push(&survey->pages, page, error));
    }
    return MD_OK;
}

/* Leaves no pages if the index is damaged, since their headers say the same. */
static md_status parse_index(md_pq_survey *survey, md_cursor index, md_error *error) {
    for (md_thrift field = md_thrift_begin(&index); md_thrift_next(&field);) {
        if (field.id == MD_PQ_INDEX_PAGE_LOCATIONS && !survey->pages.count) {
            MD_TRY(parse_locations(survey, md_thrift_list(&field), error));
        } else if (field.id == MD_PQ_INDEX_UNENCODED_BYTES) {
            md_thrift list = md_thrift_list(&field);
            survey->has_unencoded_sizes = list.left == survey->pages.count;
            for (size_t i = 0; md_thrift_next(&list); i++)
                if (i < survey->pages.count)
                    survey->pages.items[i].plain_size = (uint64_t)md_thrift_size(&list);
        }
    }
    if (index.failed || !md_pq_survey_fits(survey))
        survey->pages.count = 0;
    return MD_OK;
}

static md_status read_header(const md_pq_place *place, uint64_t offset, md_pq_page *header,
                             md_error *error) {
    md_pq_scout scout = {.place = place};
    uint64_t body_offset;
    md_status status = md_pq_scout_header(&scout, offset, header, &body_offset, error);
    md_buffer_release(scout.window);
    return status;
}

static void describe_page(md_pq_sighting *page, const md_pq_page *header) {
    page->plain_size = header->plain_size;
    page->values = header->values;
    page->uses_dictionary = md_pq_page_uses_dictionary(header);
}

static md_status describe_from_header(void *context, size_t index, md_error *error) {
    md_pq_survey *survey = context;
    md_pq_sighting *page = &survey->pages.items[index];
    md_pq_page header;
    MD_TRY(read_header(survey->place, page->offset, &header, error));
    describe_page(page, &header);
    return MD_OK;
}

static void describe_from_index(md_pq_survey *survey, size_t index) {
    const md_pq_place *place = survey->place;
    md_pq_sighting *page = &survey->pages.items[index];
    bool is_last = index + 1 == survey->pages.count;
    page->values = (uint64_t)((is_last ? place->rows : page[1].first_row) - page->first_row);
    page->uses_dictionary = (int64_t)index < place->chunk->dictionary_pages;
    uint64_t values_size = page->uses_dictionary ? 0
                           : place->leaf->size   ? page->values * place->leaf->size
                                                 : page->plain_size;
    uint64_t bound = values_size + page->values * OVERHEAD_PER_VALUE +
                     (place->chunk->has_deltas ? OVERHEAD_PER_DELTA_PAGE : OVERHEAD_PER_PAGE);
    page->plain_size = MD_MIN(bound, place->chunk->plain_size);
}

static bool is_stored_flat(const md_pq_place *place) {
    return place->chunk->codec == MD_PQ_UNCOMPRESSED && !place->leaf->is_list;
}

/* An offset index lacks a page's uncompressed size, its count of values and its encoding. Headers
 * are read only where the footer does not bound these, and stored sizes do not suggest them. */
static md_status complete_index(md_pq_survey *survey, md_error *error) {
    const md_pq_place *place = survey->place;
    const md_pq_chunk *chunk = place->chunk;
    bool is_compressed = chunk->codec != MD_PQ_UNCOMPRESSED;
    survey->dictionary_plain_size = survey->pages.items[0].offset - chunk->offset;
    bool has_dictionary = survey->dictionary_plain_size > 0;
    if (has_dictionary && is_compressed) {
        md_pq_page header;
        MD_TRY(read_header(place, chunk->offset, &header, error));
        survey->dictionary_plain_size = header.plain_size;
    }
    bool lacks_sizes = place->leaf->is_list ||
                       (is_compressed && !place->leaf->size && !survey->has_unencoded_sizes);
    bool seems_even = !has_dictionary && !chunk->has_deltas &&
                      chunk->plain_size <= EVEN_COMPRESSION * chunk->size;
    survey->is_even = is_stored_flat(place) || (lacks_sizes && seems_even);
    if ((lacks_sizes && !seems_even) || (has_dictionary && chunk->dictionary_pages <= 0))
        return md_reads_run(place->file->object, describe_from_header, survey, survey->pages.count,
                            error);
    for (size_t i = 0; i < survey->pages.count; i++)
        describe_from_index(survey, i);
    return MD_OK;
}

/* Adds a data page in which `rows` begin. */
static md_status add_walked(md_pq_survey *survey, md_pq_sighting page, int64_t rows,
                            md_error *error) {
    if (rows)
        return md_vector_push(&survey->pages, page, error);
    if (survey->pages.count) {
        md_pq_sighting *last = &survey->pages.items[survey->pages.count - 1];
        last->plain_size += page.plain_size;
        last->values += page.values;
        last->uses_dictionary |= page.uses_dictionary;
    }
    return MD_OK;
}

static md_status walk_headers(md_pq_survey *survey, md_pq_scout *scout, md_error *error) {
    const md_pq_chunk *chunk = survey->place->chunk;
    int64_t rows = 0, values = 0;
    uint64_t offset = survey->end = chunk->offset;
    while (values < chunk->values && survey->end < chunk->offset + chunk->size) {
        offset = survey->end;
        md_pq_page header;
        uint64_t body_offset;
        MD_TRY(md_pq_scout_header(scout, offset, &header, &body_offset, error));
        survey->end = body_offset + header.size;
        if (header.type == MD_PQ_DICTIONARY_PAGE)
            survey->dictionary_plain_size = header.plain_size;
        if (!md_pq_page_is_data(&header))
            continue;
        md_pq_sighting page = {.offset = offset, .first_row = rows};
        describe_page(&page, &header);
        int64_t begun = header.values;
        if (survey->place->leaf->is_list && header.values)
            MD_TRY(md_pq_scout_rows(scout, offset, &header, body_offset, &begun,
                                    &page.begins_mid_row, error));
        if (page.begins_mid_row && !rows)
            break;
        MD_TRY(add_walked(survey, page, begun, error));
        rows += begun;
        values += header.values;
        /* One small page is often a dictionary's indices, with large pages after it. */
        scout->reads_ahead =
            survey->pages.count > 1 && header.size < SMALL_PAGE_BYTES &&
            offset - survey->pages.items[survey->pages.count - 2].offset < SMALL_PAGE_BYTES;
    }
    if (rows == survey->place->rows && values == chunk->values)
        return MD_OK;
    md_error_set(error, MD_ERROR_FORMAT,
                 "it is damaged: the pages up to here do not hold the rows that they should");
    md_pq_locate(survey->place, offset, error);
    return MD_ERROR_FORMAT;
}

md_status md_pq_survey_run(md_pq_survey *survey, md_cursor index, md_error *error) {
    MD_TRY(parse_index(survey, index, error));
    if (survey->pages.count)
        return complete_index(survey, error);
    md_pq_scout scout = {.place = survey->place};
    md_status status = walk_headers(survey, &scout, error);
    md_buffer_release(scout.window);
    survey->is_even = is_stored_flat(survey->place);
    return status;
}

bool md_pq_survey_fits(const md_pq_survey *survey) {
    const md_pq_chunk *chunk = survey->place->chunk;
    uint64_t end = survey->end;
    int64_t end_row = survey->place->rows;
    for (size_t i = survey->pages.count; i-- > 0;) {
        const md_pq_sighting *page = &survey->pages.items[i];
        if (page->offset >= end || page->first_row >= end_row)
            return false;
        end = page->offset;
        end_row = page->first_row;
    }
    return end_row == 0 && end >= chunk->offset && survey->end <= chunk->offset + chunk->size;
}
