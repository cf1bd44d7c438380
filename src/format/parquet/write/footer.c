/* FileMetaData, as parquet.thrift and LogicalTypes.md (apache/parquet-format) define it. */
#include "base/numbers.h"
#include "base/type.h"
#include "format/parquet/own.h"
#include "format/parquet/write/draft.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1,
    LONGEST_PATH = 3,
};

/* A leaf's names from the root down. */
typedef struct path {
    const char *names[LONGEST_PATH];
    size_t count;
} path;

static path path_of(const md_pq_column *column) {
    switch (column->role) {
    case MD_PQ_ROLE_LIST:
        return (path){{column->name, "list", "element"}, 3};
    case MD_PQ_ROLE_IMAGE_BYTES:
        return (path){{column->name, "bytes"}, 2};
    case MD_PQ_ROLE_IMAGE_PATH:
        return (path){{column->name, "path"}, 2};
    default:
        return (path){{column->name}, 1};
    }
}

static void add_text(md_pq_record *record, int id, const char *text) {
    md_pq_record_binary(record, id, text, strlen(text));
}

/* Older readers know the converted type alone. `integer` is the type that LOGICAL_INTEGER means. */
static void annotate(md_pq_record *element, int32_t converted, int logical, md_type integer) {
    if (converted != MD_PQ_CONVERTED_NONE)
        md_pq_record_i32(element, MD_PQ_ELEMENT_CONVERTED_TYPE, converted);
    md_pq_record choice = md_pq_record_struct(element, MD_PQ_ELEMENT_LOGICAL_TYPE);
    md_pq_record details = md_pq_record_struct(&choice, logical);
    if (logical == MD_PQ_LOGICAL_INTEGER) {
        md_pq_record_i8(&details, MD_PQ_INT_BIT_WIDTH, (int8_t)(8 * md_type_size(integer)));
        md_pq_record_boolean(&details, MD_PQ_INT_IS_SIGNED, converted >= MD_PQ_CONVERTED_INT_8);
    }
    md_pq_record_end(&details);
    md_pq_record_end(&choice);
}

static void put_leaf(md_pq_output *output, const char *name, md_type type) {
    static const int32_t integers[MD_TYPE_NPY + 1] = {
        [MD_TYPE_INT8] = MD_PQ_CONVERTED_INT_8,     [MD_TYPE_UINT8] = MD_PQ_CONVERTED_UINT_8,
        [MD_TYPE_INT16] = MD_PQ_CONVERTED_INT_16,   [MD_TYPE_UINT16] = MD_PQ_CONVERTED_UINT_16,
        [MD_TYPE_UINT32] = MD_PQ_CONVERTED_UINT_32, [MD_TYPE_UINT64] = MD_PQ_CONVERTED_UINT_64,
    };
    md_pq_record element = {.output = output};
    md_pq_record_i32(&element, MD_PQ_ELEMENT_TYPE, (int32_t)md_pq_physical_type_of(type));
    if (type == MD_TYPE_FLOAT16)
        md_pq_record_i32(&element, MD_PQ_ELEMENT_TYPE_LENGTH, sizeof(uint16_t));
    md_pq_record_i32(&element, MD_PQ_ELEMENT_REPETITION, MD_PQ_OPTIONAL);
    add_text(&element, MD_PQ_ELEMENT_NAME, name);
    if (integers[type])
        annotate(&element, integers[type], MD_PQ_LOGICAL_INTEGER, type);
    else if (type == MD_TYPE_TEXT)
        annotate(&element, MD_PQ_CONVERTED_UTF8, MD_PQ_LOGICAL_STRING, type);
    else if (type == MD_TYPE_FLOAT16)
        annotate(&element, MD_PQ_CONVERTED_NONE, MD_PQ_LOGICAL_FLOAT16, type);
    md_pq_record_end(&element);
}

static void put_group(md_pq_output *output, const char *name, int32_t repetition, size_t children,
                      bool is_list) {
    md_pq_record element = {.output = output};
    md_pq_record_i32(&element, MD_PQ_ELEMENT_REPETITION, repetition);
    add_text(&element, MD_PQ_ELEMENT_NAME, name);
    md_pq_record_i32(&element, MD_PQ_ELEMENT_NUM_CHILDREN, (int32_t)children);
    if (is_list)
        annotate(&element, MD_PQ_CONVERTED_LIST, MD_PQ_LOGICAL_LIST, MD_TYPE_UNSUPPORTED);
    md_pq_record_end(&element);
}

static void add_schema(md_pq_record *file, const md_pq_draft *draft) {
    const md_pq_column *columns = draft->columns.items;
    size_t elements = 1;
    for (size_t i = 0; i < draft->columns.count; i++)
        elements += columns[i].role == MD_PQ_ROLE_IMAGE_PATH ? 1 : path_of(&columns[i]).count;
    md_pq_record_list(file, MD_PQ_FILE_SCHEMA, MD_THRIFT_STRUCT, elements);
    put_group(file->output, "schema", MD_PQ_REQUIRED, draft->base.field_count + 1, false);
    for (size_t i = 0; i < draft->columns.count; i++) {
        path names = path_of(&columns[i]);
        if (columns[i].role == MD_PQ_ROLE_IMAGE_BYTES) {
            put_group(file->output, names.names[0], MD_PQ_OPTIONAL, 2, false);
        } else if (columns[i].role == MD_PQ_ROLE_LIST) {
            put_group(file->output, names.names[0], MD_PQ_OPTIONAL, 1, true);
            put_group(file->output, names.names[1], MD_PQ_REPEATED, 1, false);
        }
        put_leaf(file->output, names.names[names.count - 1], columns[i].type);
    }
}

