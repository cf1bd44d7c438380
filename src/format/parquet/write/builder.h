/* A Parquet file that is being written. One row group is held in memory at a time. */
#ifndef MD_FORMAT_PARQUET_WRITE_BUILDER_H
#define MD_FORMAT_PARQUET_WRITE_BUILDER_H

#include "format/parquet/metadata.h"
#include "format/writer.h"

/* What a leaf is in the schema, where everything is optional, as Hugging Face expects. */
typedef enum md_pq_role {
    MD_PQ_ROLE_PLAIN,
    MD_PQ_ROLE_LIST,        /* name.list.element */
    MD_PQ_ROLE_IMAGE_BYTES, /* name.bytes */
    MD_PQ_ROLE_IMAGE_PATH,  /* name.path, which follows it and never has a value */
} md_pq_role;

enum {
    /* A column with more bytes than this in an average row has a page for each row. The others
     * have one page, which a reader keeps in memory. */
    MD_PQ_WIDE_ROW_BYTES = 40
};

/* In place of a row's size. */
#define MD_PQ_NULL_ROW UINT32_MAX

typedef struct md_pq_column {
    const char *name;      /* under the root */
    const md_field *field; /* NULL for an image's path, and for the key */
    md_pq_role role;
    md_type type;

    /* This row group. Values are PLAIN, except that a boolean takes a byte. */
    md_byte_writer values;
    MD_VECTOR(uint32_t) sizes; /* of each row, in `values` */
} md_pq_column;

/* One column of one row group, once it is written. */
typedef struct md_pq_written_chunk {
    uint64_t offset, size;
    int64_t rows, values;
    size_t index_start, index_size; /* in the builder's `indexes` */
} md_pq_written_chunk;

typedef struct md_pq_builder {
    md_store base;
    MD_VECTOR(md_pq_column) columns;       /* the key is last */
    MD_VECTOR(md_pq_written_chunk) chunks; /* by row group, then by column */
    md_byte_writer indexes;                /* every chunk's offset index */
    md_byte_writer header, levels;         /* of the current page */
    uint64_t group_bytes;                  /* what the rows in memory will cost a reader */
    md_arena arena;
} md_pq_builder;

/* ---- column.c ---- */

/* The bytes that a present value takes in a column's `values`. */
uint64_t md_pq_column_measure(const md_pq_column *column, md_value value);

/* The value's size must fit a page. */
md_status md_pq_column_add(md_pq_column *column, md_value value, md_error *error);

/* Writes the column's rows as one chunk, and empties it. */
md_status md_pq_column_flush(md_pq_builder *builder, md_pq_column *column, md_error *error);

/* ---- footer.c and metadata.c ---- */

/* Puts the file's metadata, given where in the file the builder's `indexes` lie. */
void md_pq_put_footer(md_byte_writer *output, const md_pq_builder *builder,
                      uint64_t indexes_offset);

/* Each puts a JSON document. */
void md_pq_put_own_metadata(md_byte_writer *output, const md_pq_builder *builder);
void md_pq_put_huggingface_metadata(md_byte_writer *output, const md_pq_builder *builder);

#endif
