/* The key-value metadata in a footer: Arrow's, and ours (see docs/internals/stored-formats.md). */
#ifndef MD_FORMAT_PARQUET_METADATA_H
#define MD_FORMAT_PARQUET_METADATA_H

#include "format/parquet/file.h"

/* The start of `created_by`. A tool that rewrites a file keeps its metadata but changes this. */
#define MD_PQ_OWN_CREATOR "minimal-dataset version "

/* Holds {"layout": 1, "columns": [{"field": "image"}, {}, {"field": "x", "type": "npy"}, ...]},
 * with an item for each leaf. One with no "field" is not shown. */
#define MD_PQ_OWN_METADATA "minimal_dataset"

/* Holds a schema message, in base64. */
#define MD_PQ_ARROW_METADATA "ARROW:schema"

enum {
    MD_PQ_OWN_LAYOUT = 1
};

/* names.c: finds the key, and takes from the fields what is not a sample's data. `own` is our own
 * metadata, and is empty unless we wrote the file. */
md_status md_pq_names_resolve(md_pq_file *file, md_cursor own, md_error *error);

#endif
