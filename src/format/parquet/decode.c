#include "format/parquet/decode.h"

#include "base/numbers.h"
#include "format/parquet/page.h"

#include <inttypes.h>

typedef struct decoder {
    const md_pq_chunk_ref *ref;
    const md_pq_input *input;
    const md_pq_target *target;
    md_error *error;
    md_arena scratch;
    uint64_t page_offset; /* for messages */
    md_pq_dictionary dictionary;
    uint64_t expected; /* values in the input; 0 if unknown */
    int64_t rows;      /* begun so far */
    /* Of lists alone: where the next element goes, and the row that it belongs to if that is
     * wanted. */
    uint8_t *elements;
    md_value *list;
} decoder;

typedef struct page_reader {
    md_pq_rle repetitions, definitions;
    md_pq_values values;
} page_reader;

md_status md_pq_locate(md_status status, const md_pq_chunk_ref *ref, uint64_t offset,
                       md_error *error) {
    if (status != MD_OK)
        md_error_locate(error, "%s: column \"%s\", the page at byte %" PRIu64,
                        ref->file->object->url, ref->leaf->name, offset);
    return status;
}

/* Begins the next row, and returns its value if it is wanted. */
static md_value *begin_row(decoder *state) {
    const md_pq_target *target = state->target;
    int64_t index = state->rows++ - target->skip;
    return index >= 0 && index < target->count ? &target->values[(size_t)index * target->stride]
                                               : NULL;
}

/* Reads `count` definition levels, and counts those that have a value. */
static bool read_definitions(page_reader *reader, uint32_t *levels, size_t count, size_t *present) {
    uint32_t top = reader->values.leaf->present_level;
    if (!top)
        memset(levels, 0, count * sizeof *levels);
    else if (!md_pq_rle_read(&reader->definitions, levels, count))
        return false;
    uint32_t found = 0, too_high = 0;
    for (size_t i = 0; i < count; i++) {
        found += levels[i] == top;
        too_high |= levels[i] > top;
    }
    *present = found;
    return !too_high;
}

static md_status decode_flat_batch(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint32_t levels[MD_PQ_BATCH];
    md_value stored[MD_PQ_BATCH]; /* or numbers, which are smaller */
    size_t present;
    if (!read_definitions(reader, levels, count, &present))
        return md_pq_fail_levels(state->error);
    bool is_bytes = md_pq_leaf_is_bytes(leaf);
    uint8_t *numbers = (uint8_t *)stored;
    MD_TRY(md_pq_values_read(&reader->values, stored, present, state->error));
    bool is_widened = leaf->physical == MD_PQ_INT32 && leaf->type != MD_TYPE_UINT32;
    md_type type = is_widened ? MD_TYPE_INT32 : leaf->type;
    for (size_t i = 0, next = 0; i < count; i++) {
        md_value *value = begin_row(state);
        if (levels[i] != leaf->present_level)
            continue;
        if (value)
            *value =
                is_bytes ? stored[next] : md_value_of_element(type, numbers + next * leaf->size);
        next++;
    }
    return MD_OK;
}

/* 8- and 16-bit integers are stored in 32 bits. */
static md_status read_elements(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    size_t size = md_type_size(leaf->type);
    if (size == leaf->size)
        return md_pq_values_read(&reader->values, state->elements, count, state->error);
    uint32_t stored[MD_PQ_BATCH];
    MD_TRY(md_pq_values_read(&reader->values, stored, count, state->error));
    for (size_t i = 0; i < count; i++) {
        if (size == sizeof(uint16_t))
            memcpy(state->elements + i * size, &stored[i], sizeof(uint16_t));
        else
            state->elements[i] = (uint8_t)stored[i];
    }
    return MD_OK;
}

static void end_list(decoder *state) {
    md_value *list = state->list;
    if (list && list->state == MD_VALUE_PRESENT)
        *list = md_value_bytes(list->data, (size_t)(state->elements - list->data));
}

static md_status decode_list_batch(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint32_t repetitions[MD_PQ_BATCH], levels[MD_PQ_BATCH];
    size_t present, size = md_type_size(leaf->type);
    if (!md_pq_rle_read(&reader->repetitions, repetitions, count) ||
        !read_definitions(reader, levels, count, &present) ||
        (!state->rows && repetitions[0] && !state->input->begins_mid_row))
        return md_pq_fail_levels(state->error);
    MD_TRY(read_elements(state, reader, present));
    uint32_t top = leaf->present_level;
    uint8_t *next = state->elements;
    for (size_t i = 0; i < count; i++) {
        if (!repetitions[i]) {
            state->elements = next;
            end_list(state);
            state->list = begin_row(state);
            if (state->list && levels[i] + 1 >= leaf->element_level)
                *state->list = md_value_bytes(next, 0);
        }
        if (levels[i] == top)
            next += size;
        else if (levels[i] < leaf->element_level && repetitions[i])
            return md_pq_fail_levels(state->error);
        else if (levels[i] >= leaf->element_level && state->list)
            *state->list = md_value_bad("the list has a null in it");
    }
    state->elements = next;
    return MD_OK;
}

