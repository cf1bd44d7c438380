/* Bytes by range, wherever they lie. Every call may be made from any thread, and errors name the
 * file. A "url" is a URL or a local path. A wait for a server ends when md_stop says so. */
#ifndef MD_STORAGE_STORAGE_H
#define MD_STORAGE_STORAGE_H

#include "base/buffer.h"
#include "base/error.h"

/* What one table's reads share: settings and connections. */
typedef struct md_storage md_storage;

typedef enum md_entry_kind {
    MD_ENTRY_FILE,
    MD_ENTRY_FOLDER,
    MD_ENTRY_BROKEN_LINK,
    MD_ENTRY_OTHER, /* a pipe, a socket or a device */
} md_entry_kind;

/* Links are followed. */
typedef struct md_entry {
    md_entry_kind kind;
    uint64_t size;
    /* Changes when a file's bytes do, or a folder's own list of names. 0 where that is unknown. */
    uint64_t version;
    int64_t modified; /* when `version` last changed, in nanoseconds since 1970; or 0 */
    uint64_t inode;   /* equal for two ways to one folder, so that a walk sees loops; or 0 */
    /* Of local files, hashes for md_entry_check: of what a write changes unless it hides its
     * tracks, and of permissions, owners and links. */
    uint64_t contents, attributes;
} md_entry;

/* Fails if a local file's bytes may have changed from `known` to `now`. If only its attributes
 * have, as by chmod or a backup's hard link, it brings `known` up to date. */
md_status md_entry_check(md_entry *known, const md_entry *now, const char *path, md_error *error);

/* A file, as it was when it was opened. It needs no descriptor of its own. */
typedef struct md_object {
    md_storage *storage;
    const struct md_backend *backend;
    char *url; /* fit for messages */
    uint64_t size;
    uint64_t version;
    uint64_t cache_group; /* 0 if its reads are not cached */
    bool needs_no_scan;   /* a format sets it, to have even what it reads while opening cached */
    void *state;          /* the backend's */
} md_object;

typedef md_status md_entry_fn(void *context, const char *name, const md_entry *entry,
                              md_error *error);

md_status md_storage_new(const md_open_options *options, md_storage **storage, md_error *error);

/* Its objects must be closed first. */
void md_storage_free(md_storage *storage);

/* Takes any password, query and fragment out of a web address that a user gave, and remembers them
 * for the url that is left and for those below it. That lasts as long as `given` and the storage.
 * No other call may be in progress. */
md_status md_storage_conceal(md_storage *storage, const char *given, const char **url,
                             md_error *error);

/* Says that reads are for samples from here on. The cache keeps no earlier ones: a
 * scan leaves an index, and is not repeated. `notice`, or NULL, hears of a cache that is no use. */
void md_storage_finish_opening(md_storage *storage, md_notice_fn *notice, void *context);

/* The cache takes nothing new until each pause has been ended by a call with `pauses` false. */
void md_storage_pause_cache(md_storage *storage, bool pauses);

/* Whether each read of `url` has a cost that is worth spreading over many samples. */
bool md_storage_is_remote(const md_storage *storage, const char *url);

md_status md_storage_stat(md_storage *storage, const char *url, md_entry *entry, md_error *error);

/* Calls `visit` for each name in one folder, in no set order, until it fails. */
md_status md_storage_list(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                          md_error *error);

/* The same, but it may leave out names that do not begin with `start`. */
md_status md_storage_list_some(md_storage *storage, const char *url, const char *start,
                               md_entry_fn *visit, void *context, md_error *error);

/* Reads a whole file as it is now, or, from the cache, as it has been since the storage was made.
 * One over MD_LIMIT_VALUE_BYTES is an MD_ERROR_SAMPLE. */
md_status md_storage_read_whole(md_storage *storage, const char *url, md_buffer **contents,
                                md_error *error);

md_status md_object_open(md_storage *storage, const char *url, md_object **object, md_error *error);
void md_object_close(md_object *object);

/* A hash that tells it from any other file, and from its other versions. */
uint64_t md_object_identify(const md_object *object);

/* Reads exactly `size` bytes. A range outside the object is an MD_ERROR_FORMAT, since a container
 * pointed there; a file that has changed since it was opened is an MD_ERROR_STORAGE. */
md_status md_object_read(md_object *object, uint64_t offset, size_t size, void *destination,
                         md_error *error);

/* The same, into a new buffer, once the range and MD_LIMIT_PAGE_BYTES are checked. */
md_status md_object_fetch(md_object *object, uint64_t offset, uint64_t size, md_buffer **contents,
                          md_error *error);

/* The calling thread's running totals. */
md_traffic *md_storage_traffic(void);

#endif
