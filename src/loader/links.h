/* Reading the files that a sample's values name. Any thread may call. */
#ifndef MD_LOADER_LINKS_H
#define MD_LOADER_LINKS_H

#include "loader/dataset.h"

typedef struct md_link_source {
    const md_sample *sample;
    const char *root; /* as in md_output */
} md_link_source;

/* For md_sample_context, with an md_link_source. A path that leads nowhere, or where it may not, is
 * an MD_ERROR_SAMPLE. */
md_status md_link_read(const void *source, md_value path, md_buffer **contents, md_error *error);

#endif
