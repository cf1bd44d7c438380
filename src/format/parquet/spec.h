/* The numbers of parquet.thrift (apache/parquet-format) that are used here. */
#ifndef MD_FORMAT_PARQUET_SPEC_H
#define MD_FORMAT_PARQUET_SPEC_H

/* A file is: magic, pages, page indexes, footer, the footer's size in 4 bytes, magic. */
#define MD_PQ_MAGIC "PAR1"
#define MD_PQ_ENCRYPTED_MAGIC "PARE"

enum {
    MD_PQ_MAGIC_BYTES = 4,
    /* Of the footer, of a PLAIN byte array, and of a version 1 page's levels. */
    MD_PQ_LENGTH_BYTES = 4,
};

/* ---- Enums ---- */

enum md_pq_physical_type {
    MD_PQ_BOOLEAN,
    MD_PQ_INT32,
    MD_PQ_INT64,
    MD_PQ_INT96,
    MD_PQ_FLOAT,
    MD_PQ_DOUBLE,
    MD_PQ_BYTE_ARRAY,
    MD_PQ_FIXED_LEN_BYTE_ARRAY,
};

enum md_pq_converted_type {
    MD_PQ_CONVERTED_NONE = -1,
    MD_PQ_CONVERTED_UTF8,
    MD_PQ_CONVERTED_MAP,
    MD_PQ_CONVERTED_MAP_KEY_VALUE,
    MD_PQ_CONVERTED_LIST,
    MD_PQ_CONVERTED_ENUM,
    MD_PQ_CONVERTED_DECIMAL,
    MD_PQ_CONVERTED_UINT_8 = 11,
    MD_PQ_CONVERTED_UINT_16,
    MD_PQ_CONVERTED_UINT_32,
    MD_PQ_CONVERTED_UINT_64,
    MD_PQ_CONVERTED_INT_8,
    MD_PQ_CONVERTED_INT_16,
    MD_PQ_CONVERTED_INT_32,
    MD_PQ_CONVERTED_INT_64,
    MD_PQ_CONVERTED_JSON,
};

enum md_pq_repetition {
    MD_PQ_REQUIRED,
    MD_PQ_OPTIONAL,
    MD_PQ_REPEATED,
};

enum md_pq_encoding {
    MD_PQ_PLAIN,
    MD_PQ_PLAIN_DICTIONARY = 2,
    MD_PQ_RLE,
    MD_PQ_DELTA_BINARY_PACKED = 5,
    MD_PQ_DELTA_LENGTH_BYTE_ARRAY,
    MD_PQ_DELTA_BYTE_ARRAY,
    MD_PQ_RLE_DICTIONARY,
    MD_PQ_BYTE_STREAM_SPLIT,
};

enum md_pq_page_type {
    MD_PQ_DATA_PAGE,
    MD_PQ_DICTIONARY_PAGE = 2,
    MD_PQ_DATA_PAGE_V2,
};

/* ---- Field ids, by struct ---- */

enum md_pq_file_metadata_id {
    MD_PQ_FILE_VERSION = 1,
    MD_PQ_FILE_SCHEMA,
    MD_PQ_FILE_NUM_ROWS,
    MD_PQ_FILE_ROW_GROUPS,
    MD_PQ_FILE_KEY_VALUES,
    MD_PQ_FILE_CREATED_BY,
};

enum md_pq_key_value_id {
    MD_PQ_PAIR_KEY = 1,
    MD_PQ_PAIR_VALUE,
};

enum md_pq_schema_element_id {
    MD_PQ_ELEMENT_TYPE = 1,
    MD_PQ_ELEMENT_TYPE_LENGTH,
    MD_PQ_ELEMENT_REPETITION,
    MD_PQ_ELEMENT_NAME,
    MD_PQ_ELEMENT_NUM_CHILDREN,
    MD_PQ_ELEMENT_CONVERTED_TYPE,
    MD_PQ_ELEMENT_SCALE,
    MD_PQ_ELEMENT_LOGICAL_TYPE = 10,
};

