/* FileMetaData, as parquet.thrift and LogicalTypes.md (apache/parquet-format) define it. */
#include "format/parquet/write/builder.h"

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
    if (column->role == MD_PQ_ROLE_PLAIN)
        return (path){{column->name}, 1};
    if (column->role == MD_PQ_ROLE_LIST)
        return (path){{column->name, "list", "element"}, 3};
    return (path){{column->name, column->role == MD_PQ_ROLE_IMAGE_PATH ? "path" : "bytes"}, 2};
}

/* Older readers know the converted type alone. `integer` is the type that LOGICAL_INTEGER means. */
static void annotate(md_thrift_writer *element, int32_t converted, int logical, md_type integer) {
    if (converted != MD_PQ_CONVERTED_NONE)
        md_thrift_put_i32(element, MD_PQ_ELEMENT_CONVERTED_TYPE, converted);
    md_thrift_writer choice = md_thrift_put_struct(element, MD_PQ_ELEMENT_LOGICAL_TYPE);
    md_thrift_writer details = md_thrift_put_struct(&choice, logical);
    if (logical == MD_PQ_LOGICAL_INTEGER) {
        md_put_le(md_thrift_put_field(&details, MD_PQ_INT_BIT_WIDTH, MD_THRIFT_BYTE),
                  8 * md_type_size(integer), 1);
        md_thrift_put_field(&details, MD_PQ_INT_IS_SIGNED,
                            converted >= MD_PQ_CONVERTED_INT_8 ? MD_THRIFT_TRUE : MD_THRIFT_FALSE);
    }
    md_thrift_put_end(&details);
    md_thrift_put_end(&choice);
}

static void put_leaf(md_byte_writer *output, const char *name, md_type type) {
    md_pq_type stored = md_pq_types[type];
    md_thrift_writer element = {.out = output};
    md_thrift_put_i32(&element, MD_PQ_ELEMENT_TYPE, stored.physical);
    if (type == MD_TYPE_FLOAT16)
        md_thrift_put_i32(&element, MD_PQ_ELEMENT_TYPE_LENGTH, sizeof(uint16_t));
    md_thrift_put_i32(&element, MD_PQ_ELEMENT_REPETITION, MD_PQ_OPTIONAL);
    md_thrift_put_text(&element, MD_PQ_ELEMENT_NAME, name);
    if (md_type_is_integer(type) && stored.converted != MD_PQ_CONVERTED_NONE)
        annotate(&element, stored.converted, MD_PQ_LOGICAL_INTEGER, type);
    else if (type == MD_TYPE_TEXT)
        annotate(&element, MD_PQ_CONVERTED_UTF8, MD_PQ_LOGICAL_STRING, type);
    else if (type == MD_TYPE_FLOAT16)
        annotate(&element, MD_PQ_CONVERTED_NONE, MD_PQ_LOGICAL_FLOAT16, type);
    md_thrift_put_end(&element);
}

static void put_group(md_byte_writer *output, const char *name, int32_t repetition, size_t children,
                      bool is_list) {
    md_thrift_writer element = {.out = output};
    md_thrift_put_i32(&element, MD_PQ_ELEMENT_REPETITION, repetition);
    md_thrift_put_text(&element, MD_PQ_ELEMENT_NAME, name);
    md_thrift_put_i32(&element, MD_PQ_ELEMENT_NUM_CHILDREN, (int32_t)children);
    if (is_list)
        annotate(&element, MD_PQ_CONVERTED_LIST, MD_PQ_LOGICAL_LIST, MD_TYPE_UNSUPPORTED);
    md_thrift_put_end(&element);
}

static void add_schema(md_thrift_writer *file, const md_pq_builder *builder) {
    const md_pq_column *columns = builder->columns.items;
    size_t elements = 1;
    for (size_t i = 0; i < builder->columns.count; i++)
        elements += columns[i].role == MD_PQ_ROLE_IMAGE_PATH ? 1 : path_of(&columns[i]).count;
    md_thrift_put_list(file, MD_PQ_FILE_SCHEMA, MD_THRIFT_STRUCT, elements);
    put_group(file->out, "schema", MD_PQ_REQUIRED, builder->base.field_count + 1, false);
    for (size_t i = 0; i < builder->columns.count; i++) {
        path names = path_of(&columns[i]);
        if (columns[i].role == MD_PQ_ROLE_IMAGE_BYTES) {
            put_group(file->out, names.names[0], MD_PQ_OPTIONAL, 2, false);
        } else if (columns[i].role == MD_PQ_ROLE_LIST) {
            put_group(file->out, names.names[0], MD_PQ_OPTIONAL, 1, true);
            put_group(file->out, names.names[1], MD_PQ_REPEATED, 1, false);
        }
        put_leaf(file->out, names.names[names.count - 1], columns[i].type);
    }
}

