/* From values to uncompressed PLAIN pages, each with a checksum and an entry in the offset index.
 */
#include "base/crc.h"
#include "format/parquet/write/builder.h"

enum {
    /* Definition levels, counted in optional or repeated ancestors that are present. */
    LEVEL_OF_EMPTY_LIST = 1,
    LEVEL_OF_ELEMENT = 3,
    LEVEL_OF_IMAGE_BYTES = 2,
};

uint64_t md_pq_column_measure(const md_pq_column *column, md_value value) {
    if (column->role == MD_PQ_ROLE_IMAGE_PATH)
        return 0;
    if (column->role == MD_PQ_ROLE_LIST)
        return value.size / md_type_size(column->type) * md_pq_types[column->type].size;
    return md_type_is_number(column->type) ? md_pq_types[column->type].size
                                           : (uint64_t)value.size + MD_PQ_LENGTH_BYTES;
}

static void put_number(md_byte_writer *output, md_type type, md_value value) {
    if (type == MD_TYPE_FLOAT16)
        md_put_le(output, md_half_bits(value.real), sizeof(uint16_t));
    else if (type == MD_TYPE_FLOAT32)
        md_put_bytes(output, &(float){(float)value.real}, sizeof(float));
    else if (type == MD_TYPE_BOOL)
        md_put_le(output, value.integer != 0, 1);
    else
        md_put_bytes(output, &value.integer, md_pq_types[type].size);
}

static void put_elements(md_byte_writer *output, md_type type, md_value list) {
    size_t size = md_type_size(type), count = list.size / size;
    if (size == md_pq_types[type].size) {
        md_put_bytes(output, list.data, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++)
        put_number(output, type, md_value_of_element(type, list.data + i * size));
}

md_status md_pq_column_add(md_pq_column *column, md_value value, md_error *error) {
    if (value.state != MD_VALUE_PRESENT)
        return md_vector_push(&column->sizes, MD_PQ_NULL_ROW, error);
    md_byte_writer *output = &column->values;
    if (column->role == MD_PQ_ROLE_LIST) {
        put_elements(output, column->type, value);
    } else if (md_type_is_number(column->type)) {
        put_number(output, column->type, value);
    } else if (column->role != MD_PQ_ROLE_IMAGE_PATH) {
        md_put_le(output, value.size, MD_PQ_LENGTH_BYTES);
        md_put_bytes(output, value.data, value.size);
    }
    MD_TRY(md_byte_writer_status(output, error));
    return md_vector_push(&column->sizes, (uint32_t)md_pq_column_measure(column, value), error);
}

/* Levels as repeated runs, after their length. */
typedef struct level_runs {
    md_byte_writer *output;
    uint8_t level;
    uint64_t run, total;
} level_runs;

static void end_run(level_runs *runs) {
    if (runs->run) {
        md_put_varint(runs->output, runs->run << 1);
        md_put_le(runs->output, runs->level, 1);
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
        add_levels(runs, repetition ? 1 : LEVEL_OF_ELEMENT,
                   size / md_pq_types[column->type].size - 1);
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
static uint64_t put_levels(md_byte_writer *output, const page_rows *page, bool repetition) {
    size_t start = output->bytes.count;
    md_put_le(output, 0, MD_PQ_LENGTH_BYTES);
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

static void put_header(md_byte_writer *output, size_t size, uint32_t crc, uint64_t values) {
    md_thrift_writer header = {.out = output};
    md_thrift_put_i32(&header, MD_PQ_HEADER_TYPE, MD_PQ_DATA_PAGE);
    md_thrift_put_i32(&header, MD_PQ_HEADER_UNCOMPRESSED_SIZE, (int32_t)size);
    md_thrift_put_i32(&header, MD_PQ_HEADER_COMPRESSED_SIZE, (int32_t)size);
    md_thrift_put_i32(&header, MD_PQ_HEADER_CRC, (int32_t)crc);
    md_thrift_writer data = md_thrift_put_struct(&header, MD_PQ_HEADER_DATA_PAGE);
    md_thrift_put_i32(&data, MD_PQ_V1_NUM_VALUES, (int32_t)values);
    md_thrift_put_i32(&data, MD_PQ_V1_ENCODING, MD_PQ_PLAIN);
    md_thrift_put_i32(&data, MD_PQ_V1_DEFINITION_ENCODING, MD_PQ_RLE);
    md_thrift_put_i32(&data, MD_PQ_V1_REPETITION_ENCODING, MD_PQ_RLE);
    md_thrift_put_end(&data);
    md_thrift_put_end(&header);
}

static md_status write_page(md_pq_builder *builder, const page_rows *page,
                            md_pq_written_chunk *chunk, md_error *error) {
    md_sink *sink = builder->base.sink;
    const md_bytes *levels = &builder->levels.bytes;
    if (page->column->role == MD_PQ_ROLE_LIST)
        put_levels(&builder->levels, page, true);
    uint64_t values = put_levels(&builder->levels, page, false), offset = sink->size;
    size_t size =
        page->column->type == MD_TYPE_BOOL ? pack_booleans(page->data, page->size) : page->size;
    uint32_t crc = md_crc32(md_crc32(0, levels->items, levels->count), page->data, size);
    put_header(&builder->header, levels->count + size, crc, values);
    MD_TRY(md_sink_drain(sink, &builder->header, error));
    MD_TRY(md_sink_drain(sink, &builder->levels, error));
    MD_TRY(md_sink_write(sink, page->data, size, error));
    chunk->values += (int64_t)values;

    md_thrift_writer location = {.out = &builder->indexes};
    md_thrift_put_i64(&location, MD_PQ_LOCATION_OFFSET, (int64_t)offset);
    md_thrift_put_i32(&location, MD_PQ_LOCATION_SIZE, (int32_t)(sink->size - offset));
    md_thrift_put_i64(&location, MD_PQ_LOCATION_FIRST_ROW, (int64_t)page->first);
    md_thrift_put_end(&location);
    return MD_OK;
}

md_status md_pq_column_flush(md_pq_builder *builder, md_pq_column *column, md_error *error) {
    md_bytes *values = &column->values.bytes;
    size_t rows = column->sizes.count;
    size_t pages = values->count > rows * MD_PQ_WIDE_ROW_BYTES ? rows : 1;
    md_pq_written_chunk chunk = {.offset = builder->base.sink->size, .rows = (int64_t)rows};
    chunk.index_start = builder->indexes.bytes.count;
    md_thrift_writer index = {.out = &builder->indexes};
    md_thrift_put_list(&index, MD_PQ_INDEX_PAGE_LOCATIONS, MD_THRIFT_STRUCT, pages);
    page_rows page = {.column = column, .end = rows, .data = values->items, .size = values->count};
    for (size_t row = 0, done = 0; row < pages; row++, done += page.size) {
        if (pages > 1) {
            uint32_t size = column->sizes.items[row];
            page = (page_rows){column, row, row + 1, values->items + done,
                               size == MD_PQ_NULL_ROW ? 0 : size};
        }
        MD_TRY(write_page(builder, &page, &chunk, error));
    }
    md_thrift_put_end(&index);
    MD_TRY(md_byte_writer_status(&builder->indexes, error));
    chunk.size = builder->base.sink->size - chunk.offset;
    chunk.index_size = builder->indexes.bytes.count - chunk.index_start;
    values->count = column->sizes.count = 0;
    return md_vector_push(&builder->chunks, chunk, error);
}
