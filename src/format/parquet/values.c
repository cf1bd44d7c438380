#include "format/parquet/values.h"

#include "base/numbers.h"
#include "format/columnar/decimal.h"

#include <inttypes.h>

enum {
    WIDEST_INDEX = 32,
    JULIAN_DAY_OF_1970 = 2440588,
};

#define NANOSECONDS_A_DAY INT64_C(86400000000000)

static md_status fail_values(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "its values are damaged");
}

static md_status check_sound(bool is_sound, md_error *error) {
    return is_sound ? MD_OK : fail_values(error);
}

static md_status check_limit(uint64_t size, md_error *error) {
    if (size <= md_limit_get(MD_LIMIT_PAGE_BYTES))
        return MD_OK;
    return md_fail(error, MD_ERROR_FORMAT,
                   "it expands to %" PRIu64 " bytes, over the page_bytes limit of %" PRIu64, size,
                   md_limit_get(MD_LIMIT_PAGE_BYTES));
}

md_status md_pq_allocate(md_arena *arena, uint64_t size, uint8_t **memory, md_error *error) {
    MD_TRY(check_limit(size, error));
    *memory =
        size < arena->spare_size ? md_arena_alloc(arena, size) : md_arena_alloc_apart(arena, size);
    return *memory ? MD_OK : md_fail_memory(error);
}

static bool suits(int encoding, int physical) {
    if (encoding == MD_PQ_RLE)
        return physical == MD_PQ_BOOLEAN;
    if (encoding == MD_PQ_DELTA_BINARY_PACKED)
        return physical == MD_PQ_INT32 || physical == MD_PQ_INT64;
    if (encoding == MD_PQ_DELTA_LENGTH_BYTE_ARRAY || encoding == MD_PQ_DELTA_BYTE_ARRAY)
        return physical == MD_PQ_BYTE_ARRAY || physical == MD_PQ_FIXED_LEN_BYTE_ARRAY;
    if (encoding == MD_PQ_BYTE_STREAM_SPLIT)
        return physical != MD_PQ_BOOLEAN && physical != MD_PQ_BYTE_ARRAY;
    return encoding == MD_PQ_PLAIN || encoding == MD_PQ_RLE_DICTIONARY;
}

/* A page of nulls may have no bytes here, so damage is left to show when a value is read. */
md_status md_pq_values_begin(md_pq_values *values, md_error *error) {
    md_cursor *input = &values->input;
    if (values->encoding == MD_PQ_PLAIN_DICTIONARY)
        values->encoding = MD_PQ_RLE_DICTIONARY;
    if (!suits(values->encoding, values->leaf->physical))
        return md_fail(error, MD_ERROR_FORMAT,
                       "it is damaged, or its encoding (number %d) is not supported for its type",
                       values->encoding);
    if (values->encoding == MD_PQ_PLAIN && values->leaf->physical == MD_PQ_BOOLEAN) {
        values->runs = md_pq_rle_of_bits(*input);
        values->encoding = MD_PQ_RLE;
    } else if (values->encoding == MD_PQ_RLE) {
        uint64_t size = md_cursor_le(input, MD_PQ_LENGTH_BYTES);
        values->runs = md_pq_rle_over(md_cursor_split(input, size), 1);
    } else if (values->encoding == MD_PQ_RLE_DICTIONARY) {
        uint8_t width = md_cursor_byte(input);
        if (width <= WIDEST_INDEX)
            values->runs = md_pq_rle_over(*input, width);
    } else if (values->encoding == MD_PQ_BYTE_STREAM_SPLIT) {
        if (input->left % values->leaf->size)
            return fail_values(error);
    } else if (values->encoding != MD_PQ_PLAIN) {
        if (values->encoding == MD_PQ_DELTA_BYTE_ARRAY)
            values->prefixes = md_pq_deltas_take(input);
        values->deltas = md_pq_deltas_take(input);
    }
    return MD_OK;
}

/* With a constant `size`, the copies become single moves. */
static inline void gather(const uint8_t *entries, const uint32_t *indices, size_t count,
                          size_t size, uint8_t *output) {
    for (size_t i = 0; i < count; i++)
        memcpy(output + i * size, entries + indices[i] * size, size);
}

