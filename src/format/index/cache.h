/* The index cache: what a scan of one source found, kept between runs.
 *
 * An index is a blob that only its format understands. The cache adds the version check, the
 * checksum, atomic replacement, and a lock, so that processes that start together scan once. With
 * no cache folder, or one that cannot be written, every open scans. A large index is mapped, so a
 * machine's processes share one copy. */
#ifndef MD_FORMAT_INDEX_CACHE_H
#define MD_FORMAT_INDEX_CACHE_H

#include "base/byte_writer.h"
#include "base/names.h"
#include "format/format.h"

/* What one table's indexes have in common. */
typedef struct md_indexes {
    const char *saved;    /* a folder to look in before building one, as in saved.h; or NULL */
    atomic_bool is_lossy; /* one is not in the cache */
    md_names used;        /* the paths of those that were loaded or kept, under md_lock */
} md_indexes;

typedef struct md_index_output {
    md_byte_writer blob; /* starts empty; the cache frees it */
    bool is_volatile;    /* set it if the blob is good for this open alone */
    /* For a build that makes a file too: where it belongs in the cache, and a name to write it
     * under first that no other build is using. Both are NULL without a cache. */
    const char *file_path, *scratch_path;
} md_index_output;

typedef struct md_index_job {
    const char *kind; /* the format and its blob's version, fit for a file name: "tar1" */
    const char *url;
    uint64_t version; /* md_object.version, or md_entry.version; 0 keeps nothing */
    void *context;

    /* Scans the source. */
    md_status (*build)(void *context, md_index_output *output, md_error *error);

    /* Checks a blob, trusting nothing in it, and takes it into use; it retains `blob` to keep it.
     * MD_ERROR_FORMAT on a cached blob leads to a build and a second call, so a failure must leave
     * `context` fit for those. */
    md_status (*load)(void *context, md_buffer *blob, md_error *error);
} md_index_job;

/* Loads the cached index, or else builds, keeps and loads a new one, all on the calling thread. */
md_status md_index_open(const md_open_context *context, const md_index_job *job, md_error *error);

/* Takes a job's index out of the cache. */
void md_index_forget(const md_open_context *context, const md_index_job *job);

/* Whether any later change to something last modified at `modified` (see md_entry) will give it
 * another timestamp. Waits a few milliseconds where that makes it so. md_index_open does this for
 * the job's url; a scan that depends on other timestamps asks before it reads what they cover. */
bool md_index_settle(int64_t modified);

#endif
