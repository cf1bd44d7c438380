/* What a format provides to write one shard. A new one is a new file, and a line in
 * registry.c. write/writer.c cuts a dataset into shards and publishes them.
 *
 * One thread at a time. After a failure, `close` is the only call left. */
#ifndef MD_FORMAT_WRITER_H
#define MD_FORMAT_WRITER_H

#include "base/byte_writer.h"
#include "format/rows.h"
#include "storage/sink.h"

/* One shard that is being written. A format's own struct begins with it.
 *
 * There is at least one field. Names are distinct, not empty, UTF-8, and never "__key__"; a dot in
 * one means nothing. A field is MD_TYPE_BOOL, an integer, MD_TYPE_FLOAT16, 32 or 64, or a list of
 * one of those; or MD_TYPE_TEXT, MD_TYPE_BYTES (perhaps `is_image`) or MD_TYPE_NPY. Only an
 * MD_TYPE_INT64 has `classes`. The format's reader should give back the same fields and keys. */
typedef struct md_shard_writer {
    md_sink *sink; /* empty at first; the caller finishes and closes it */
    const md_field *fields;
    size_t field_count;
    /* What it holds back from the sink, such as an unfinished row group. The format keeps this
     * about right, so that shards come out at the size that was asked for. */
    uint64_t pending_bytes;
} md_shard_writer;

typedef struct md_writer_format {
    const char *name;
    const char *extension; /* of a shard, with its dot */

    /* Makes a writer that begins with a copy of `base`, whose pointers outlive it. A field that
     * the format cannot hold is an MD_ERROR_ARGUMENT that names it. */
    md_status (*open)(const md_shard_writer *base, md_shard_writer **writer, md_error *error);

    /* Adds a sample, with one value for each field, present or null, as rows.h describes. `key` is
     * any UTF-8 text, never null or empty, and may repeat. All of them last for this call alone. */
    md_status (*write)(md_shard_writer *writer, md_value key, const md_value *values,
                       md_error *error);

    /* Writes the rest of the file. There may have been no samples. */
    md_status (*finish)(md_shard_writer *writer, md_error *error);

    void (*close)(md_shard_writer *writer);
} md_writer_format;

/* Writes what `out` holds, and empties it. */
static inline md_status md_sink_drain(md_sink *sink, md_byte_writer *out, md_error *error) {
    MD_TRY(md_byte_writer_status(out, error));
    size_t size = out->bytes.count;
    out->bytes.count = 0;
    return md_sink_write(sink, out->bytes.items, size, error);
}

/* Each lies beside its format's reader. */
extern const md_writer_format md_parquet_writer, md_tar_writer, md_zip_writer, md_msgpack_writer;

#endif
