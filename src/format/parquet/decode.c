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
    /* In place of `elements`, for rows that are MD_VALUE_NESTED. Their `integer` is where they
     * begin here, until the end. */
    bool keeps_levels;
    md_byte_writer entries;
    bool has_met_null; /* among the elements, so all is to be done again with levels */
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

static md_value value_at(const md_pq_leaf *leaf, const md_value *stored, size_t index) {
    if (md_pq_leaf_is_bytes(leaf))
        return stored[index];
    bool is_widened = leaf->physical == MD_PQ_INT32 && md_type_size(leaf->type) < sizeof(int32_t);
    return md_value_of_element(is_widened ? MD_TYPE_INT32 : leaf->type,
                               (const uint8_t *)stored + index * md_pq_value_size(leaf));
}

static md_value null_at(const md_pq_leaf *leaf, uint32_t level) {
    return (md_value){.integer = md_pq_row_level(leaf) - 1 - level};
}

static md_status decode_flat_batch(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint32_t levels[MD_PQ_BATCH];
    md_value stored[MD_PQ_BATCH]; /* or numbers, which are smaller */
    size_t present;
    if (!read_definitions(reader, levels, count, &present))
        return md_pq_fail_levels(state->error);
    MD_TRY(md_pq_values_read(&reader->values, stored, present, state->error));
    for (size_t i = 0, next = 0; i < count; next += levels[i++] == leaf->present_level) {
        md_value *value = begin_row(state);
        if (value)
            *value = levels[i] == leaf->present_level ? value_at(leaf, stored, next)
                                                      : null_at(leaf, levels[i]);
    }
    return MD_OK;
}

