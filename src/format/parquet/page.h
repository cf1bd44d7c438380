/* One page: its header, its checksum and its compression. Messages lack the file and offset. */
#ifndef MD_FORMAT_PARQUET_PAGE_H
#define MD_FORMAT_PARQUET_PAGE_H

#include "base/cursor.h"
#include "base/error.h"
#include "format/parquet/spec.h"

typedef struct md_pq_page {
    int32_t type;              /* md_pq_page_type */
    uint32_t size, plain_size; /* of what follows the header: as stored, and uncompressed */
    uint32_t values;           /* nulls and empty lists included */
    int32_t encoding, definition_encoding, repetition_encoding;
    /* Of version 2's levels, which are never compressed. */
    uint32_t repetition_bytes, definition_bytes;
    bool is_compressed; /* if its chunk is */
    bool has_crc;
    uint32_t crc;
    md_cursor body; /* as stored; set by md_pq_page_take */
} md_pq_page;

static inline bool md_pq_is_dictionary_encoding(int32_t encoding) {
    return encoding == MD_PQ_PLAIN_DICTIONARY || encoding == MD_PQ_RLE_DICTIONARY;
}

static inline bool md_pq_page_is_data(const md_pq_page *page) {
    return page->type == MD_PQ_DATA_PAGE || page->type == MD_PQ_DATA_PAGE_V2;
}

#define md_pq_fail_header(error) md_fail(error, MD_ERROR_FORMAT, "its header is damaged")
#define md_pq_fail_levels(error) md_fail(error, MD_ERROR_FORMAT, "its levels are damaged")
#define md_pq_fail_rows(error)                                                                     \
    md_fail(error, MD_ERROR_FORMAT,                                                                \
            "it is damaged: the pages up to here do not hold the rows that they should")

/* Passes over a header. False if it is damaged or cut short. */
bool md_pq_page_parse_header(md_cursor *cursor, md_pq_page *page);

/* Fails if the stored bytes could not expand to `plain_size`, or that is over the limit. */
md_status md_pq_page_check_sizes(const md_pq_page *page, int codec, md_error *error);

/* Passes over a header and its body, and checks their sizes. */
md_status md_pq_page_take(md_cursor *cursor, int codec, md_pq_page *page, md_error *error);

/* Checks the checksum, and gives the uncompressed body: in `output`, which has room for
 * `plain_size` bytes, or where it lies if that is NULL, as it may be in an uncompressed chunk. */
md_status md_pq_page_open(const md_pq_page *page, int codec, uint8_t *output, md_cursor *body,
                          md_error *error);

#endif
