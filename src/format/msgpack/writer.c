/* Writing MessagePack files: a map for each sample, and nothing else. */
#include "format/writer.h"
#include "format/records/reserved.h"
#include "format/write/record.h"

#include <stdlib.h>

typedef struct msgpack_writer {
    md_shard_writer base;
    md_byte_writer record;
    uint64_t rows;
    size_t length_at; /* where the first map counts the samples */
} msgpack_writer;

static md_status msgpack_open(const md_shard_writer *base, md_shard_writer **writer,
                              md_error *error) {
    MD_TRY(md_record_check_fields(base->fields, base->field_count, error));
    msgpack_writer *made = calloc(1, sizeof *made);
    if (!made)
        return md_fail_memory(error);
    made->base = *base;
    *writer = &made->base;
    return MD_OK;
}

static md_status msgpack_write(md_shard_writer *base, md_value key, const md_value *values,
                               md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    md_byte_writer *record = &writer->record;
    bool is_first = writer->rows++ == 0;
    md_record_extras extras = md_record_extras_of(base->fields, is_first ? base->field_count : 0);
    md_record_put_map(record, 1 + base->field_count + is_first + extras.count);
    if (is_first) {
        md_record_put_text(record, MD_RECORD_LENGTH);
        writer->length_at = record->bytes.count;
        md_record_put_wide(record, UINT64_MAX);
    }
    for (size_t i = 0; i < extras.count; i++) {
        md_record_put_text(record, extras.keys[i]);
        md_record_put_extra(record, &extras, i);
    }
    MD_TRY(md_record_put_pairs(record, base->fields, base->field_count, key, values, error));
    return md_sink_drain(base->sink, record, error);
}

static md_status msgpack_finish(md_shard_writer *base, md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    if (writer->rows == 0)
        return MD_OK;
    md_record_put_wide(&writer->record, writer->rows);
    return md_sink_amend(base->sink, writer->length_at, writer->record.bytes.items,
                         MD_RECORD_WIDE_BYTES, error);
}

static void msgpack_close(md_shard_writer *base) {
    free(((msgpack_writer *)base)->record.bytes.items);
    free(base);
}

const md_writer_format md_msgpack_writer = {
    .name = "msgpack",
    .extension = ".msgpack",
    .open = msgpack_open,
    .write = msgpack_write,
    .finish = msgpack_finish,
    .close = msgpack_close,
};
