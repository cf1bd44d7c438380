/* Reading the files that a sample's values name. Any thread may call. */
#ifndef MD_LOADER_LINKS_H
#define MD_LOADER_LINKS_H

#include "loader/dataset.h"

/* A file that was read ahead. Those of a sample form a chain. */
typedef struct md_linked_file {
    const md_dataset_output *output;
    md_buffer *contents;
    const struct md_linked_file *next;
} md_linked_file;

typedef struct md_link_source {
    const md_sample *sample;
    const md_dataset_output *output;
} md_link_source;

/* For md_sample_context, with an md_link_source. A path that leads nowhere, or where it may not, is
 * an MD_ERROR_SAMPLE. */
md_status md_link_read(const void *source, md_value path, md_buffer **contents, md_error *error);

/* Sets the sample's `files`, so that no worker waits for them. They last as long as its rows, which
 * must be the caller's alone. A bad path is left for the worker to find. */
md_status md_links_read_ahead(md_sample *sample, md_error *error);

#endif