/* Passes over one kind of level. */
static md_status take_levels(md_cursor *body, const md_pq_page *page, bool repetition,
                             uint32_t highest, md_pq_rle *levels, md_error *error) {
    uint64_t size = repetition ? page->repetition_bytes : page->definition_bytes;
    if (!highest) { /* a version 2 page may store levels that its column has no use for */
        md_cursor_take(body, size);
        return MD_OK;
    }
    if ((repetition ? page->repetition_encoding : page->definition_encoding) != MD_PQ_RLE)
        return md_fail(error, MD_ERROR_FORMAT,
                       "it is damaged, or has its levels in the obsolete BIT_PACKED encoding");
    if (page->type == MD_PQ_DATA_PAGE)
        size = md_cursor_le(body, MD_PQ_LENGTH_BYTES);
    *levels = md_pq_rle_over(md_cursor_split(body, size), 32 - (unsigned)__builtin_clz(highest));
    return body->failed ? md_pq_fail_levels(error) : MD_OK;
}

static md_status decode_page(decoder *state, const md_pq_page *page, md_cursor body) {
    const md_pq_leaf *leaf = state->ref->leaf;
    md_error *error = state->error;
    page_reader reader = {0};
    MD_TRY(take_levels(&body, page, true, leaf->is_list, &reader.repetitions, error));
    MD_TRY(take_levels(&body, page, false, leaf->present_level, &reader.definitions, error));

    reader.values.leaf = leaf;
    reader.values.dictionary =
        state->input->dictionary ? state->input->dictionary : &state->dictionary;
    reader.values.arena = md_pq_leaf_is_bytes(leaf) ? state->target->arena : &state->scratch;
    reader.values.encoding = page->encoding;
    reader.values.input = body;
    MD_TRY(md_pq_values_begin(&reader.values, error));
    int64_t end = state->target->skip + state->target->count;
    for (size_t left = page->values; left && (leaf->is_list || state->rows < end);) {
        size_t count = MD_MIN(left, MD_PQ_BATCH);
        MD_TRY(state->elements ? decode_list_batch(state, &reader, count)
                               : decode_flat_batch(state, &reader, count));
        left -= count;
    }
    return MD_OK;
}

/* Whether pages can be decoded where they lie. */
static bool works_in_place(const md_pq_chunk_ref *ref, const md_pq_input *input) {
    return ref->chunk->codec == MD_CODEC_NONE &&
           (input->may_borrow || !md_pq_leaf_is_bytes(ref->leaf));
}

static md_status read_dictionary(const md_pq_chunk_ref *ref, const md_pq_input *input,
                                 const md_pq_page *page, md_arena *contents, md_arena *entries,
                                 md_pq_dictionary *dictionary, md_error *error) {
    const md_pq_leaf *leaf = ref->leaf;
    bool is_bytes = md_pq_leaf_is_bytes(leaf);
    uint64_t least_bits = leaf->physical == MD_PQ_BOOLEAN ? 1
                          : leaf->size                    ? UINT64_C(8) * leaf->size
                                                          : 8 * MD_PQ_LENGTH_BYTES;
    if (page->type != MD_PQ_DICTIONARY_PAGE ||
        page->values > UINT64_C(8) * page->plain_size / least_bits ||
        (page->encoding != MD_PQ_PLAIN && page->encoding != MD_PQ_PLAIN_DICTIONARY))
        return md_fail(error, MD_ERROR_FORMAT, "its dictionary is damaged");
    uint8_t *output = NULL, *table;
    if (!works_in_place(ref, input))
        MD_TRY(md_pq_allocate(is_bytes ? contents : entries, page->plain_size, &output, error));
    md_pq_values values = {.leaf = leaf, .encoding = MD_PQ_PLAIN};
    MD_TRY(md_pq_page_open(page, ref->chunk->codec, output, &values.input, error));
    MD_TRY(md_pq_values_begin(&values, error));
    size_t size = is_bytes ? sizeof(md_value) : leaf->size;
    MD_TRY(md_pq_allocate(entries, page->values * size, &table, error));
    *dictionary = (md_pq_dictionary){.count = page->values, .entries = table};
    for (size_t done = 0; done < page->values; done += MD_PQ_BATCH)
        MD_TRY(md_pq_values_read(&values, table + done * size,
                                 MD_MIN(page->values - done, MD_PQ_BATCH), error));
    return MD_OK;
}