enum md_pq_decimal_type_id {
    MD_PQ_DECIMAL_SCALE = 1,
};

enum md_pq_logical_type_id {
    MD_PQ_LOGICAL_STRING = 1,
    MD_PQ_LOGICAL_MAP,
    MD_PQ_LOGICAL_LIST,
    MD_PQ_LOGICAL_ENUM,
    MD_PQ_LOGICAL_DECIMAL,
    MD_PQ_LOGICAL_INTEGER = 10,
    MD_PQ_LOGICAL_JSON = 12,
    MD_PQ_LOGICAL_FLOAT16 = 15,
};

enum md_pq_int_type_id {
    MD_PQ_INT_BIT_WIDTH = 1,
    MD_PQ_INT_IS_SIGNED,
};

enum md_pq_row_group_id {
    MD_PQ_GROUP_COLUMNS = 1,
    MD_PQ_GROUP_TOTAL_BYTE_SIZE,
    MD_PQ_GROUP_NUM_ROWS,
};

enum md_pq_column_chunk_id {
    MD_PQ_CHUNK_FILE_PATH = 1,
    MD_PQ_CHUNK_FILE_OFFSET,
    MD_PQ_CHUNK_METADATA,
    MD_PQ_CHUNK_OFFSET_INDEX_OFFSET,
    MD_PQ_CHUNK_OFFSET_INDEX_LENGTH,
    MD_PQ_CHUNK_CRYPTO_METADATA = 8,
};

enum md_pq_column_metadata_id {
    MD_PQ_COLUMN_TYPE = 1,
    MD_PQ_COLUMN_ENCODINGS,
    MD_PQ_COLUMN_PATH,
    MD_PQ_COLUMN_CODEC,
    MD_PQ_COLUMN_NUM_VALUES,
    MD_PQ_COLUMN_UNCOMPRESSED_SIZE,
    MD_PQ_COLUMN_COMPRESSED_SIZE,
    MD_PQ_COLUMN_DATA_PAGE_OFFSET = 9,
    MD_PQ_COLUMN_DICTIONARY_PAGE_OFFSET = 11,
    MD_PQ_COLUMN_ENCODING_STATS = 13,
    MD_PQ_COLUMN_SIZE_STATISTICS = 16,
};

enum md_pq_encoding_stats_id {
    MD_PQ_STATS_PAGE_TYPE = 1,
    MD_PQ_STATS_ENCODING,
    MD_PQ_STATS_COUNT,
};

enum md_pq_size_statistics_id {
    MD_PQ_SIZES_UNENCODED_BYTES = 1,
};

enum md_pq_page_header_id {
    MD_PQ_HEADER_TYPE = 1,
    MD_PQ_HEADER_UNCOMPRESSED_SIZE,
    MD_PQ_HEADER_COMPRESSED_SIZE,
    MD_PQ_HEADER_CRC,
    MD_PQ_HEADER_DATA_PAGE,
    MD_PQ_HEADER_DICTIONARY_PAGE = 7,
    MD_PQ_HEADER_DATA_PAGE_V2,
};

/* A dictionary page's header has the first two as well. */
enum md_pq_data_page_id {
    MD_PQ_V1_NUM_VALUES = 1,
    MD_PQ_V1_ENCODING,
    MD_PQ_V1_DEFINITION_ENCODING,
    MD_PQ_V1_REPETITION_ENCODING,
};

enum md_pq_data_page_v2_id {
    MD_PQ_V2_NUM_VALUES = 1,
    MD_PQ_V2_ENCODING = 4,
    MD_PQ_V2_DEFINITION_BYTES,
    MD_PQ_V2_REPETITION_BYTES,
    MD_PQ_V2_IS_COMPRESSED,
};

enum md_pq_offset_index_id {
    MD_PQ_INDEX_PAGE_LOCATIONS = 1,
    MD_PQ_INDEX_UNENCODED_BYTES,
};

enum md_pq_page_location_id {
    MD_PQ_LOCATION_OFFSET = 1,
    MD_PQ_LOCATION_SIZE,
    MD_PQ_LOCATION_FIRST_ROW,
};

#endif
