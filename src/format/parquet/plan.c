#include "format/parquet/plan.h"

#include "base/numbers.h"
#include "format/parquet/cache.h"

enum {
    /* Up to these, one read of a whole chunk costs less than finding its pages. */
    SMALL_STORED_BYTES = 1 << 20,
    SMALL_DECODED_BYTES = 4 << 20,
    /* Three field headers, three numbers and a stop. */
    LEAST_LOCATION_BYTES = 7,
    /* Decoding a page for the cache takes an md_value for each of its rows. */
    MOST_CACHED_ROWS = 4 << 20,
    LARGEST_CACHED_PAGE = 16 << 20,
    /* Two levels, and a number or a word from the dictionary. */
    USUAL_ENTRY_BYTES = 16,
};

uint64_t md_pq_kept_bytes(const md_pq_chunk_ref *ref, uint64_t plain_size, uint64_t values) {
    const md_pq_leaf *leaf = ref->leaf;
    if (md_pq_leaf_is_nested(leaf))
        return plain_size * (1 + ref->chunk->growth) + values * USUAL_ENTRY_BYTES;
    if (leaf->is_list)
        return values * md_type_size(leaf->type);
    if (!md_pq_leaf_is_bytes(leaf))
        return 0;
    /* Arrays of a fixed size may be split into streams, and are then joined in a copy. */
    return plain_size * (1 + MD_MAX(ref->chunk->growth, leaf->size > 0));
}

static uint64_t kept_by_chunk(const md_pq_chunk_ref *ref) {
    return md_pq_kept_bytes(ref, ref->chunk->plain_size, (uint64_t)ref->chunk->values);
}

uint64_t md_pq_cached_bytes(const md_pq_chunk_ref *ref) {
    return kept_by_chunk(ref) + (uint64_t)ref->rows * sizeof(uint64_t);
}

bool md_pq_may_have_row_pages(const md_pq_chunk_ref *ref) {
    return ref->chunk->index_size / LEAST_LOCATION_BYTES >= ref->rows &&
           !ref->chunk->dictionary_size;
}

bool md_pq_needs_index(const md_pq_chunk_ref *ref) {
    return ref->chunk->size > SMALL_STORED_BYTES ||
           kept_by_chunk(ref) + (uint64_t)ref->rows * sizeof(md_value) > SMALL_DECODED_BYTES ||
           md_pq_may_have_row_pages(ref);
}

int md_pq_widest_leaf(const md_pq_file *file, size_t group, const int *columns, size_t width) {
    int widest = -1;
    uint64_t most = 0;
    for (size_t i = 0; i < width; i++) {
        int leaf = md_pq_origin_of(file, columns[i]).leaf;
        if (leaf < 0)
            continue;
        md_pq_chunk_ref ref = md_pq_chunk_at(file, group, leaf);
        uint64_t kept = kept_by_chunk(&ref), size = MD_MAX(ref.chunk->plain_size, kept);
        if (size > most) {
            most = size;
            widest = leaf;
        }
    }
    return widest;
}

/* Whether a read of part of a page leaves the page in the cache. */
static bool is_worth_caching(const md_pq_chunk_ref *ref, bool is_widest,
                             const md_pq_page_range *page) {
    if (page->end_row - page->first_row > MOST_CACHED_ROWS)
        return false;
    return md_pq_cached_bytes(ref) <= (uint64_t)ref->rows * MD_PQ_NARROW_BYTES ||
           (!is_widest &&
            md_pq_kept_bytes(ref, page->plain_size, page->values) <= LARGEST_CACHED_PAGE);
}

static size_t page_of(const md_pq_page_index *index, int64_t row) {
    return index->starts ? md_find_run(index->starts, index->count, row) : (size_t)row;
}

md_pq_page_range md_pq_pages_for(const md_pq_chunk_ref *ref, const md_pq_page_index *index,
                                 int64_t first, int64_t end) {
    const md_pq_chunk *chunk = ref->chunk;
    if (!index)
        return (md_pq_page_range){
            .end_page = 1,
            .end_row = ref->rows,
            .offset = chunk->offset,
            .size = chunk->size,
            .plain_size = chunk->plain_size,
            .values = (uint64_t)chunk->values,
            .rows = ref->rows,
        };
    md_pq_page_range range = {.page = page_of(index, first),
                              .end_page = page_of(index, end - 1) + 1};
    size_t past = range.end_page + md_pq_sums_before(index, range.end_page).begins_mid_row;
    md_pq_sums before = md_pq_sums_before(index, range.page),
               after = md_pq_sums_before(index, past);
    range.first_row = md_pq_first_row(index, range.page);
    range.end_row = md_pq_first_row(index, range.end_page);
    range.rows = md_pq_first_row(index, past) - range.first_row;
    range.begins_mid_row = before.begins_mid_row;
    range.has_dictionary =
        index->dictionary_pages && !range.page && past >= index->dictionary_pages;
    range.shares_dictionary = range.page < index->dictionary_pages && !range.has_dictionary;
    range.offset = range.has_dictionary ? chunk->offset : index->offsets[range.page];
    range.size = index->offsets[past] - range.offset;
    range.plain_size = after.plain_size - before.plain_size +
                       (range.has_dictionary ? index->dictionary_plain_size : 0);
    range.values = after.values - before.values;
    return range;
}

size_t md_pq_plan(const md_pq_chunk_ref *ref, const md_pq_page_index *index, bool is_widest,
                  int64_t first, int64_t end, md_pq_page_range *parts) {
    size_t count = 0;
    bool has_row_pages = index && !index->starts;
    for (int is_back = 0; !has_row_pages && is_back < 2 && first < end; is_back++) {
        int64_t row = is_back ? end - 1 : first;
        md_pq_page_range page = md_pq_pages_for(ref, index, row, row + 1);
        bool is_cut = page.first_row < first || page.end_row > end;
        if (!is_cut || !is_worth_caching(ref, is_widest, &page))
            continue;
        page.is_cached = true;
        parts[count++] = page;
        first = is_back ? first : page.end_row;
        end = is_back ? page.first_row : end;
    }
    if (first < end)
        parts[count++] = md_pq_pages_for(ref, index, first, end);
    return count;
}
