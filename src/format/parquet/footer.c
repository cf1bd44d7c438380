/* FileMetaData: the row groups, and where each column's pages lie. */
#include "base/numbers.h"
#include "format/parquet/metadata.h"
#include "format/parquet/page.h"

#include <inttypes.h>

enum {
    /* Of DELTA_BYTE_ARRAY values over their pages, where the footer does not say. */
    ASSUMED_GROWTH = 8,
    /* Runs pack a column of one value tightly, but no writer's output comes near this. */
    MOST_ROWS_PER_BYTE = 1 << 20,
};

/* Keeps every sum and product of the footer's sizes and counts within 64 bits. */
#define LARGEST_COUNT (INT64_C(1) << 46)

/* A chunk, and what is needed only to check it. */
typedef struct chunk_record {
    md_pq_chunk chunk;
    int32_t physical, codec;
    int64_t data_offset, dictionary_offset;
    int64_t unencoded; /* or -1 */
    bool has_prefixes;
    const char *refusal; /* why it cannot be read */
} chunk_record;

static md_status fail_footer(md_error *error) {
    return md_fail(error, MD_ERROR_FORMAT, "its footer is damaged");
}

static int32_t count_dictionary_pages(md_thrift *at) {
    int64_t total = 0;
    for (md_thrift list = md_thrift_list(at); md_thrift_next(&list);) {
        int32_t type = 0, encoding = 0, count = 0;
        for (md_thrift field = md_thrift_struct(&list); md_thrift_next(&field);) {
            if (field.id == MD_PQ_STATS_PAGE_TYPE)
                type = md_thrift_count(&field);
            else if (field.id == MD_PQ_STATS_ENCODING)
                encoding = md_thrift_count(&field);
            else if (field.id == MD_PQ_STATS_COUNT)
                count = md_thrift_count(&field);
        }
        if (type != MD_PQ_DICTIONARY_PAGE && md_pq_is_dictionary_encoding(encoding))
            total = MD_MIN(total + count, INT32_MAX);
    }
    return (int32_t)total;
}

static void parse_encodings(md_thrift *at, chunk_record *record) {
    for (md_thrift list = md_thrift_list(at); md_thrift_next(&list);) {
        int64_t encoding = md_thrift_integer(&list);
        record->has_prefixes |= encoding == MD_PQ_DELTA_BYTE_ARRAY;
        record->chunk.has_deltas |=
            encoding >= MD_PQ_DELTA_BINARY_PACKED && encoding <= MD_PQ_DELTA_BYTE_ARRAY;
    }
}

static void parse_column_metadata(md_thrift *at, chunk_record *record) {
    md_pq_chunk *chunk = &record->chunk;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_COLUMN_TYPE)
            record->physical = md_thrift_count(&field);
        else if (field.id == MD_PQ_COLUMN_ENCODINGS)
            parse_encodings(&field, record);
        else if (field.id == MD_PQ_COLUMN_CODEC)
            record->codec = md_thrift_count(&field);
        else if (field.id == MD_PQ_COLUMN_NUM_VALUES)
            chunk->values = md_thrift_size(&field);
        else if (field.id == MD_PQ_COLUMN_UNCOMPRESSED_SIZE)
            chunk->plain_size = (uint64_t)md_thrift_size(&field);
        else if (field.id == MD_PQ_COLUMN_COMPRESSED_SIZE)
            chunk->size = (uint64_t)md_thrift_size(&field);
        else if (field.id == MD_PQ_COLUMN_DATA_PAGE_OFFSET)
            record->data_offset = md_thrift_integer(&field);
        else if (field.id == MD_PQ_COLUMN_DICTIONARY_PAGE_OFFSET)
            record->dictionary_offset = md_thrift_integer(&field);
        else if (field.id == MD_PQ_COLUMN_ENCODING_STATS)
            chunk->dictionary_pages = count_dictionary_pages(&field);
        else if (field.id == MD_PQ_COLUMN_SIZE_STATISTICS)
            for (md_thrift sizes = md_thrift_struct(&field); md_thrift_next(&sizes);)
                if (sizes.id == MD_PQ_SIZES_UNENCODED_BYTES)
                    record->unencoded = md_thrift_integer(&sizes);
    }
}

