/* The file that ends a pack, and lists its other files. docs/storing.md gives its form. */
#ifndef MD_FORMAT_SOURCES_MANIFEST_H
#define MD_FORMAT_SOURCES_MANIFEST_H

#include "base/byte_writer.h"
#include "storage/publish.h"

typedef struct md_manifest_file {
    const char *name; /* at the top of the dataset's folder */
    bool is_folder;
    uint64_t size; /* of a file */
    int64_t samples;
} md_manifest_file;

/* A zeroed one is empty. */
typedef struct md_manifest {
    const char *format;
    MD_VECTOR(md_manifest_file) files;
    md_names names; /* of the files; its arena has the other strings too */
} md_manifest;

/* Copies the name. */
md_status md_manifest_add(md_manifest *manifest, md_manifest_file file, md_error *error);

void md_manifest_encode(const md_manifest *manifest, md_byte_writer *text);

/* Fills an empty manifest from the one in `folder`; `format` stays NULL if there is none. The
 * caller frees it, after a failure too. */
md_status md_manifest_read(md_storage *storage, const char *folder, md_manifest *manifest,
                           md_error *error);

void md_manifest_free(md_manifest *manifest);

#endif
