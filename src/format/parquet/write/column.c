/* From values to uncompressed PLAIN pages, each with a checksum and a place in the offset index. */
#include "base/crc.h"
#include "base/half.h"
#include "base/type.h"
#include "format/parquet/write/draft.h"

#include <string.h>

enum {
    /* Definition levels, counted in optional or repeated ancestors that are present. */
    LEVEL_OF_EMPTY_LIST = 1,
    LEVEL_OF_ELEMENT = 3,
    LEVEL_OF_IMAGE_BYTES = 2,
};

enum md_pq_physical_type md_pq_physical_type_of(md_type type) {
    if (md_type_is_integer(type))
        return md_type_size(type) == sizeof(int64_t) ? MD_PQ_INT64 : MD_PQ_INT32;
    switch (type) {
    case MD_TYPE_BOOL:
        return MD_PQ_BOOLEAN;
    case MD_TYPE_FLOAT16:
        return MD_PQ_FIXED_LEN_BYTE_ARRAY;
    case MD_TYPE_FLOAT32:
        return MD_PQ_FLOAT;
    case MD_TYPE_FLOAT64:
        return MD_PQ_DOUBLE;
    default:
        return MD_PQ_BYTE_ARRAY;
    }
}

static size_t stored_size(md_type type) {
    return md_pq_physical_type_of(type) == MD_PQ_INT32 ? sizeof(int32_t) : md_type_size(type);
}

uint64_t md_pq_column_measure(const md_pq_column *column, md_value value) {
    if (column->role == MD_PQ_ROLE_IMAGE_PATH)
        return 0;
    if (column->role == MD_PQ_ROLE_LIST)
        return value.size / md_type_size(column->type) * stored_size(column->type);
    return md_type_is_number(column->type) ? stored_size(column->type)
                                           : (uint64_t)value.size + MD_PQ_LENGTH_BYTES;
}

static void put_number(md_pq_output *output, md_type type, md_value value) {
    if (type == MD_TYPE_FLOAT16)
        md_pq_put_le(output, md_half_bits(value.real), sizeof(uint16_t));
    else if (type == MD_TYPE_FLOAT32)
        md_pq_put(output, &(float){(float)value.real}, sizeof(float));
    else if (type == MD_TYPE_BOOL)
        md_pq_put_le(output, value.integer != 0, 1);
    else
        md_pq_put(output, &value.integer, stored_size(type));
}

static void put_elements(md_pq_output *output, md_type type, md_value list) {
    size_t size = md_type_size(type), count = list.size / size;
    if (size == stored_size(type)) {
        md_pq_put(output, list.data, count * size);
        return;
    }
    bool is_signed = type == MD_TYPE_INT8 || type == MD_TYPE_INT16;
    uint32_t sign = is_signed ? UINT32_C(1) << (8 * size - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = size == 1 ? list.data[i] : list.data[2 * i] | list.data[2 * i + 1] << 8U;
        md_pq_put_le(output, (bits ^ sign) - sign, sizeof(int32_t));
    }
}

md_status md_pq_column_add(md_pq_column *column, md_value value, md_error *error) {
    if (value.state != MD_VALUE_PRESENT)
        return md_vector_push(&column->sizes, MD_PQ_NULL_ROW, error);
    md_pq_output *output = &column->values;
    if (column->role == MD_PQ_ROLE_LIST) {
        put_elements(output, column->type, value);
    } else if (md_type_is_number(column->type)) {
        put_number(output, column->type, value);
    } else if (column->role != MD_PQ_ROLE_IMAGE_PATH) {
        md_pq_put_le(output, value.size, MD_PQ_LENGTH_BYTES);
        md_pq_put(output, value.data, value.size);
    }
    if (output->failed)
        return md_fail_memory(error);
    return md_vector_push(&column->sizes, (uint32_t)md_pq_column_measure(column, value), error);
}

/* Levels as repeated runs, after their length. */
typedef struct level_runs {
    md_pq_output *output;
    uint8_t level;
    uint64_t run, total;
} level_runs;

static void end_run(level_runs *runs) {
    if (runs->run) {
        md_pq_put_varint(runs->output, runs->run << 1);
        md_pq_put_le(runs->output, runs->level, 1);
    }
    runs->total += runs->run;
    runs->run = 0;
}

static void add_levels(level_runs *runs, uint8_t level, uint64_t count) {
    if (!count)
        return;
    if (level != runs->level)
        end_run(runs);
    runs->level = level;
    runs->run += count;
}

static void add_row_levels(level_runs *runs, const md_pq_column *column, uint32_t size,
                           bool repetition) {
    if (size == MD_PQ_NULL_ROW) {
        add_levels(runs, 0, 1);
    } else if (column->role != MD_PQ_ROLE_LIST) {
        add_levels(runs, column->role == MD_PQ_ROLE_IMAGE_BYTES ? LEVEL_OF_IMAGE_BYTES : 1, 1);
    } else if (!size) {
        add_levels(runs, repetition ? 0 : LEVEL_OF_EMPTY_LIST, 1);
    } else {
        add_levels(runs, repetition ? 0 : LEVEL_OF_ELEMENT, 1);
        add_levels(runs, repetition ? 1 : LEVEL_OF_ELEMENT, size / stored_size(column->type) - 1);
    }
}

