/* Arrow's record batches, in a file or in memory. Nothing in them is trusted until it is read. */
#ifndef MD_FORMAT_ARROW_SHARD_H
#define MD_FORMAT_ARROW_SHARD_H

#include "format/arrow/schema.h"

enum {
    MD_ARROW_VALIDITY, /* an array's buffers; this one is empty if nothing is null */
    MD_ARROW_VALUES,
    MD_ARROW_CONTENTS,
    /* A compressed buffer begins with its plain size, or with -1 if it is stored as it is. */
    MD_ARROW_SIZE_BYTES = 8,
};

typedef struct md_arrow_buffer {
    const uint8_t *data; /* in memory */
    uint64_t offset;     /* or else in the file */
    uint64_t size;
} md_arrow_buffer;

/* One node's values in one batch. */
typedef struct md_arrow_array {
    int64_t length, offset; /* the second is of its first value in the buffers */
    md_arrow_buffer *buffers;
    size_t buffer_count;
    uint64_t bytes; /* that its values take there */
    int codec;
    const struct md_arrow_array *dictionary;
} md_arrow_array;

typedef struct md_arrow_shard {
    md_shard base;
    md_object *object; /* NULL in memory */
    md_arrow_schema schema;
    MD_VECTOR(md_arrow_array *) batches; /* an array for each node; no batch is empty */
    MD_VECTOR(int64_t) starts;           /* each batch's first row */
    int key;                             /* its column */
    MD_VECTOR(struct md_arrow_import *) imports;
} md_arrow_shard;

/* What each batch that was imported begins with. */
typedef struct md_arrow_import {
    void (*release)(struct md_arrow_import *import);
} md_arrow_import;

md_status md_arrow_add_batch(md_arrow_shard *shard, md_arrow_array *arrays, int64_t rows,
                             md_error *error);

/* Fills the base, but for its format and url, once the batches are there. */
void md_arrow_finish(md_arrow_shard *shard);

md_status md_arrow_lay_out(md_shard *base, const int *columns, size_t width, md_layout *layout,
                           md_error *error);
void md_arrow_close(md_shard *base);

/* Closes a shard, unless the local that points to it is NULL. */
static inline void md_arrow_abandon(md_arrow_shard **shard) {
    if (*shard)
        md_arrow_close(&(*shard)->base);
}

/* The field that one of md_format's columns stands for, or a negative number. */
static inline int md_arrow_field_of(const md_arrow_shard *shard, int column) {
    return column == MD_COLUMN_KEY ? shard->key : column;
}

#endif
