#include "format/parquet/map.h"

#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/decode.h"
#include "format/parquet/fetch.h"
#include "format/parquet/headers.h"
#include "format/parquet/thrift.h"

#include <stdlib.h>

enum {
    /* The offset indexes of all columns lie together, so one read usually gets those wanted. */
    INDEX_GAP_BYTES = 64 << 10,
    SMALL_PAGE_BYTES = 32 << 10,
    /* What an encoding can add to a page's values: for each, a length or an index and its level;
     * and once, the levels' length, or a delta stream's header and padding. */
    OVERHEAD_PER_VALUE = 8,
    OVERHEAD_PER_PAGE = 64,
    OVERHEAD_PER_DELTA_PAGE = 16 << 10,
};

/* One page, while a map is made. */
typedef struct page_record {
    uint64_t offset;
    int64_t first_row;
    uint64_t plain_size, values;
    bool begins_mid_row, uses_dictionary;
} page_record;

typedef struct map_draft {
    const md_pq_place *place;
    MD_VECTOR(page_record) pages;
    uint64_t end;
    uint64_t dictionary_plain_size;
    bool has_unencoded_sizes; /* in `plain_size`, from the offset index */
} map_draft;

static page_record parse_location(md_thrift *at, uint64_t *size) {
    page_record page = {0};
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

/* Fails the cursor unless the pages lie end to end in the chunk, and their rows ascend. */
static md_status parse_locations(map_draft *draft, md_thrift list, md_error *error) {
    const md_pq_chunk *chunk = draft->place->chunk;
    for (int64_t last_row = -1; md_thrift_next(&list);) {
        uint64_t size = 0;
        page_record page = parse_location(&list, &size);
        bool follows = draft->pages.count ? page.offset == draft->end && page.first_row > last_row
                                          : page.offset >= chunk->offset && page.first_row == 0;
        draft->end = page.offset + size;
        last_row = page.first_row;
        if (!follows || !size || last_row >= draft->place->rows ||
            draft->end > chunk->offset + chunk->size)
            md_cursor_fail(list.cursor);
        MD_TRY(md_vector_push(&draft->pages, page, error));
    }
    return MD_OK;
}

/* Leaves no pages if the index is damaged, since their headers say the same. */
static md_status parse_index(map_draft *draft, md_cursor index, md_error *error) {
    for (md_thrift field = md_thrift_begin(&index); md_thrift_next(&field);) {
        if (field.id == MD_PQ_INDEX_PAGE_LOCATIONS && !draft->pages.count) {
            MD_TRY(parse_locations(draft, md_thrift_list(&field), error));
        } else if (field.id == MD_PQ_INDEX_UNENCODED_BYTES) {
            md_thrift list = md_thrift_list(&field);
            draft->has_unencoded_sizes = list.left == draft->pages.count;
            for (size_t i = 0; md_thrift_next(&list); i++)
                if (i < draft->pages.count)
                    draft->pages.items[i].plain_size = (uint64_t)md_thrift_size(&list);
        }
    }
    if (index.failed)
        draft->pages.count = 0;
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

static void describe_page(page_record *page, const md_pq_page *header) {
    page->plain_size = header->plain_size;
    page->values = header->values;
    page->uses_dictionary = md_pq_page_uses_dictionary(header);
}

static md_status describe_from_header(void *context, size_t index, md_error *error) {
    map_draft *draft = context;
    page_record *page = &draft->pages.items[index];
    md_pq_page header;
    MD_TRY(read_header(draft->place, page->offset, &header, error));
    describe_page(page, &header);
    return MD_OK;
}

static void describe_from_index(map_draft *draft, size_t index) {
    const md_pq_place *place = draft->place;
    page_record *page = &draft->pages.items[index];
    bool is_last = index + 1 == draft->pages.count;
    page->values = (uint64_t)((is_last ? place->rows : page[1].first_row) - page->first_row);
    page->uses_dictionary = (int64_t)index < place->chunk->dictionary_pages;
    uint64_t values_size = page->uses_dictionary ? 0
                           : place->leaf->size   ? page->values * place->leaf->size
                                                 : page->plain_size;
    uint64_t bound = values_size + page->values * OVERHEAD_PER_VALUE +
                     (place->chunk->has_deltas ? OVERHEAD_PER_DELTA_PAGE : OVERHEAD_PER_PAGE);
    page->plain_size = MD_MIN(bound, place->chunk->plain_size);
}

/* An offset index lacks a page's uncompressed size, its count of values and its encoding. Headers
 * are read only where the footer does not bound these. */
static md_status complete_index(map_draft *draft, md_error *error) {
    const md_pq_place *place = draft->place;
    const md_pq_chunk *chunk = place->chunk;
    bool is_compressed = chunk->codec != MD_PQ_UNCOMPRESSED;
    draft->dictionary_plain_size = draft->pages.items[0].offset - chunk->offset;
    bool has_dictionary = draft->dictionary_plain_size > 0;
    if (has_dictionary && is_compressed) {
        md_pq_page header;
        MD_TRY(read_header(place, chunk->offset, &header, error));
        draft->dictionary_plain_size = header.plain_size;
    }
    if (place->leaf->is_list || (has_dictionary && chunk->dictionary_pages <= 0) ||
        (is_compressed && !place->leaf->size && !draft->has_unencoded_sizes))
        return md_pq_run_reads(place->file->object, describe_from_header, draft, draft->pages.count,
                               error);
    for (size_t i = 0; i < draft->pages.count; i++)
        describe_from_index(draft, i);
    return MD_OK;
}

/* Adds a data page in which `rows` begin. */
static md_status add_walked(map_draft *draft, page_record page, int64_t rows, md_error *error) {
    if (rows)
        return md_vector_push(&draft->pages, page, error);
    if (draft->pages.count) {
        page_record *last = &draft->pages.items[draft->pages.count - 1];
        last->plain_size += page.plain_size;
        last->values += page.values;
        last->uses_dictionary |= page.uses_dictionary;
    }
    return MD_OK;
}

static md_status walk_headers(map_draft *draft, md_pq_scout *scout, md_error *error) {
    const md_pq_chunk *chunk = draft->place->chunk;
    int64_t rows = 0, values = 0;
    uint64_t offset = draft->end = chunk->offset;
    while (values < chunk->values && draft->end < chunk->offset + chunk->size) {
        offset = draft->end;
        md_pq_page header;
        uint64_t body_offset;
        MD_TRY(md_pq_scout_header(scout, offset, &header, &body_offset, error));
        draft->end = body_offset + header.size;
        if (header.type == MD_PQ_DICTIONARY_PAGE)
            draft->dictionary_plain_size = header.plain_size;
        if (!md_pq_page_is_data(&header))
            continue;
        page_record page = {.offset = offset, .first_row = rows};
        describe_page(&page, &header);
        int64_t begun = header.values;
        if (draft->place->leaf->is_list && header.values)
            MD_TRY(md_pq_scout_rows(scout, offset, &header, body_offset, &begun,
                                    &page.begins_mid_row, error));
        if (page.begins_mid_row && !rows)
            break;
        MD_TRY(add_walked(draft, page, begun, error));
        rows += begun;
        values += header.values;
        /* One small page is often a dictionary's indices, with large pages after it. */
        scout->reads_ahead =
            draft->pages.count > 1 && header.size < SMALL_PAGE_BYTES &&
            offset - draft->pages.items[draft->pages.count - 2].offset < SMALL_PAGE_BYTES;
    }
    if (rows == draft->place->rows && values == chunk->values)
        return MD_OK;
    md_error_set(error, MD_ERROR_FORMAT,
                 "it is damaged: the pages up to here do not hold the rows that they should");
    md_pq_locate(draft->place, offset, error);
    return MD_ERROR_FORMAT;
}

void md_pq_map_free(md_pq_map *map) {
    if (!map)
        return;
    for (size_t i = 0; map->cached && i < map->count; i++)
        md_pq_cache_drop(&map->cached[i]);
    md_pq_cache_drop(&map->cached_dictionary);
    free(map->offsets);
    free(map->starts);
    free(map->sums);
    free(map->cached);
    free(map);
}

static md_pq_map *new_map(size_t count, bool has_starts, bool has_sums) {
    md_pq_map *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    map->count = count;
    map->offsets = calloc(count + 1, sizeof *map->offsets);
    map->starts = has_starts ? calloc(count + 1, sizeof *map->starts) : NULL;
    map->cached = has_starts ? calloc(count + 1, sizeof(md_pq_cached *)) : NULL;
    map->sums = has_sums ? calloc(count + 1, sizeof *map->sums) : NULL;
    if (map->offsets && (!has_starts || (map->starts && map->cached)) && (!has_sums || map->sums))
        return map;
    md_pq_map_free(map);
    return NULL;
}

static md_status publish_map(const map_draft *draft, md_error *error) {
    const md_pq_place *place = draft->place;
    size_t count = draft->pages.count;
    md_pq_map *map = new_map(count, (int64_t)count != place->rows,
                             place->leaf->is_list || place->chunk->codec != MD_PQ_UNCOMPRESSED);
    if (!map)
        return md_fail_memory(error);
    md_pq_sums sums = {0};
    for (size_t i = 0; i <= count; i++) {
        page_record page = i < count
                               ? draft->pages.items[i]
                               : (page_record){.offset = draft->end, .first_row = place->rows};
        map->offsets[i] = page.offset;
        if (map->starts)
            map->starts[i] = page.first_row;
        sums.begins_mid_row = page.begins_mid_row;
        if (map->sums)
            map->sums[i] = sums;
        sums.plain_size += page.plain_size;
        sums.values += page.values;
        if (page.uses_dictionary && map->offsets[0] > place->chunk->offset)
            map->dictionary_pages = i + 1;
    }
    map->dictionary_plain_size = draft->dictionary_plain_size;
    md_pq_map *none = NULL;
    if (!atomic_compare_exchange_strong(&place->chunk->map, &none, map))
        md_pq_map_free(map);
    return MD_OK;
}

typedef struct map_loads {
    MD_VECTOR(const md_pq_place *) places;
    md_pq_ranges indexes; /* of the first places, which are those that have one */
} map_loads;

static md_status load_map(void *context, size_t index, md_error *error) {
    const map_loads *loads = context;
    map_draft draft = {.place = loads->places.items[index]};
    md_pq_scout scout = {.place = draft.place};
    md_status status = MD_OK;
    if (index < loads->indexes.count)
        status = parse_index(&draft, loads->indexes.items[index].bytes, error);
    if (status == MD_OK)
        status =
            draft.pages.count ? complete_index(&draft, error) : walk_headers(&draft, &scout, error);
    if (status == MD_OK)
        status = publish_map(&draft, error);
    md_buffer_release(scout.window);
    free(draft.pages.items);
    return status;
}

static md_status load_maps(map_loads *loads, const md_pq_place *places, size_t count,
                           md_error *error) {
    for (const md_pq_place *place = places; place < places + count; place++) {
        const md_pq_chunk *chunk = place->chunk;
        if (chunk->map || !chunk->index_size)
            continue;
        MD_TRY(md_vector_push(&loads->places, place, error));
        MD_TRY(md_pq_ranges_add(&loads->indexes, chunk->index_offset, chunk->index_size, error));
    }
    for (const md_pq_place *place = places; place < places + count; place++)
        if (!place->chunk->map && !place->chunk->index_size)
            MD_TRY(md_vector_push(&loads->places, place, error));
    md_object *object = places->file->object;
    MD_TRY(md_pq_ranges_fetch(&loads->indexes, object, INDEX_GAP_BYTES, error));
    return md_pq_run_reads(object, load_map, loads, loads->places.count, error);
}

md_status md_pq_maps_load(const md_pq_place *places, size_t count, md_error *error) {
    map_loads loads = {0};
    md_status status = count ? load_maps(&loads, places, count, error) : MD_OK;
    free(loads.places.items);
    md_pq_ranges_free(&loads.indexes);
    return status;
}