static chunk_record parse_chunk(md_thrift *at) {
    chunk_record record = {.chunk.dictionary_pages = -1, .physical = -1, .unencoded = -1};
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_CHUNK_FILE_PATH && md_thrift_binary(&field).left)
            record.refusal = "stored in another file; open the data files, not a _metadata summary";
        else if (field.id == MD_PQ_CHUNK_METADATA)
            parse_column_metadata(&field, &record);
        else if (field.id == MD_PQ_CHUNK_OFFSET_INDEX_OFFSET)
            record.chunk.index_offset = (uint64_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_CHUNK_OFFSET_INDEX_LENGTH)
            record.chunk.index_size = (uint32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_CHUNK_CRYPTO_METADATA)
            record.refusal = "encrypted";
    }
    if (!record.refusal)
        record.refusal = md_codec_refusal(record.codec > MD_CODEC_LZ4_RAW ? -1 : record.codec);
    return record;
}

static bool lies_within(uint64_t offset, uint64_t size, uint64_t end) {
    return offset >= MD_PQ_MAGIC_BYTES && offset <= end && size <= end - offset;
}

/* Works out the rest of a readable chunk. False if it cannot be what it says. */
static bool complete_chunk(chunk_record *record, const md_pq_leaf *leaf, int64_t rows,
                           uint64_t data_end) {
    md_pq_chunk *chunk = &record->chunk;
    chunk->codec = (uint8_t)record->codec;
    /* Some writers give a dictionary offset of 0 for none; others point both offsets at it. */
    int64_t dictionary = record->dictionary_offset, data = record->data_offset;
    bool has_dictionary = dictionary > 0 && dictionary < data;
    chunk->offset = (uint64_t)(has_dictionary ? dictionary : data);
    chunk->dictionary_size = has_dictionary ? (uint32_t)MD_MIN(data - dictionary, UINT32_MAX) : 0;
    if (chunk->codec == MD_CODEC_NONE || !chunk->plain_size)
        chunk->plain_size = chunk->size;
    if (!lies_within(chunk->index_offset, chunk->index_size, data_end))
        chunk->index_size = 0;
    if (record->physical != leaf->physical || !chunk->size ||
        !lies_within(chunk->offset, chunk->size, data_end) || chunk->plain_size > LARGEST_COUNT ||
        chunk->values > LARGEST_COUNT)
        return false;
    if (record->has_prefixes) {
        int64_t total = leaf->size ? MD_MIN(rows, INT32_MAX) * leaf->size : record->unencoded;
        int64_t growth = total < 0 ? ASSUMED_GROWTH : total / (int64_t)(chunk->plain_size + 1) + 1;
        chunk->growth = (uint16_t)MD_MIN(growth, UINT16_MAX);
    }
    return leaf->is_list ? chunk->values >= rows : chunk->values == rows;
}

static md_status add_chunks(md_pq_file *file, md_thrift list, int64_t rows, uint64_t data_end,
                            md_error *error) {
    if (list.left != file->leaves.count)
        return fail_footer(error);
    for (md_pq_leaf *leaf = file->leaves.items; md_thrift_next(&list); leaf++) {
        chunk_record record = parse_chunk(&list);
        if (list.cursor->failed)
            return fail_footer(error);
        if (leaf->type != MD_TYPE_UNSUPPORTED && record.refusal) {
            file->tree.items[leaf->node].refusal = record.refusal;
            leaf->type = MD_TYPE_UNSUPPORTED;
        }
        if (leaf->type != MD_TYPE_UNSUPPORTED && !complete_chunk(&record, leaf, rows, data_end))
            return md_fail(error, MD_ERROR_FORMAT,
                           "truncated or damaged: what its footer says of column \"%s\" in row "
                           "group %zu does not fit the file",
                           leaf->name, md_pq_group_count(file));
        MD_TRY(md_vector_push(&file->chunks, record.chunk, error));
    }
    return MD_OK;
}