md_status md_pq_decode_dictionary(const md_pq_chunk_ref *ref, const md_pq_input *input,
                                  md_arena *contents, md_arena *entries,
                                  md_pq_dictionary *dictionary, md_error *error) {
    md_cursor bytes = input->bytes;
    md_pq_page page;
    md_status status = md_pq_page_take(&bytes, ref->chunk->codec, &page, error);
    if (status == MD_OK)
        status = read_dictionary(ref, input, &page, contents, entries, dictionary, error);
    return md_pq_locate(status, ref, input->offset, error);
}

static md_status next_page(decoder *state, md_cursor *bytes, md_pq_page *page) {
    state->page_offset = state->input->offset + state->input->bytes.left - bytes->left;
    return md_pq_page_take(bytes, state->ref->chunk->codec, page, state->error);
}

/* Bytes after the last value are ignored. */
static bool has_more(const decoder *state, md_cursor bytes, uint64_t values) {
    return bytes.left && (!state->expected || values < state->expected);
}

static md_status check_count(const decoder *state, uint64_t values) {
    bool is_right =
        state->expected ? values == state->expected : values <= (uint64_t)state->ref->chunk->values;
    return is_right ? MD_OK : md_pq_fail_rows(state->error);
}

/* Checks every header before anything is allocated. Text and bytes stay in their pages, which lie
 * end to end in `output`. Numbers reuse one page's room. */
static md_status make_room(decoder *state, uint8_t **output) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint64_t values = 0, plain_size = 0, largest = 0;
    for (md_cursor bytes = state->input->bytes; has_more(state, bytes, values);) {
        md_pq_page page;
        MD_TRY(next_page(state, &bytes, &page));
        if (!md_pq_page_is_data(&page))
            continue;
        values += page.values;
        plain_size += page.plain_size;
        largest = MD_MAX(largest, page.plain_size);
    }
    MD_TRY(check_count(state, values));
    md_arena *kept = state->target->arena;
    if (leaf->is_list)
        MD_TRY(md_pq_allocate(kept, values * md_type_size(leaf->type), &state->elements,
                              state->error));
    if (works_in_place(state->ref, state->input))
        return MD_OK;
    return md_pq_leaf_is_bytes(leaf)
               ? md_pq_allocate(kept, plain_size, output, state->error)
               : md_pq_allocate(&state->scratch, largest, output, state->error);
}

static md_status decode_pages(decoder *state) {
    const md_pq_chunk_ref *ref = state->ref;
    const md_pq_input *input = state->input;
    uint8_t *output = NULL;
    if (ref->leaf->is_list || !works_in_place(ref, input))
        MD_TRY(make_room(state, &output));
    uint64_t values = 0;
    for (md_cursor bytes = input->bytes, body; has_more(state, bytes, values);) {
        md_pq_page page;
        MD_TRY(next_page(state, &bytes, &page));
        if (page.type == MD_PQ_DICTIONARY_PAGE && state->page_offset == input->offset)
            MD_TRY(read_dictionary(ref, input, &page, state->target->arena, &state->scratch,
                                   &state->dictionary, state->error));
        if (!md_pq_page_is_data(&page))
            continue;
        MD_TRY(md_pq_page_open(&page, ref->chunk->codec, output, &body, state->error));
        MD_TRY(decode_page(state, &page, body));
        values += page.values;
        if (output && md_pq_leaf_is_bytes(ref->leaf))
            output += page.plain_size;
    }
    MD_TRY(check_count(state, values));
    end_list(state);
    return ref->leaf->is_list && state->rows != input->rows ? md_pq_fail_rows(state->error) : MD_OK;
}

md_status md_pq_decode(const md_pq_chunk_ref *ref, const md_pq_input *input,
                       const md_pq_target *target, md_error *error) {
    decoder state = {
        .ref = ref, .input = input, .target = target, .error = error, .page_offset = input->offset};
    state.expected = ref->leaf->is_list ? input->values : (uint64_t)input->rows;
    md_status status = decode_pages(&state);
    md_arena_free(&state.scratch);
    return md_pq_locate(status, ref, state.page_offset, error);
}
