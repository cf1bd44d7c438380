/* Telling whether many containers are still the ones that they were, without a request for each. */
#ifndef MD_FORMAT_SOURCES_VERSIONS_H
#define MD_FORMAT_SOURCES_VERSIONS_H

#include "format/sources.h"

/* Gives a number that changes when any of them does; or 0. `listed` is md_open_options'. Where many
 * cannot be listed it looks at only a few, and sets `is_partial`. Local ones must have entries. */
md_status md_sources_version(const md_open_context *context, md_sources *sources, uint64_t listed,
                             uint64_t *version, bool *is_partial, md_error *error);

#endif
