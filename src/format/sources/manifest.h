/* The file that ends a pack, and lists its other files. docs/internals/stored-formats.md gives its
 * form. */
#ifndef MD_FORMAT_SOURCES_MANIFEST_H
#define MD_FORMAT_SOURCES_MANIFEST_H

#include "base/byte_writer.h"
#include "storage/publish.h"

/* The format of a folder of saved indexes, and the name of the folder in it that holds them. */
#define MD_SAVED_INDEXES "index"

typedef struct md_manifest_file {
    const char *name; /* at the top of the dataset's folder */
    bool is_folder;
    uint64_t size; /* of a file */
    int64_t samples;
    /* Hashes, which early packs lack: md_manifest_head; and where they are not 0, its identity as
     * a shard, and something that shards with the same fields share. */
    uint64_t head, keys, fields;
    uint32_t crc; /* md_sink's. It is only written, so that other data has another manifest */
} md_manifest_file;

/* A zeroed one is empty. */
typedef struct md_manifest {
    const char *format;
    MD_VECTOR(md_manifest_file) files;
    md_names names; /* of the files; its arena has the other strings too */
} md_manifest;

/* Of a file's first MD_SINK_HEAD_BYTES. It is never 0. */
uint64_t md_manifest_head(const uint8_t *head, size_t size);

/* Copies the name. */
md_status md_manifest_add(md_manifest *manifest, md_manifest_file file, md_error *error);

void md_manifest_encode(const md_manifest *manifest, md_byte_writer *text);

/* Fills an empty manifest from the one in `folder`; `format` stays NULL if there is none. The
 * caller frees it, after a failure too. */
md_status md_manifest_read(md_storage *storage, const char *folder, md_manifest *manifest,
                           md_error *error);

void md_manifest_free(md_manifest *manifest);

#endif