/* Some of a column's rows, and their bytes in its `values`. */
typedef struct page_rows {
    const md_pq_column *column;
    size_t first, end;
    uint8_t *data;
    size_t size;
} page_rows;

/* Returns how many there are. */
static uint64_t put_levels(md_pq_output *output, const page_rows *page, bool repetition) {
    size_t start = output->bytes.count;
    md_pq_put_le(output, 0, MD_PQ_LENGTH_BYTES);
    level_runs runs = {.output = output};
    for (size_t row = page->first; row < page->end; row++)
        add_row_levels(&runs, page->column, page->column->sizes.items[row], repetition);
    end_run(&runs);
    uint32_t size = (uint32_t)(output->bytes.count - start - MD_PQ_LENGTH_BYTES);
    if (!output->failed)
        memcpy(output->bytes.items + start, &size, sizeof size);
    return runs.total;
}

/* In place. Returns the new size. */
static size_t pack_booleans(uint8_t *data, size_t count) {
    for (size_t i = 0; i < count; i++)
        data[i / 8] = (uint8_t)((i % 8 ? data[i / 8] : 0) | (data[i] != 0) << i % 8);
    return (count + 7) / 8;
}

static void put_header(md_pq_output *output, size_t size, uint32_t crc, uint64_t values) {
    md_pq_record header = {.output = output};
    md_pq_record_i32(&header, MD_PQ_HEADER_TYPE, MD_PQ_DATA_PAGE);
    md_pq_record_i32(&header, MD_PQ_HEADER_UNCOMPRESSED_SIZE, (int32_t)size);
    md_pq_record_i32(&header, MD_PQ_HEADER_COMPRESSED_SIZE, (int32_t)size);
    md_pq_record_i32(&header, MD_PQ_HEADER_CRC, (int32_t)crc);
    md_pq_record data = md_pq_record_struct(&header, MD_PQ_HEADER_DATA_PAGE);
    md_pq_record_i32(&data, MD_PQ_V1_NUM_VALUES, (int32_t)values);
    md_pq_record_i32(&data, MD_PQ_V1_ENCODING, MD_PQ_PLAIN);
    md_pq_record_i32(&data, MD_PQ_V1_DEFINITION_ENCODING, MD_PQ_RLE);
    md_pq_record_i32(&data, MD_PQ_V1_REPETITION_ENCODING, MD_PQ_RLE);
    md_pq_record_end(&data);
    md_pq_record_end(&header);
}

static md_status write_page(md_pq_draft *draft, const page_rows *page, md_pq_written *chunk,
                            md_error *error) {
    md_sink *sink = draft->base.sink;
    md_bytes *header = &draft->header.bytes, *levels = &draft->levels.bytes;
    header->count = levels->count = 0;
    if (page->column->role == MD_PQ_ROLE_LIST)
        put_levels(&draft->levels, page, true);
    uint64_t values = put_levels(&draft->levels, page, false), offset = sink->size;
    size_t size =
        page->column->type == MD_TYPE_BOOL ? pack_booleans(page->data, page->size) : page->size;
    uint32_t crc = md_crc32(md_crc32(0, levels->items, levels->count), page->data, size);
    put_header(&draft->header, levels->count + size, crc, values);
    if (draft->header.failed || draft->levels.failed)
        return md_fail_memory(error);
    MD_TRY(md_sink_write(sink, header->items, header->count, error));
    MD_TRY(md_sink_write(sink, levels->items, levels->count, error));
    MD_TRY(md_sink_write(sink, page->data, size, error));
    chunk->values += (int64_t)values;

    md_pq_record location = {.output = &draft->indexes};
    md_pq_record_i64(&location, MD_PQ_LOCATION_OFFSET, (int64_t)offset);
    md_pq_record_i32(&location, MD_PQ_LOCATION_SIZE, (int32_t)(sink->size - offset));
    md_pq_record_i64(&location, MD_PQ_LOCATION_FIRST_ROW, (int64_t)page->first);
    md_pq_record_end(&location);
    return MD_OK;
}

md_status md_pq_column_flush(md_pq_draft *draft, md_pq_column *column, md_error *error) {
    md_bytes *values = &column->values.bytes;
    size_t rows = column->sizes.count;
    size_t pages = values->count > rows * MD_PQ_WIDE_ROW_BYTES ? rows : 1;
    md_pq_written chunk = {.offset = draft->base.sink->size, .rows = (int64_t)rows};
    chunk.index_start = draft->indexes.bytes.count;
    md_pq_record index = {.output = &draft->indexes};
    md_pq_record_list(&index, MD_PQ_INDEX_PAGE_LOCATIONS, MD_THRIFT_STRUCT, pages);
    page_rows page = {.column = column, .end = rows, .data = values->items, .size = values->count};
    for (size_t row = 0, done = 0; row < pages; row++, done += page.size) {
        if (pages > 1) {
            uint32_t size = column->sizes.items[row];
            page = (page_rows){column, row, row + 1, values->items + done,
                               size == MD_PQ_NULL_ROW ? 0 : size};
        }
        MD_TRY(write_page(draft, &page, &chunk, error));
    }
    md_pq_record_end(&index);
    if (draft->indexes.failed)
        return md_fail_memory(error);
    chunk.size = draft->base.sink->size - chunk.offset;
    chunk.index_size = draft->indexes.bytes.count - chunk.index_start;
    values->count = column->sizes.count = 0;
    return md_vector_push(&draft->chunks, chunk, error);
}
