#include "format/parquet/write/output.h"

#include "base/numbers.h"

#include <string.h>

void md_pq_put(md_pq_output *output, const void *data, size_t size) {
    md_error ignored;
    if (size && !output->failed)
        output->failed = md_bytes_append(&output->bytes, data, size, &ignored) != MD_OK;
}

void md_pq_put_le(md_pq_output *output, uint64_t value, size_t size) {
    md_pq_put(output, &value, size);
}

void md_pq_put_varint(md_pq_output *output, uint64_t value) {
    for (; value > 0x7f; value >>= 7)
        md_pq_put_le(output, value | 0x80, 1);
    md_pq_put_le(output, value, 1);
}

void md_pq_put_text(md_pq_output *output, const char *text) {
    md_pq_put(output, text, strlen(text));
}

void md_pq_put_integer(md_pq_output *output, int64_t value) {
    md_pq_put_varint(output, (uint64_t)value << 1 ^ -(uint64_t)(value < 0));
}

void md_pq_put_binary(md_pq_output *output, const void *data, size_t size) {
    md_pq_put_varint(output, size);
    md_pq_put(output, data, size);
}

static md_pq_output *begin_field(md_pq_record *record, int id, md_thrift_type type) {
    md_pq_put_le(record->output, (uint64_t)(id - record->last_id) << 4 | type, 1);
    record->last_id = id;
    return record->output;
}

void md_pq_record_i8(md_pq_record *record, int id, int8_t value) {
    md_pq_put(begin_field(record, id, MD_THRIFT_BYTE), &value, 1);
}

void md_pq_record_i32(md_pq_record *record, int id, int32_t value) {
    md_pq_put_integer(begin_field(record, id, MD_THRIFT_I32), value);
}

void md_pq_record_i64(md_pq_record *record, int id, int64_t value) {
    md_pq_put_integer(begin_field(record, id, MD_THRIFT_I64), value);
}

void md_pq_record_boolean(md_pq_record *record, int id, bool value) {
    begin_field(record, id, value ? MD_THRIFT_TRUE : MD_THRIFT_FALSE);
}

void md_pq_record_binary(md_pq_record *record, int id, const void *data, size_t size) {
    md_pq_put_binary(begin_field(record, id, MD_THRIFT_BINARY), data, size);
}

void md_pq_record_end(md_pq_record *record) {
    md_pq_put_le(record->output, MD_THRIFT_STOP, 1);
}

md_pq_record md_pq_record_struct(md_pq_record *record, int id) {
    return (md_pq_record){.output = begin_field(record, id, MD_THRIFT_STRUCT)};
}

void md_pq_record_list(md_pq_record *record, int id, md_thrift_type item_type, size_t count) {
    md_pq_output *output = begin_field(record, id, MD_THRIFT_LIST);
    md_pq_put_le(output, MD_MIN(count, (size_t)MD_THRIFT_LONG_LIST) << 4 | item_type, 1);
    if (count >= MD_THRIFT_LONG_LIST)
        md_pq_put_varint(output, count);
}