/* 8- and 16-bit integers are stored in 32 bits. */
static md_status read_elements(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    size_t size = md_type_size(leaf->type);
    if (size == md_pq_value_size(leaf))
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

static md_status read_levels(decoder *state, page_reader *reader, size_t count,
                             uint32_t *repetitions, uint32_t *levels, size_t *present) {
    if (!md_pq_rle_read(&reader->repetitions, repetitions, count) ||
        !read_definitions(reader, levels, count, present) ||
        (!state->rows && repetitions[0] && !state->input->begins_mid_row))
        return md_pq_fail_levels(state->error);
    return MD_OK;
}

static md_status decode_list_batch(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint32_t repetitions[MD_PQ_BATCH], levels[MD_PQ_BATCH];
    size_t present, size = md_type_size(leaf->type);
    MD_TRY(read_levels(state, reader, count, repetitions, levels, &present));
    MD_TRY(read_elements(state, reader, present));
    uint32_t top = leaf->present_level;
    uint8_t *next = state->elements;
    for (size_t i = 0; i < count; i++) {
        if (!repetitions[i]) {
            state->elements = next;
            end_list(state);
            state->list = begin_row(state);
            if (state->list)
                *state->list = levels[i] < md_pq_row_level(leaf) ? null_at(leaf, levels[i])
                                                                 : md_value_bytes(next, 0);
        }
        if (levels[i] == top)
            next += size;
        else if (levels[i] < leaf->element_level && repetitions[i])
            return md_pq_fail_levels(state->error);
        else if (levels[i] >= leaf->element_level && state->list && leaf->is_array)
            *state->list = md_value_bad(MD_NULL_IN_ARRAY);
        else
            state->has_met_null |= levels[i] >= leaf->element_level && state->list;
    }
    state->elements = next;
    return MD_OK;
}

static void put_entry(md_byte_writer *out, const md_pq_leaf *leaf, md_value value) {
    if (md_pq_leaf_is_bytes(leaf)) {
        md_put_le(out, value.size, sizeof(uint32_t));
        md_put_bytes(out, value.data, value.size);
    } else {
        md_value_to_element(value, leaf->type, &value.integer);
        md_put_bytes(out, &value.integer, md_type_size(leaf->type));
    }
}

static md_status decode_nested_batch(decoder *state, page_reader *reader, size_t count) {
    const md_pq_leaf *leaf = state->ref->leaf;
    uint32_t repetitions[MD_PQ_BATCH], levels[MD_PQ_BATCH];
    md_value stored[MD_PQ_BATCH];
    size_t present;
    MD_TRY(read_levels(state, reader, count, repetitions, levels, &present));
    MD_TRY(md_pq_values_read(&reader->values, stored, present, state->error));
    md_byte_writer *out = &state->entries;
    for (size_t i = 0, next = 0; i < count; next += levels[i++] == leaf->present_level) {
        if (repetitions[i] > leaf->repetition)
            return md_pq_fail_levels(state->error);
        if (!repetitions[i] && (state->list = begin_row(state)))
            *state->list =
                (md_value){.integer = (int64_t)out->bytes.count, .state = MD_VALUE_NESTED};
        if (!state->list)
            continue;
        md_put_le(out, repetitions[i] | levels[i] << 8, 2);
        if (levels[i] == leaf->present_level)
            put_entry(out, leaf, value_at(leaf, stored, next));
        state->list->size = (uint32_t)(out->bytes.count - (size_t)state->list->integer);
        if (out->bytes.count > MD_MIN(md_limit_get(MD_LIMIT_PAGE_BYTES), UINT32_MAX))
            return md_fail(state->error, MD_ERROR_FORMAT,
                           "it expands to over the page_bytes limit");
    }
    return md_byte_writer_status(out, state->error);
}

static md_status keep_entries(decoder *state) {
    const md_pq_target *target = state->target;
    uint8_t *kept;
    MD_TRY(md_pq_allocate(target->arena, state->entries.bytes.count, &kept, state->error));
    if (state->entries.bytes.count)
        memcpy(kept, state->entries.bytes.items, state->entries.bytes.count);
    for (size_t i = 0; i < (size_t)target->count; i++)
        target->values[i * target->stride].data = kept + target->values[i * target->stride].integer;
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

/* For text and bytes, which values point to unless they are copied into entries. */
static md_arena *contents_arena(decoder *state) {
    return md_pq_leaf_is_bytes(state->ref->leaf) && !state->keeps_levels ? state->target->arena
                                                                         : &state->scratch;
}

static md_status decode_page(decoder *state, const md_pq_page *page, md_cursor body) {
    const md_pq_leaf *leaf = state->ref->leaf;
    md_error *error = state->error;
    page_reader reader = {0};
    MD_TRY(take_levels(&body, page, true, leaf->repetition, &reader.repetitions, error));
    MD_TRY(take_levels(&body, page, false, leaf->present_level, &reader.definitions, error));

    reader.values.leaf = leaf;
    reader.values.dictionary =
        state->input->dictionary ? state->input->dictionary : &state->dictionary;
    reader.values.arena = contents_arena(state);
    reader.values.encoding = page->encoding;
    reader.values.input = body;
    MD_TRY(md_pq_values_begin(&reader.values, error));
    int64_t end = state->target->skip + state->target->count;
    for (size_t left = page->values; left && (leaf->is_list || state->rows < end);) {
        size_t count = MD_MIN(left, MD_PQ_BATCH);
        MD_TRY(state->keeps_levels ? decode_nested_batch(state, &reader, count)
               : state->elements   ? decode_list_batch(state, &reader, count)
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
    size_t size = md_pq_value_size(leaf);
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
    if (leaf->is_list && !state->keeps_levels)
        MD_TRY(md_pq_allocate(state->target->arena, values * md_type_size(leaf->type),
                              &state->elements, state->error));
    if (works_in_place(state->ref, state->input))
        return MD_OK;
    return md_pq_allocate(contents_arena(state), md_pq_leaf_is_bytes(leaf) ? plain_size : largest,
                          output, state->error);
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
            MD_TRY(read_dictionary(ref, input, &page, contents_arena(state), &state->scratch,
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
    if (ref->leaf->is_list && state->rows != input->rows)
        return md_pq_fail_rows(state->error);
    return state->keeps_levels ? keep_entries(state) : MD_OK;
}

md_status md_pq_decode(const md_pq_chunk_ref *ref, const md_pq_input *input,
                       const md_pq_target *target, md_error *error) {
    for (bool keeps_levels = md_pq_leaf_is_nested(ref->leaf);; keeps_levels = true) {
        decoder state = {
            ref, input, target, error, .page_offset = input->offset, .keeps_levels = keeps_levels};
        state.expected = ref->leaf->is_list ? input->values : (uint64_t)input->rows;
        md_status status = decode_pages(&state);
        md_arena_free(&state.scratch);
        free(state.entries.bytes.items);
        if (status != MD_OK || !state.has_met_null)
            return md_pq_locate(status, ref, state.page_offset, error);
    }
}