static bool read_dictionary(md_pq_values *values, uint8_t *output, size_t count, size_t size) {
    uint32_t indices[MD_PQ_BATCH], highest = 0;
    if (!values->dictionary || !md_pq_rle_read(&values->runs, indices, count))
        return false;
    for (size_t i = 0; i < count; i++)
        highest = indices[i] > highest ? indices[i] : highest;
    if (highest >= values->dictionary->count)
        return false;
    const uint8_t *entries = values->dictionary->entries;
    if (size == sizeof(uint32_t))
        gather(entries, indices, count, sizeof(uint32_t), output);
    else if (size == sizeof(uint64_t))
        gather(entries, indices, count, sizeof(uint64_t), output);
    else
        gather(entries, indices, count, size, output);
    return true;
}

static bool read_booleans(md_pq_values *values, uint8_t *output, size_t count) {
    uint32_t bits[MD_PQ_BATCH];
    if (!md_pq_rle_read(&values->runs, bits, count))
        return false;
    for (size_t i = 0; i < count; i++)
        output[i] = bits[i] & 1;
    return true;
}

static bool read_deltas(md_pq_values *values, uint8_t *output, size_t count) {
    uint64_t sums[MD_PQ_BATCH];
    if (!md_pq_deltas_read(&values->deltas, sums, count))
        return false;
    if (values->leaf->size == sizeof *sums)
        memcpy(output, sums, count * sizeof *sums);
    else
        for (size_t i = 0; i < count; i++)
            memcpy(output + i * sizeof(uint32_t), &sums[i], sizeof(uint32_t));
    return true;
}

static size_t left_in_streams(const md_pq_values *values) {
    return values->input.left / values->leaf->size - values->next;
}

static void join_streams(md_pq_values *values, uint8_t *output, size_t count) {
    size_t size = values->leaf->size, stream_size = values->input.left / size;
    for (size_t byte = 0; byte < size; byte++) {
        const uint8_t *stream = values->input.at + byte * stream_size + values->next;
        for (size_t i = 0; i < count; i++)
            output[i * size + byte] = stream[i];
    }
    values->next += count;
}

static bool read_plain_bytes(md_pq_values *values, md_value *output, size_t count) {
    md_cursor *input = &values->input;
    for (size_t i = 0; i < count; i++) {
        uint64_t size = values->leaf->size;
        size = size ? size : md_cursor_le(input, MD_PQ_LENGTH_BYTES);
        output[i] = md_value_bytes(md_cursor_take(input, size), size);
    }
    return !input->failed;
}

