#include "format/parquet/page.h"

#include "base/codec.h"
#include "base/crc.h"
#include "base/settings.h"
#include "format/parquet/thrift.h"

#include <inttypes.h>

static void parse_v1(md_thrift *at, md_pq_page *page) {
    bool is_data = at->id == MD_PQ_HEADER_DATA_PAGE;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_V1_NUM_VALUES)
            page->values = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_V1_ENCODING)
            page->encoding = md_thrift_count(&field);
        else if (is_data && field.id == MD_PQ_V1_DEFINITION_ENCODING)
            page->definition_encoding = md_thrift_count(&field);
        else if (is_data && field.id == MD_PQ_V1_REPETITION_ENCODING)
            page->repetition_encoding = md_thrift_count(&field);
    }
}

static void parse_v2(md_thrift *at, md_pq_page *page) {
    page->definition_encoding = page->repetition_encoding = MD_PQ_RLE;
    for (md_thrift field = md_thrift_struct(at); md_thrift_next(&field);) {
        if (field.id == MD_PQ_V2_NUM_VALUES)
            page->values = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_V2_ENCODING)
            page->encoding = md_thrift_count(&field);
        else if (field.id == MD_PQ_V2_DEFINITION_BYTES)
            page->definition_bytes = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_V2_REPETITION_BYTES)
            page->repetition_bytes = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_V2_IS_COMPRESSED)
            page->is_compressed = md_thrift_boolean(&field);
    }
}

bool md_pq_page_parse_header(md_cursor *cursor, md_pq_page *page) {
    *page = (md_pq_page){.type = -1, .encoding = -1, .is_compressed = true};
    for (md_thrift field = md_thrift_begin(cursor); md_thrift_next(&field);) {
        page->has_crc |= field.id == MD_PQ_HEADER_CRC;
        if (field.id == MD_PQ_HEADER_TYPE)
            page->type = md_thrift_count(&field);
        else if (field.id == MD_PQ_HEADER_UNCOMPRESSED_SIZE)
            page->plain_size = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_HEADER_COMPRESSED_SIZE)
            page->size = (uint32_t)md_thrift_count(&field);
        else if (field.id == MD_PQ_HEADER_CRC)
            page->crc = (uint32_t)md_thrift_integer(&field);
        else if (field.id == MD_PQ_HEADER_DATA_PAGE || field.id == MD_PQ_HEADER_DICTIONARY_PAGE)
            parse_v1(&field, page);
        else if (field.id == MD_PQ_HEADER_DATA_PAGE_V2)
            parse_v2(&field, page);
    }
    uint32_t levels = page->repetition_bytes + page->definition_bytes;
    return !cursor->failed && page->type >= 0 && levels <= page->size && levels <= page->plain_size;
}

md_status md_pq_page_check_sizes(const md_pq_page *page, int codec, md_error *error) {
    bool is_stored = codec == MD_CODEC_NONE || !page->is_compressed;
    if (is_stored ? page->plain_size != page->size
                  : page->plain_size > md_codec_bound(codec, page->size))
        return md_fail(error, MD_ERROR_FORMAT,
                       "its header is damaged: %" PRIu32 " stored bytes cannot hold %" PRIu32,
                       page->size, page->plain_size);
    if (page->plain_size > md_limit_get(MD_LIMIT_PAGE_BYTES))
        return md_fail(error, MD_ERROR_FORMAT,
                       "its %" PRIu32 " bytes are over the page_bytes limit of %" PRIu64,
                       page->plain_size, md_limit_get(MD_LIMIT_PAGE_BYTES));
    if (md_expands_too_far(page->size, page->plain_size))
        return md_fail(error, MD_ERROR_FORMAT,
                       "its %" PRIu32 " bytes stand for %" PRIu32
                       ", which is over the expansion limit",
                       page->size, page->plain_size);
    return MD_OK;
}

md_status md_pq_page_take(md_cursor *cursor, int codec, md_pq_page *page, md_error *error) {
    if (!md_pq_page_parse_header(cursor, page))
        return md_pq_fail_header(error);
    page->body = md_cursor_split(cursor, page->size);
    if (cursor->failed)
        return md_fail(error, MD_ERROR_FORMAT, "it is damaged: it runs past its place in the file");
    return md_pq_page_check_sizes(page, codec, error);
}

md_status md_pq_page_open(const md_pq_page *page, int codec, uint8_t *output, md_cursor *body,
                          md_error *error) {
    md_cursor stored = page->body;
    if (page->has_crc && md_crc32(0, stored.at, page->size) != page->crc)
        return md_fail(error, MD_ERROR_FORMAT,
                       "its checksum is wrong, so the file is damaged; copy or download it again");
    if (!output) {
        *body = stored;
        return MD_OK;
    }
    uint32_t levels = page->repetition_bytes + page->definition_bytes;
    memcpy(output, stored.at, levels);
    md_cursor_take(&stored, levels);
    *body = md_cursor_over(output, page->plain_size);
    return md_decompress(page->is_compressed ? codec : MD_CODEC_NONE, stored, output + levels,
                         page->plain_size - levels, error);
}