static void add_column_metadata(md_thrift_writer *record, const md_pq_column *column,
                                const md_pq_written_chunk *chunk) {
    md_thrift_writer metadata = md_thrift_put_struct(record, MD_PQ_CHUNK_METADATA);
    md_thrift_put_i32(&metadata, MD_PQ_COLUMN_TYPE, md_pq_types[column->type].physical);
    md_thrift_put_list(&metadata, MD_PQ_COLUMN_ENCODINGS, MD_THRIFT_I32, 2);
    md_put_zigzag(record->out, MD_PQ_PLAIN);
    md_put_zigzag(record->out, MD_PQ_RLE);
    path names = path_of(column);
    md_thrift_put_list(&metadata, MD_PQ_COLUMN_PATH, MD_THRIFT_BINARY, names.count);
    for (size_t i = 0; i < names.count; i++)
        md_put_sized(record->out, names.names[i], strlen(names.names[i]));
    md_thrift_put_i32(&metadata, MD_PQ_COLUMN_CODEC, MD_CODEC_NONE);
    md_thrift_put_i64(&metadata, MD_PQ_COLUMN_NUM_VALUES, chunk->values);
    md_thrift_put_i64(&metadata, MD_PQ_COLUMN_UNCOMPRESSED_SIZE, (int64_t)chunk->size);
    md_thrift_put_i64(&metadata, MD_PQ_COLUMN_COMPRESSED_SIZE, (int64_t)chunk->size);
    md_thrift_put_i64(&metadata, MD_PQ_COLUMN_DATA_PAGE_OFFSET, (int64_t)chunk->offset);
    md_thrift_put_end(&metadata);
}

static void put_row_group(md_byte_writer *output, const md_pq_builder *builder,
                          const md_pq_written_chunk *chunks, uint64_t indexes_offset) {
    md_thrift_writer group = {.out = output};
    uint64_t size = 0;
    md_thrift_put_list(&group, MD_PQ_GROUP_COLUMNS, MD_THRIFT_STRUCT, builder->columns.count);
    for (size_t i = 0; i < builder->columns.count; i++) {
        md_thrift_writer record = {.out = output};
        md_thrift_put_i64(&record, MD_PQ_CHUNK_FILE_OFFSET, 0); /* required, and deprecated */
        add_column_metadata(&record, &builder->columns.items[i], &chunks[i]);
        md_thrift_put_i64(&record, MD_PQ_CHUNK_OFFSET_INDEX_OFFSET,
                          (int64_t)(indexes_offset + chunks[i].index_start));
        md_thrift_put_i32(&record, MD_PQ_CHUNK_OFFSET_INDEX_LENGTH, (int32_t)chunks[i].index_size);
        md_thrift_put_end(&record);
        size += chunks[i].size;
    }
    md_thrift_put_i64(&group, MD_PQ_GROUP_TOTAL_BYTE_SIZE, (int64_t)size);
    md_thrift_put_i64(&group, MD_PQ_GROUP_NUM_ROWS, chunks->rows);
    md_thrift_put_end(&group);
}

static void put_pair(md_byte_writer *output, const char *key, const md_pq_builder *builder,
                     void (*put_value)(md_byte_writer *, const md_pq_builder *)) {
    MD_SCOPED md_byte_writer value = {0};
    put_value(&value, builder);
    output->failed |= value.failed;
    md_thrift_writer pair = {.out = output};
    md_thrift_put_text(&pair, MD_PQ_PAIR_KEY, key);
    md_put_sized(md_thrift_put_field(&pair, MD_PQ_PAIR_VALUE, MD_THRIFT_BINARY), value.bytes.items,
                 value.bytes.count);
    md_thrift_put_end(&pair);
}

void md_pq_put_footer(md_byte_writer *output, const md_pq_builder *builder,
                      uint64_t indexes_offset) {
    size_t width = builder->columns.count, groups = 0;
    int64_t rows = 0;
    for (size_t i = 0; i < builder->chunks.count; i += width, groups++)
        rows += builder->chunks.items[i].rows;
    md_thrift_writer file = {.out = output};
    md_thrift_put_i32(&file, MD_PQ_FILE_VERSION, FORMAT_VERSION);
    add_schema(&file, builder);
    md_thrift_put_i64(&file, MD_PQ_FILE_NUM_ROWS, rows);
    md_thrift_put_list(&file, MD_PQ_FILE_ROW_GROUPS, MD_THRIFT_STRUCT, groups);
    for (size_t group = 0; group < groups; group++)
        put_row_group(output, builder, builder->chunks.items + group * width, indexes_offset);
    md_thrift_put_list(&file, MD_PQ_FILE_KEY_VALUES, MD_THRIFT_STRUCT, 2);
    put_pair(output, MD_HUGGINGFACE_METADATA, builder, md_pq_put_huggingface_metadata);
    put_pair(output, MD_PQ_OWN_METADATA, builder, md_pq_put_own_metadata);
    md_thrift_put_text(&file, MD_PQ_FILE_CREATED_BY, MD_PQ_OWN_CREATOR MD_VERSION);
    md_thrift_put_end(&file);
}
