/* What a format provides to write a dataset. Its writer lies beside its reader, and is named in the
 * same line of registry.c. write/writer.c checks samples, cuts them into shards and publishes
 * those.
 *
 * One thread at a time. After a failure other than one of `check`, `close` is the only call left.
 */
#ifndef MD_FORMAT_WRITER_H
#define MD_FORMAT_WRITER_H

#include "format/rows.h"
#include "format/sources/manifest.h"

/* One shard that is being written, or the whole dataset. A format's own struct begins with it.
 *
 * There is at least one field. Names are distinct, not empty, UTF-8, and never "__key__"; a dot in
 * one means nothing. A field is MD_TYPE_BOOL, an integer, MD_TYPE_FLOAT16, 32 or 64, or a list of
 * one of those; or MD_TYPE_TEXT, MD_TYPE_BYTES (perhaps `is_image`), MD_TYPE_NPY or MD_TYPE_NESTED.
 * Only an MD_TYPE_INT64 has `classes`. The format's reader should give back the same fields and
 * keys. */
typedef struct md_store {
    const md_field *fields;
    size_t field_count;
    int64_t rows; /* in it, before the one that is being written; the caller counts them */

    /* For a shard. The caller finishes and closes the sink, which is empty at first. */
    md_sink *sink;
    /* What it holds back from the sink, such as an unfinished row group. The format keeps this
     * about right, so that shards come out at the size that was asked for. */
    uint64_t pending_bytes;
    uint64_t keys_hash, fields_hash; /* for its md_manifest_file */

    /* For a format with no shards, which adds to the manifest all that it makes at the top. */
    md_publication *publication;
    md_manifest *manifest;
    const md_writer_options *options;
} md_store;

typedef struct md_writer_format {
    size_t size; /* of its struct, which the caller makes, zeroes beyond md_store, and frees */
    const char *extension; /* of a shard, with its dot; NULL if it has none */

    /* A field that the format cannot hold is an MD_ERROR_ARGUMENT that names it. */
    md_status (*open)(md_store *store, md_error *error);

    /* Refuses a sample that it cannot hold, and changes nothing. It may be NULL. */
    md_status (*check)(const md_store *store, const md_value *values, md_error *error);

    /* Adds a sample, with one value for each field, present or null, as rows.h describes. `key` is
     * any UTF-8 text, never null or empty, and may repeat. All of them last for this call alone. */
    md_status (*write)(md_store *store, md_value key, const md_value *values, md_error *error);

    /* There has been at least one sample. */
    md_status (*finish)(md_store *store, md_error *error);

    void (*close)(md_store *store);
} md_writer_format;

extern const md_writer_format md_folder_writer, md_parquet_writer, md_tar_writer, md_zip_writer,
    md_lmdb_writer, md_msgpack_writer;

/* Writes what `out` holds, and empties it. */
static inline md_status md_sink_drain(md_sink *sink, md_byte_writer *out, md_error *error) {
    MD_TRY(md_byte_writer_status(out, error));
    size_t size = out->bytes.count;
    out->bytes.count = 0;
    return md_sink_write(sink, out->bytes.items, size, error);
}

static inline md_status md_store_create(const md_store *store, const char *name, md_sink **sink,
                                        md_error *error) {
    return store->publication->publisher->create(store->publication, name, sink, error);
}

/* Writes a whole file. */
static inline md_status md_store_put(const md_store *store, const char *name, const void *data,
                                     size_t size, md_error *error) {
    md_sink *sink;
    MD_TRY(md_store_create(store, name, &sink, error));
    md_status status = md_sink_write(sink, data, size, error);
    if (status == MD_OK)
        status = md_sink_finish(sink, error);
    md_sink_close(sink);
    return status;
}

/* Finishes and closes a file at the top of the folder, sets `sink` to NULL, and lists the file as
 * holding the store's rows. */
static inline md_status md_store_keep(const md_store *store, const char *name, md_sink **sink,
                                      md_error *error) {
    uint64_t size = (*sink)->size;
    md_manifest_file file = {name,
                             .size = size,
                             .samples = store->rows,
                             .head =
                                 md_manifest_head((*sink)->head, MD_MIN(size, MD_SINK_HEAD_BYTES)),
                             .keys = store->keys_hash,
                             .fields = store->fields_hash,
                             .crc = (*sink)->crc};
    MD_TRY(md_sink_finish(*sink, error));
    md_sink_close(*sink);
    *sink = NULL;
    return md_manifest_add(store->manifest, file, error);
}

/* Writes the manifest, and publishes all. */
static inline md_status md_store_commit(const md_store *store, const md_manifest *manifest,
                                        md_error *error) {
    MD_SCOPED md_byte_writer text = {0};
    md_manifest_encode(manifest, &text);
    MD_TRY(md_byte_writer_status(&text, error));
    MD_TRY(md_store_put(store, MD_MANIFEST_NAME, text.bytes.items, text.bytes.count, error));
    return store->publication->publisher->commit(store->publication, error);
}

#endif
