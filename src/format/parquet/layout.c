/* Cutting a file into blocks: between row groups, and between the pages of the widest column. */
#include "base/numbers.h"
#include "format/parquet/cache.h"
#include "format/parquet/plan.h"
#include "storage/ranges.h"

enum {
    /* A row group up to this size is one block; without an offset index, up to twice this. */
    WHOLE_GROUP_BYTES = 2 * MD_BLOCK_BYTES,
    /* A dictionary from this size on is read by one block alone, and never cached. */
    BIG_DICTIONARY_BYTES = MD_BLOCK_BYTES / 8,
    /* Rows that add more than this to their pages or dictionary are cut all the same. */
    ENORMOUS_BYTES = 4 * MD_BLOCK_BYTES,
    /* Where rows run across pages, each block reads one page of the next; so it takes more. */
    PAGES_PER_SHARED_PAGE = 16,
    /* A block copies its rows from a cached page, whose whole size bounds that copy. Past this,
     * the estimate is a multiple of the rows' even share instead. */
    LOOSEST_BOUND_BYTES = MD_BLOCK_BYTES / 16,
    SHARE_MARGIN = 4,
    /* About an md_rows. Saved states rest on the bytes of blocks, so they follow no struct. */
    ROWS_HEADER_BYTES = 80,
};

typedef MD_VECTOR(int) leaf_list;

typedef struct cutter {
    const md_pq_file *file;
    const int *columns;
    size_t width;
    leaf_list leaves; /* of those columns, each once */
    md_layout *layout;
    bool can_extend; /* the last block is made of whole row groups */
    md_error *error;
} cutter;

/* What one column costs in one block. */
typedef struct cost {
    uint64_t kept, fetched, scratch;
} cost;

static uint64_t row_bytes(const cutter *state) {
    return MD_MAX(state->width, 1) * sizeof(md_value);
}

static const md_pq_page_index *index_for(const md_pq_chunk_ref *ref) {
    return md_pq_needs_index(ref) ? ref->chunk->page_index : NULL;
}

static cost range_cost(const md_pq_chunk_ref *ref, const md_pq_page_index *index,
                       const md_pq_page_range *range) {
    cost sum = {.fetched = range->size};
    uint64_t plain_size = range->plain_size, dictionary = 0;
    if (index && (range->has_dictionary || range->shares_dictionary))
        dictionary = index->dictionary_plain_size;
    else if (!index && ref->chunk->dictionary_pages)
        dictionary = plain_size;
    if (index && range->shares_dictionary) {
        plain_size += dictionary;
        sum.fetched += index->offsets[0] - ref->chunk->offset;
    }
    sum.kept = md_pq_kept_bytes(ref, plain_size, range->values);
    uint64_t entries = MD_MIN(dictionary / MD_PQ_LENGTH_BYTES, (uint64_t)ref->chunk->values);
    sum.scratch =
        md_pq_leaf_is_bytes(ref->leaf) ? entries * sizeof(md_value) : plain_size + dictionary;
    return sum;
}

/* Of `taken` rows of a page that costs `whole`, copied from the cache. */
static cost cached_cost(const md_pq_chunk_ref *ref, cost whole, uint64_t rows, uint64_t taken) {
    /* Text from a dictionary is cached in full while that is smaller than an md_value. */
    uint64_t values_size = rows * sizeof(md_value);
    bool may_repeat = md_pq_leaf_is_bytes(ref->leaf) && ref->chunk->dictionary_pages;
    uint64_t bound = whole.kept + (may_repeat ? values_size : 0);
    uint64_t share = SHARE_MARGIN * (bound / rows + 1) * taken;
    return (cost){MD_MIN(bound, MD_MAX(share, LOOSEST_BOUND_BYTES)), whole.fetched,
                  whole.scratch + 2 * (whole.kept + values_size)};
}

static cost column_cost(const md_pq_chunk_ref *ref, bool is_widest, int64_t first, int64_t end) {
    const md_pq_page_index *index = end - first < ref->rows ? index_for(ref) : NULL;
    md_pq_page_range parts[MD_PQ_MOST_PARTS];
    size_t count = md_pq_plan(ref, index, is_widest, first, end, parts);
    cost sum = {0};
    for (const md_pq_page_range *part = parts; part < parts + count; part++) {
        cost one = range_cost(ref, index, part);
        if (part->is_cached)
            one = cached_cost(
                ref, one, (uint64_t)(part->end_row - part->first_row),
                (uint64_t)(MD_MIN(end, part->end_row) - MD_MAX(first, part->first_row)));
        sum = (cost){sum.kept + one.kept, sum.fetched + one.fetched, sum.scratch + one.scratch};
    }
    return sum;
}

