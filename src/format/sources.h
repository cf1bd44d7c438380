/* From what the user named to the containers that it stands for. */
#ifndef MD_FORMAT_SOURCES_H
#define MD_FORMAT_SOURCES_H

#include "format/format.h"
#include "format/sources/manifest.h"

typedef struct md_pack {
    const char *manifest; /* its url */
    uint64_t version;     /* of that, where it is watched; or 0 */
} md_pack;

typedef struct md_source {
    const md_format *format;
    const char *url;  /* for the format's `open` */
    const char *name; /* relative to what the user named, so that a copy elsewhere has the same */
    /* Image files that were named one by one, and make one shard; else NULL. */
    const char *const *files;
    size_t file_count;
    md_entry entry;      /* as a listing showed it; or zeroed */
    const md_pack *pack; /* whose manifest has it as `listed`; or NULL */
    md_manifest_file listed;
} md_source;

typedef struct md_sources {
    MD_VECTOR(md_source) found;
    MD_VECTOR(const char *) images; /* the `files` of one of those */
    md_arena arena;
} md_sources;

/* Fills a zeroed `sources` with at least one container, all of one format, in a fixed order.
 * `format` is a format's name, or NULL to detect it. The caller frees them, after a failure too. */
md_status md_sources_find(const md_open_context *context, const char *const *urls, size_t count,
                          const char *format, md_sources *sources, md_error *error);

/* Opens one of them. Use this, and not the format's `open`, which knows nothing of `files`. */
md_status md_source_open(const md_open_context *context, const md_source *source, md_shard **shard,
                         md_error *error);

/* How many are worth opening at once. */
size_t md_sources_threads(const md_open_context *context, const md_sources *sources);

void md_sources_free(md_sources *sources);

#endif
