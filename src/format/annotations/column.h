/* A column of values of any size, made one row after another. One thread at a time. */
#ifndef MD_FORMAT_ANNOTATIONS_COLUMN_H
#define MD_FORMAT_ANNOTATIONS_COLUMN_H

#include "base/byte_writer.h"

/* A zeroed one is empty. */
typedef struct md_column_builder {
    md_byte_writer data; /* the caller appends each row's value, and then ends the row */
    md_byte_writer ends, states;
} md_column_builder;

/* Who gets the columns. */
typedef struct md_column_taker {
    md_column_fn *take;
    void *context;
} md_column_taker;

void md_column_end_row(md_column_builder *column);

/* Adds a whole row, as a bad value. */
void md_column_add_bad(md_column_builder *column, const char *cause);

/* Hands it over with no copy, and leaves it empty. */
md_status md_column_give(md_column_builder *column, md_field field, md_column_taker taker,
                         md_error *error);

void md_column_builder_free(md_column_builder *column);

#endif