static md_block estimate(const cutter *state, size_t group, int64_t first, int64_t end) {
    int widest = md_pq_widest_leaf(state->file, group, state->columns, state->width);
    md_block block = {.rows = end - first};
    block.bytes = ROWS_HEADER_BYTES + (uint64_t)block.rows * row_bytes(state);
    uint64_t fetched = 0, borrowed = 0;
    for (size_t i = 0; i < state->leaves.count; i++) {
        int leaf = state->leaves.items[i];
        md_pq_chunk_ref ref = md_pq_chunk_at(state->file, group, leaf);
        cost column = column_cost(&ref, leaf == widest, first, end);
        block.bytes += column.kept;
        block.scratch_bytes += column.scratch;
        fetched += column.fetched;
        if (leaf == widest && ref.chunk->codec == MD_CODEC_NONE && md_pq_leaf_is_bytes(ref.leaf) &&
            !ref.leaf->is_list)
            borrowed = MD_MIN(column.kept, column.fetched);
    }
    /* Values that point into what was fetched keep all of it alive. */
    fetched += fetched / MD_FETCH_WASTE_RATIO;
    *(borrowed ? &block.bytes : &block.scratch_bytes) += fetched - borrowed;
    return block;
}

/* Judged from the footer alone. */
static bool stays_whole(const cutter *state, size_t group) {
    int64_t rows = md_pq_group_rows(state->file, group);
    int widest = md_pq_widest_leaf(state->file, group, state->columns, state->width);
    uint64_t bytes = estimate(state, group, 0, rows).bytes;
    if (widest < 0)
        return bytes <= WHOLE_GROUP_BYTES;
    const md_pq_chunk *chunk = md_pq_chunk_at(state->file, group, widest).chunk;
    bool is_one_dictionary = chunk->dictionary_size >= chunk->size - chunk->size / 16 &&
                             bytes <= chunk->plain_size + chunk->plain_size / 8 + ENORMOUS_BYTES;
    return is_one_dictionary || bytes <= (uint64_t)WHOLE_GROUP_BYTES * (chunk->index_size ? 1 : 2);
}

static md_status add_whole_group(cutter *state, size_t group) {
    md_block block = estimate(state, group, 0, md_pq_group_rows(state->file, group));
    md_layout *layout = state->layout;
    md_block *last = state->can_extend ? &layout->blocks.items[layout->blocks.count - 1] : NULL;
    state->can_extend = true;
    if (!last || last->bytes + block.bytes / 2 > MD_BLOCK_BYTES)
        return md_vector_push(&layout->blocks, block, state->error);
    last->rows += block.rows;
    last->bytes += block.bytes;
    last->scratch_bytes += block.scratch_bytes;
    return MD_OK;
}

/* Adds one block, or several of equal rows if `extra` bytes for each row make it enormous. */
static md_status add_rows(cutter *state, size_t group, int64_t first, int64_t end, uint64_t extra,
                          uint64_t page_bytes) {
    uint64_t total = (uint64_t)(end - first) * extra;
    int64_t step = end - first;
    if (total > MD_MAX(ENORMOUS_BYTES, page_bytes)) {
        /* Each block may decode the whole page, so none is much smaller than that. */
        int64_t blocks = (int64_t)(total / MD_MAX(MD_BLOCK_BYTES, page_bytes));
        step = md_divide_up(end - first, MD_MAX(blocks, 1));
    }
    for (int64_t row = first; row < end; row += step) {
        md_block block = estimate(state, group, row, MD_MIN(row + step, end));
        MD_TRY(md_vector_push(&state->layout->blocks, block, state->error));
    }
    return MD_OK;
}

/* The size of pages `page` to `end - 1`, without the dictionary, and of `extra` bytes a row. */
static uint64_t pages_bytes(const md_pq_chunk_ref *ref, const md_pq_page_index *index, size_t page,
                            size_t end, uint64_t extra) {
    md_pq_sums before = md_pq_sums_before(index, page), after = md_pq_sums_before(index, end);
    uint64_t rows = (uint64_t)(md_pq_first_row(index, end) - md_pq_first_row(index, page));
    return rows * extra + md_pq_kept_bytes(ref, after.plain_size - before.plain_size,
                                           after.values - before.values);
}

/* The page after the last of the block that begins at `page`. */
static size_t block_end(const md_pq_chunk_ref *ref, const md_pq_page_index *index, size_t page,
                        uint64_t extra) {
    size_t end = page + 1;
    uint64_t dictionary = page < index->dictionary_pages ? index->dictionary_plain_size : 0;
    if (dictionary >= BIG_DICTIONARY_BYTES) {
        uint64_t most = MD_MAX(ENORMOUS_BYTES, dictionary);
        while (end < index->dictionary_pages &&
               pages_bytes(ref, index, page, end + 1, extra) <= most)
            end++;
    }
    for (; end < index->count; end++) {
        uint64_t bytes = dictionary + pages_bytes(ref, index, page, end, extra);
        uint64_t next = pages_bytes(ref, index, end, end + 1, extra);
        bool shares_much = md_pq_sums_before(index, end).begins_mid_row &&
                           end - page < PAGES_PER_SHARED_PAGE && bytes < ENORMOUS_BYTES;
        if (bytes + next / 2 > MD_BLOCK_BYTES && !shares_much)
            break;
    }
    return end;
}

