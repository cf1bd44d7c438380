/* Building bytes in memory, as plain data or in Thrift's compact protocol. Running out of memory
 * sets `failed` and drops what follows, so a writer checks once at its end. */
#ifndef MD_FORMAT_PARQUET_WRITE_OUTPUT_H
#define MD_FORMAT_PARQUET_WRITE_OUTPUT_H

#include "base/vector.h"
#include "format/parquet/spec.h"

/* A zeroed one is empty; free(bytes.items) ends it. */
typedef struct md_pq_output {
    md_bytes bytes;
    bool failed;
} md_pq_output;

void md_pq_put(md_pq_output *output, const void *data, size_t size);
void md_pq_put_le(md_pq_output *output, uint64_t value, size_t size);
void md_pq_put_varint(md_pq_output *output, uint64_t value);
void md_pq_put_text(md_pq_output *output, const char *text);

/* An open Thrift struct: (md_pq_record){.output = output}, alone or as a list's item. Its fields
 * are added in the order of their ids, which may rise by at most 15 at a time. */
typedef struct md_pq_record {
    md_pq_output *output;
    int last_id;
} md_pq_record;

void md_pq_record_i8(md_pq_record *record, int id, int8_t value);
void md_pq_record_i32(md_pq_record *record, int id, int32_t value);
void md_pq_record_i64(md_pq_record *record, int id, int64_t value);
void md_pq_record_boolean(md_pq_record *record, int id, bool value);
void md_pq_record_binary(md_pq_record *record, int id, const void *data, size_t size);
void md_pq_record_end(md_pq_record *record);

/* End the struct, or put all the list's items, before `record` goes on. */
md_pq_record md_pq_record_struct(md_pq_record *record, int id);
void md_pq_record_list(md_pq_record *record, int id, md_thrift_type item_type, size_t count);

/* Items of a list. */
void md_pq_put_integer(md_pq_output *output, int64_t value);
void md_pq_put_binary(md_pq_output *output, const void *data, size_t size);

#endif
