/* Writing MessagePack files: a map for each sample, and nothing else. */
#include "format/writer.h"
#include "format/records/reserved.h"
#include "format/write/record.h"

#include <stdlib.h>

typedef struct msgpack_writer {
    md_store base;
    md_record_extras extras;
    md_byte_writer record;
    size_t length_at; /* where the first map counts the samples */
} msgpack_writer;

static md_status msgpack_open(md_store *base, md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    return md_record_extras_of(base->fields, base->field_count, &writer->extras, error);
}

static md_status msgpack_write(md_store *base, md_value key, const md_value *values,
                               md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    md_byte_writer *record = &writer->record;
    bool is_first = base->rows == 0;
    md_pack_map(record, 1 + base->field_count + (is_first ? 1 + writer->extras.count : 0));
    if (is_first) {
        md_pack_text(record, MD_RECORD_LENGTH);
        writer->length_at = record->bytes.count;
        md_pack_wide(record, UINT64_MAX);
        for (size_t i = 0; i < writer->extras.count; i++) {
            md_pack_text(record, writer->extras.keys[i]);
            md_record_put_extra(record, &writer->extras, i);
        }
    }
    MD_TRY(md_record_put_pairs(record, base->fields, base->field_count, key, values, error));
    return md_sink_drain(base->sink, record, error);
}

static md_status msgpack_finish(md_store *base, md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    md_pack_wide(&writer->record, (uint64_t)base->rows);
    return md_sink_amend(base->sink, writer->length_at, writer->record.bytes.items,
                         MD_PACK_WIDE_BYTES, error);
}

static void msgpack_close(md_store *base) {
    free(((msgpack_writer *)base)->record.bytes.items);
}

const md_writer_format md_msgpack_writer = {
    .size = sizeof(msgpack_writer),
    .extension = ".msgpack",
    .open = msgpack_open,
    .write = msgpack_write,
    .finish = msgpack_finish,
    .close = msgpack_close,
};
