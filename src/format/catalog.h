/* What a table needs to know of its shards, without opening each: from their packs' manifests, or
 * else from a catalog in the index cache, which one pass over them all has made. */
#ifndef MD_FORMAT_CATALOG_H
#define MD_FORMAT_CATALOG_H

#include "format/lazy.h"

/* Fills in all that `lazy` does not have from `sources`. `listed` is md_open_options'. Run it as
 * one job of md_parallel_run with `context->watch`. */
md_status md_catalog_describe(const md_open_context *context, md_sources *sources, uint64_t listed,
                              md_lazy_shards *lazy, md_error *error);

#endif
