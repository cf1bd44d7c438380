/* What it takes to read some rows of a chunk. Both the layout and the reads go by this file, so
 * that a block's estimate is that of what is done. */
#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/map.h"

enum {
    /* Up to these, one read of a whole chunk costs less than finding its pages. */
    SMALL_STORED_BYTES = 1 << 20,
    SMALL_DECODED_BYTES = 4 << 20,
    /* Three field headers, three numbers and a stop. */
    LEAST_LOCATION_BYTES = 7,
    /* Decoding a page for the cache takes an md_value for each of its rows. */
    MOST_CACHED_ROWS = 4 << 20,
    LARGEST_CACHED_PAGE = 16 << 20,
};

uint64_t md_pq_kept_bytes(const md_pq_place *place, uint64_t plain_size, uint64_t values) {
    const md_pq_leaf *leaf = place->leaf;
    if (leaf->is_list)
        return values * md_type_size(leaf->type);
    if (!md_pq_leaf_is_bytes(leaf))
        return 0;
    /* Arrays of a fixed size may be split into streams, and are then joined in a copy. */
    return plain_size * (1 + MD_MAX(place->chunk->growth, leaf->size > 0));
}

static uint64_t kept_by_chunk(const md_pq_place *place) {
    return md_pq_kept_bytes(place, place->chunk->plain_size, (uint64_t)place->chunk->values);
}

uint64_t md_pq_cached_bytes(const md_pq_place *place) {
    return kept_by_chunk(place) + (uint64_t)place->rows * sizeof(uint64_t);
}

bool md_pq_may_have_row_pages(const md_pq_place *place) {
    return place->chunk->index_size / LEAST_LOCATION_BYTES >= place->rows &&
           !place->chunk->dictionary_size;
}

bool md_pq_needs_map(const md_pq_place *place) {
    return place->chunk->size > SMALL_STORED_BYTES ||
           kept_by_chunk(place) + (uint64_t)place->rows * sizeof(md_value) > SMALL_DECODED_BYTES ||
           md_pq_may_have_row_pages(place);
}

int md_pq_widest_leaf(const md_pq_file *file, size_t group, const int *columns, size_t width) {
    int widest = -1;
    uint64_t most = 0;
    for (size_t i = 0; i < width; i++) {
        int leaf = md_pq_origin_of(file, columns[i]).leaf;
        if (leaf < 0)
            continue;
        md_pq_place place = md_pq_place_of(file, group, leaf);
        uint64_t kept = kept_by_chunk(&place), size = MD_MAX(place.chunk->plain_size, kept);
        if (size > most) {
            most = size;
            widest = leaf;
        }
    }
    return widest;
}

bool md_pq_is_cached(const md_pq_place *place, bool is_widest, const md_pq_span *page) {
    if (page->end_row - page->first_row > MOST_CACHED_ROWS)
        return false;
    return md_pq_cached_bytes(place) <= (uint64_t)place->rows * MD_PQ_NARROW_BYTES ||
           (!is_widest &&
            md_pq_kept_bytes(place, page->plain_size, page->values) <= LARGEST_CACHED_PAGE);
}

md_pq_sums md_pq_map_sums(const md_pq_map *map, size_t page) {
    if (map->sums)
        return map->sums[page];
    double stored = (double)(map->offsets[page] - map->offsets[0]);
    uint64_t values = (uint64_t)(stored * map->values_per_byte);
    return (md_pq_sums){.plain_size = (uint64_t)(stored * map->plain_per_byte),
                        .values = values + (uint64_t)md_pq_map_start(map, page)};
}

static size_t page_of(const md_pq_map *map, int64_t row) {
    return map->starts ? md_find_run(map->starts, map->count, row) : (size_t)row;
}

md_pq_span md_pq_span_of(const md_pq_place *place, const md_pq_map *map, int64_t first,
                         int64_t end) {
    const md_pq_chunk *chunk = place->chunk;
    if (!map)
        return (md_pq_span){
            .end_page = 1,
            .end_row = place->rows,
            .offset = chunk->offset,
            .size = chunk->size,
            .plain_size = chunk->plain_size,
            .values = (uint64_t)chunk->values,
            .rows = place->rows,
        };
    md_pq_span span = {.page = page_of(map, first), .end_page = page_of(map, end - 1) + 1};
    size_t past = span.end_page + md_pq_map_sums(map, span.end_page).begins_mid_row;
    md_pq_sums before = md_pq_map_sums(map, span.page), after = md_pq_map_sums(map, past);
    span.first_row = md_pq_map_start(map, span.page);
    span.end_row = md_pq_map_start(map, span.end_page);
    span.rows = md_pq_map_start(map, past) - span.first_row;
    span.begins_mid_row = before.begins_mid_row;
    span.has_dictionary = map->dictionary_pages && !span.page && past >= map->dictionary_pages;
    span.shares_dictionary = span.page < map->dictionary_pages && !span.has_dictionary;
    span.offset = span.has_dictionary ? chunk->offset : map->offsets[span.page];
    span.size = map->offsets[past] - span.offset;
    span.plain_size = after.plain_size - before.plain_size +
                      (span.has_dictionary ? map->dictionary_plain_size : 0);
    span.values = after.values - before.values;
    return span;
}