static bool read_sized_bytes(md_pq_values *values, md_value *output, size_t count) {
    uint64_t sizes[MD_PQ_BATCH];
    if (!md_pq_deltas_read(&values->deltas, sizes, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t size = (uint32_t)sizes[i];
        output[i] = md_value_bytes(md_cursor_take(&values->input, size), size);
    }
    return !values->input.failed;
}

static md_status read_prefixed_bytes(md_pq_values *values, md_value *output, size_t count,
                                     md_error *error) {
    uint64_t prefixes[MD_PQ_BATCH], total = 0, size = values->previous.size;
    if (!md_pq_deltas_read(&values->prefixes, prefixes, count) ||
        !read_sized_bytes(values, output, count))
        return fail_values(error);
    for (size_t i = 0; i < count; i++) {
        prefixes[i] = (uint32_t)prefixes[i];
        if (prefixes[i] > size)
            return fail_values(error);
        size = prefixes[i] + output[i].size;
        total += size;
    }
    values->built += total;
    MD_TRY(check_limit(values->built, error));
    uint8_t *joined;
    MD_TRY(md_pq_allocate(values->arena, total, &joined, error));
    for (size_t i = 0; i < count; i++) {
        if (prefixes[i])
            memcpy(joined, values->previous.data, prefixes[i]);
        memcpy(joined + prefixes[i], output[i].data, output[i].size);
        values->previous = output[i] = md_value_bytes(joined, prefixes[i] + output[i].size);
        joined += output[i].size;
    }
    return MD_OK;
}

static md_status read_split_bytes(md_pq_values *values, md_value *output, size_t count,
                                  md_error *error) {
    if (count > left_in_streams(values))
        return fail_values(error);
    size_t size = values->leaf->size;
    uint8_t *joined;
    MD_TRY(md_pq_allocate(values->arena, count * size, &joined, error));
    join_streams(values, joined, count);
    for (size_t i = 0; i < count; i++)
        output[i] = md_value_bytes(joined + i * size, size);
    return MD_OK;
}

/* For every encoding but a dictionary's. */
static md_status read_bytes(md_pq_values *values, md_value *output, size_t count, md_error *error) {
    switch (values->encoding) {
    case MD_PQ_PLAIN:
        return check_sound(read_plain_bytes(values, output, count), error);
    case MD_PQ_DELTA_LENGTH_BYTE_ARRAY:
        return check_sound(read_sized_bytes(values, output, count), error);
    case MD_PQ_DELTA_BYTE_ARRAY:
        return read_prefixed_bytes(values, output, count, error);
    default:
        return read_split_bytes(values, output, count, error);
    }
}

/* Half-precision floats are byte arrays, and may have their encodings. */
static md_status read_numbers_as_bytes(md_pq_values *values, uint8_t *output, size_t count,
                                       md_error *error) {
    md_value arrays[MD_PQ_BATCH];
    MD_TRY(read_bytes(values, arrays, count, error));
    size_t size = values->leaf->size;
    for (size_t i = 0; i < count; i++) {
        if (arrays[i].size != size)
            return fail_values(error);
        memcpy(output + i * size, arrays[i].data, size);
    }
    return MD_OK;
}

static md_status read_numbers(md_pq_values *values, void *output, size_t count, md_error *error) {
    size_t size = values->leaf->size;
    switch (values->encoding) {
    case MD_PQ_PLAIN: {
        const uint8_t *stored = md_cursor_take(&values->input, count * size);
        if (stored)
            memcpy(output, stored, count * size);
        return check_sound(stored, error);
    }
    case MD_PQ_RLE:
        return check_sound(read_booleans(values, output, count), error);
    case MD_PQ_DELTA_BINARY_PACKED:
        return check_sound(read_deltas(values, output, count), error);
    case MD_PQ_BYTE_STREAM_SPLIT:
        MD_TRY(check_sound(count <= left_in_streams(values), error));
        join_streams(values, output, count);
        return MD_OK;
    default:
        return read_numbers_as_bytes(values, output, count, error);
    }
}

/* Nanoseconds since 1970, as far as int64 reaches. */
static int64_t timestamp_of(md_cursor int96) {
    __int128 time = (int64_t)md_cursor_le(&int96, sizeof(int64_t));
    time += ((__int128)(int32_t)md_cursor_le(&int96, sizeof(int32_t)) - JULIAN_DAY_OF_1970) *
            NANOSECONDS_A_DAY;
    return (int64_t)MD_CLAMP(time, INT64_MIN, INT64_MAX);
}

static md_status read_converted(md_pq_values *values, uint8_t *output, size_t count,
                                md_error *error) {
    const md_pq_leaf *leaf = values->leaf;
    md_value stored[MD_PQ_BATCH]; /* or integers, which are smaller */
    bool is_integer = leaf->physical == MD_PQ_INT32 || leaf->physical == MD_PQ_INT64;
    MD_TRY(is_integer ? read_numbers(values, stored, count, error)
                      : read_bytes(values, stored, count, error));
    for (size_t i = 0; i < count; i++, output += sizeof(int64_t)) {
        md_value bytes =
            is_integer ? md_value_bytes((uint8_t *)stored + i * leaf->size, leaf->size) : stored[i];
        if (leaf->physical == MD_PQ_INT96)
            memcpy(output, &(int64_t){timestamp_of(md_cursor_over(bytes.data, bytes.size))},
                   sizeof(int64_t));
        else
            MD_TRY(
                md_decimal_read(bytes.data, bytes.size, !is_integer, leaf->scale, output, error));
    }
    return MD_OK;
}

md_status md_pq_values_read(md_pq_values *values, void *output, size_t count, md_error *error) {
    const md_pq_leaf *leaf = values->leaf;
    if (!count)
        return MD_OK;
    if (values->encoding == MD_PQ_RLE_DICTIONARY)
        return check_sound(read_dictionary(values, output, count, md_pq_value_size(leaf)), error);
    if (leaf->is_converted)
        return read_converted(values, output, count, error);
    return md_pq_leaf_is_bytes(leaf) ? read_bytes(values, output, count, error)
                                     : read_numbers(values, output, count, error);
}
