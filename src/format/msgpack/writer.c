/* Writing MessagePack files: a map for each sample, and nothing else. */
#include "format/writer.h"
#include "format/outline.h"
#include "format/records/fields.h"
#include "format/records/reserved.h"
#include "format/value/parsers.h"
#include "format/write/record.h"

#include <stdlib.h>

typedef struct msgpack_writer {
    md_store base;
    md_record_extras extras;
    md_byte_writer record;
    md_record_fields seen; /* as a reader will find them */
    size_t length_at;      /* where the first map counts the samples */
} msgpack_writer;

static md_status msgpack_open(md_store *base, md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    return md_record_extras_of(base->fields, base->field_count, &writer->extras, error);
}

static md_status note_fields(msgpack_writer *writer, md_error *error) {
    MD_TRY(md_byte_writer_status(&writer->record, error));
    MD_SCOPED_ARENA arena = {0};
    md_record record = {.arena = &arena};
    md_cursor bytes = md_cursor_over(writer->record.bytes.items, writer->record.bytes.count);
    md_status status = md_msgpack_decode(&record, &bytes, error);
    if (status == MD_OK)
        return md_record_fields_add(&writer->seen, 0, &record, writer->record.bytes.count, error);
    return status == MD_ERROR_SAMPLE ? MD_OK : status; /* a reader may have higher limits */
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
    MD_TRY(note_fields(writer, error));
    return md_sink_drain(base->sink, record, error);
}

static md_status msgpack_finish(md_store *base, md_error *error) {
    msgpack_writer *writer = (msgpack_writer *)base;
    MD_SCOPED_BY(md_index_schema_free) md_index_schema schema = {0};
    MD_TRY(md_record_fields_list(&writer->seen, NULL, &schema, error));
    MD_TRY(md_fields_hash(schema.fields.items, schema.fields.count, &base->fields_hash, error));
    md_pack_wide(&writer->record, (uint64_t)base->rows);
    return md_sink_amend(base->sink, writer->length_at, writer->record.bytes.items,
                         MD_PACK_WIDE_BYTES, error);
}

static void msgpack_close(md_store *base) {
    free(((msgpack_writer *)base)->record.bytes.items);
    md_inference_free(&((msgpack_writer *)base)->seen.inference);
}

const md_writer_format md_msgpack_writer = {
    .size = sizeof(msgpack_writer),
    .extension = ".msgpack",
    .open = msgpack_open,
    .write = msgpack_write,
    .finish = msgpack_finish,
    .close = msgpack_close,
};