static md_status add_group(md_pq_file *file, md_thrift *at, uint64_t data_end, md_error *error) {
    /* The columns come before the row count that they are checked against. */
    md_cursor columns = {0};
    md_thrift columns_field = md_thrift_begin(&columns);
    int64_t rows = 0;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_GROUP_COLUMNS) {
            columns = *field.cursor;
            columns_field.type = field.type;
        } else if (field.id == MD_PQ_GROUP_NUM_ROWS) {
            rows = md_thrift_size(&field);
        }
    }
    int64_t *length = &file->shard.info.rows;
    if (at->cursor->failed || rows > LARGEST_COUNT - *length ||
        (uint64_t)(*length + rows) / MOST_ROWS_PER_BYTE > data_end)
        return fail_footer(error);
    if (!rows)
        return MD_OK;
    MD_TRY(add_chunks(file, md_thrift_list(&columns_field), rows, data_end, error));
    *length += rows;
    return md_vector_push(&file->starts, *length, error);
}

static void find_metadata(md_thrift *at, md_cursor *features, md_cursor *arrow, md_cursor *own) {
    for (md_thrift list = md_thrift_list(at); md_thrift_next(&list);) {
        md_cursor key = {0}, value = {0};
        for (md_thrift field = md_thrift_struct(&list); md_thrift_next(&field);) {
            if (field.id == MD_PQ_PAIR_KEY)
                key = md_thrift_binary(&field);
            else if (field.id == MD_PQ_PAIR_VALUE)
                value = md_thrift_binary(&field);
        }
        if (md_cursor_equals(key, MD_HUGGINGFACE_METADATA))
            *features = value;
        else if (md_cursor_equals(key, MD_PQ_ARROW_METADATA))
            *arrow = value;
        else if (md_cursor_equals(key, MD_PQ_OWN_METADATA))
            *own = value;
    }
}

md_status md_pq_footer_parse(md_pq_file *file, md_cursor footer, uint64_t data_end,
                             md_error *error) {
    md_cursor features = {0}, arrow = {0}, own = {0}, creator = {0};
    int64_t stated_rows = -1;
    bool has_schema = false;
    MD_TRY(md_vector_push(&file->starts, 0, error));
    for (md_thrift field = md_thrift_begin(&footer); md_thrift_next(&field);) {
        if (field.id == MD_PQ_FILE_SCHEMA && !has_schema) {
            MD_TRY(md_pq_schema_parse(file, md_thrift_list(&field), error));
            has_schema = true;
        } else if (field.id == MD_PQ_FILE_NUM_ROWS) {
            stated_rows = md_thrift_size(&field);
        } else if (field.id == MD_PQ_FILE_ROW_GROUPS && has_schema) {
            md_thrift list = md_thrift_list(&field);
            /* Thousands of files may stay open, so the vector gets no more room than it needs. */
            size_t chunks = MD_MIN(list.left * file->leaves.count, footer.left);
            MD_TRY(md_vector_reserve(&file->chunks, chunks, error));
            while (md_thrift_next(&list))
                MD_TRY(add_group(file, &list, data_end, error));
        } else if (field.id == MD_PQ_FILE_KEY_VALUES) {
            find_metadata(&field, &features, &arrow, &own);
        } else if (field.id == MD_PQ_FILE_CREATED_BY) {
            creator = md_thrift_binary(&field);
        }
    }
    if (footer.failed || !has_schema || stated_rows < 0)
        return fail_footer(error);
    /* Some writers leave the total at 0. More than the row groups hold means that rows are lost. */
    if (stated_rows > file->shard.info.rows)
        return md_fail(error, MD_ERROR_FORMAT,
                       "its footer is damaged: it counts %" PRId64 " rows, but lists %" PRId64,
                       stated_rows, file->shard.info.rows);
    MD_TRY(md_pq_fields_list(file, features, arrow, error));
    bool is_own = md_cursor_match(&creator, MD_PQ_OWN_CREATOR, strlen(MD_PQ_OWN_CREATOR));
    return md_pq_names_resolve(file, is_own ? own : (md_cursor){0}, error);
}