static void add_column_metadata(md_pq_record *record, const md_pq_column *column,
                                const md_pq_written *chunk) {
    static const int encodings[] = {MD_PQ_PLAIN, MD_PQ_RLE};
    md_pq_record metadata = md_pq_record_struct(record, MD_PQ_CHUNK_METADATA);
    md_pq_record_i32(&metadata, MD_PQ_COLUMN_TYPE, (int32_t)md_pq_physical_type_of(column->type));
    md_pq_record_list(&metadata, MD_PQ_COLUMN_ENCODINGS, MD_THRIFT_I32, MD_COUNT_OF(encodings));
    for (size_t i = 0; i < MD_COUNT_OF(encodings); i++)
        md_pq_put_integer(record->output, encodings[i]);
    path names = path_of(column);
    md_pq_record_list(&metadata, MD_PQ_COLUMN_PATH, MD_THRIFT_BINARY, names.count);
    for (size_t i = 0; i < names.count; i++)
        md_pq_put_binary(record->output, names.names[i], strlen(names.names[i]));
    md_pq_record_i32(&metadata, MD_PQ_COLUMN_CODEC, MD_PQ_UNCOMPRESSED);
    md_pq_record_i64(&metadata, MD_PQ_COLUMN_NUM_VALUES, chunk->values);
    md_pq_record_i64(&metadata, MD_PQ_COLUMN_UNCOMPRESSED_SIZE, (int64_t)chunk->size);
    md_pq_record_i64(&metadata, MD_PQ_COLUMN_COMPRESSED_SIZE, (int64_t)chunk->size);
    md_pq_record_i64(&metadata, MD_PQ_COLUMN_DATA_PAGE_OFFSET, (int64_t)chunk->offset);
    md_pq_record_end(&metadata);
}

static void put_row_group(md_pq_output *output, const md_pq_draft *draft,
                          const md_pq_written *chunks, uint64_t indexes_offset) {
    md_pq_record group = {.output = output};
    uint64_t size = 0;
    md_pq_record_list(&group, MD_PQ_GROUP_COLUMNS, MD_THRIFT_STRUCT, draft->columns.count);
    for (size_t i = 0; i < draft->columns.count; i++) {
        md_pq_record record = {.output = output};
        md_pq_record_i64(&record, MD_PQ_CHUNK_FILE_OFFSET, 0); /* required, and deprecated */
        add_column_metadata(&record, &draft->columns.items[i], &chunks[i]);
        md_pq_record_i64(&record, MD_PQ_CHUNK_OFFSET_INDEX_OFFSET,
                         (int64_t)(indexes_offset + chunks[i].index_start));
        md_pq_record_i32(&record, MD_PQ_CHUNK_OFFSET_INDEX_LENGTH, (int32_t)chunks[i].index_size);
        md_pq_record_end(&record);
        size += chunks[i].size;
    }
    md_pq_record_i64(&group, MD_PQ_GROUP_TOTAL_BYTE_SIZE, (int64_t)size);
    md_pq_record_i64(&group, MD_PQ_GROUP_NUM_ROWS, chunks->rows);
    md_pq_record_end(&group);
}

static void put_pair(md_pq_output *output, const char *key, const md_pq_draft *draft,
                     void (*put_value)(md_pq_output *, const md_pq_draft *)) {
    md_pq_output value = {0};
    put_value(&value, draft);
    output->failed |= value.failed;
    md_pq_record pair = {.output = output};
    add_text(&pair, MD_PQ_PAIR_KEY, key);
    md_pq_record_binary(&pair, MD_PQ_PAIR_VALUE, value.bytes.items, value.bytes.count);
    md_pq_record_end(&pair);
    free(value.bytes.items);
}

void md_pq_put_footer(md_pq_output *output, const md_pq_draft *draft, uint64_t indexes_offset) {
    size_t width = draft->columns.count, groups = 0;
    int64_t rows = 0;
    for (size_t i = 0; i < draft->chunks.count; i += width, groups++)
        rows += draft->chunks.items[i].rows;
    md_pq_record file = {.output = output};
    md_pq_record_i32(&file, MD_PQ_FILE_VERSION, FORMAT_VERSION);
    add_schema(&file, draft);
    md_pq_record_i64(&file, MD_PQ_FILE_NUM_ROWS, rows);
    md_pq_record_list(&file, MD_PQ_FILE_ROW_GROUPS, MD_THRIFT_STRUCT, groups);
    for (size_t group = 0; group < groups; group++)
        put_row_group(output, draft, draft->chunks.items + group * width, indexes_offset);
    md_pq_record_list(&file, MD_PQ_FILE_KEY_VALUES, MD_THRIFT_STRUCT, 2);
    put_pair(output, MD_PQ_HUGGINGFACE_METADATA, draft, md_pq_put_huggingface_metadata);
    put_pair(output, MD_PQ_OWN_METADATA, draft, md_pq_put_own_metadata);
    add_text(&file, MD_PQ_FILE_CREATED_BY, MD_PQ_OWN_CREATOR MD_VERSION);
    md_pq_record_end(&file);
}