static md_status cut_group(cutter *state, size_t group) {
    const md_pq_file *file = state->file;
    int64_t rows = md_pq_group_rows(file, group);
    int widest = md_pq_widest_leaf(file, group, state->columns, state->width);
    uint64_t extra = row_bytes(state);
    state->can_extend = false;
    if (widest < 0)
        return add_rows(state, group, 0, rows, extra, 0);
    for (size_t i = 0; i < state->leaves.count; i++) {
        md_pq_chunk_ref other = md_pq_chunk_at(file, group, state->leaves.items[i]);
        uint64_t values = (uint64_t)other.chunk->values;
        if (state->leaves.items[i] != widest)
            extra += md_pq_kept_bytes(&other, other.chunk->plain_size, values) / (uint64_t)rows;
    }
    md_pq_chunk_ref ref = md_pq_chunk_at(file, group, widest);
    const md_pq_page_index *index = index_for(&ref);
    if (!index)
        return add_rows(state, group, 0, rows, extra, ref.chunk->plain_size);
    for (size_t page = 0, end; page < index->count; page = end) {
        end = block_end(&ref, index, page, extra);
        int64_t first = md_pq_first_row(index, page), last = md_pq_first_row(index, end);
        md_pq_page_range range = md_pq_pages_for(&ref, index, first, last);
        MD_TRY(add_rows(state, group, first, last, extra, range_cost(&ref, index, &range).kept));
    }
    return MD_OK;
}

/* Whether the widest column has a page for each row, and the rest do too or fit the cache. Before
 * indexes are loaded, whether that may be so. */
static bool has_row_pages(const cutter *state, bool indexes_are_loaded) {
    const md_pq_file *file = state->file;
    uint64_t cached_bytes = 0;
    for (size_t group = 0; group < md_pq_group_count(file); group++) {
        int widest = md_pq_widest_leaf(file, group, state->columns, state->width);
        for (size_t i = 0; i < state->leaves.count; i++) {
            md_pq_chunk_ref ref = md_pq_chunk_at(file, group, state->leaves.items[i]);
            const md_pq_page_index *index = ref.chunk->page_index;
            if (md_pq_may_have_row_pages(&ref) &&
                (!indexes_are_loaded || (!index->starts && !index->dictionary_pages)))
                continue;
            if (state->leaves.items[i] == widest && ref.rows > 1)
                return false;
            cached_bytes += md_pq_cached_bytes(&ref);
        }
    }
    return cached_bytes <= (uint64_t)file->shard.info.rows * MD_PQ_NARROW_BYTES;
}

/* All at once, so that their reads can be joined. */
static md_status load_indexes(const cutter *state, bool of_row_pages) {
    MD_SCOPED MD_VECTOR(md_pq_chunk_ref) refs = {0};
    for (size_t group = 0; group < md_pq_group_count(state->file); group++) {
        bool is_cut = !stays_whole(state, group);
        for (size_t i = 0; i < state->leaves.count; i++) {
            md_pq_chunk_ref ref = md_pq_chunk_at(state->file, group, state->leaves.items[i]);
            if (is_cut ? md_pq_needs_index(&ref) : of_row_pages && md_pq_may_have_row_pages(&ref))
                MD_TRY(md_vector_push(&refs, ref, state->error));
        }
    }
    return md_pq_indexes_load(refs.items, refs.count, true, state->error);
}

md_status md_pq_lay_out_leaves(const md_pq_file *file, const int *columns, size_t width,
                               md_layout *layout, md_error *error) {
    MD_SCOPED leaf_list leaves = {0};
    for (size_t i = 0; i < width; i++) {
        int leaf = md_pq_origin_of(file, columns[i]).leaf;
        if (leaf >= 0 && md_pq_first_with_leaf(file, columns, i) == i)
            MD_TRY(md_vector_push(&leaves, leaf, error));
    }
    cutter state = {file, columns, width, leaves, layout, .error = error};
    bool has_ranges = has_row_pages(&state, false);
    bool is_in_doubt = has_ranges && !file->is_own;
    MD_TRY(load_indexes(&state, is_in_doubt || (has_ranges && layout->expects_any_run)));
    if (is_in_doubt)
        has_ranges = has_row_pages(&state, true);
    layout->access = has_ranges ? MD_ACCESS_RANGES : MD_ACCESS_BLOCKS;
    for (size_t group = 0; group < md_pq_group_count(file); group++)
        MD_TRY(stays_whole(&state, group) ? add_whole_group(&state, group)
                                          : cut_group(&state, group));
    return MD_OK;
}
