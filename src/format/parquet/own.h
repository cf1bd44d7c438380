/* What marks the files that we write. docs/parquet.md describes their layout. */
#ifndef MD_FORMAT_PARQUET_OWN_H
#define MD_FORMAT_PARQUET_OWN_H

/* The start of `created_by`. A tool that rewrites a file keeps its metadata but changes this. */
#define MD_PQ_OWN_CREATOR "minimal-dataset version "

/* Holds {"layout": 1, "columns": [{"field": "image"}, {}, {"field": "x", "type": "npy"}, ...]},
 * with an item for each leaf. One with no "field" is not shown. */
#define MD_PQ_OWN_METADATA "minimal_dataset"

#define MD_PQ_HUGGINGFACE_METADATA "huggingface"
#define MD_PQ_KEY_COLUMN "__key__"

enum {
    MD_PQ_OWN_LAYOUT = 1
};

#endif
