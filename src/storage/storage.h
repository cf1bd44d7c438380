/* Bytes by range, wherever they lie. Every call may be made from any thread, and errors name the
 * file. A "url" is a URL or a local path. A wait for a server ends when md_stop says so. */
#ifndef MD_STORAGE_STORAGE_H
#define MD_STORAGE_STORAGE_H

#include "storage/backend.h"

/* With every kind of backend in registry.c. `options` may be NULL. */
md_status md_storage_new(const md_open_options *options, md_storage **storage, md_error *error);

/* With these kinds, of which the first is for local paths. */
md_status md_storage_assemble(const md_backend_kind *const *kinds, size_t count,
                              const md_open_options *options, md_storage **storage,
                              md_error *error);

/* Its objects must be closed before the last holder lets go. */
md_storage *md_storage_retain(md_storage *storage);
void md_storage_release(md_storage *storage);

/* The type that a local points to, if it holds a storage, or NULL, until its scope ends. */
#define MD_SCOPED_STORAGE __attribute__((cleanup(md_storage_release_local))) md_storage
static inline void md_storage_release_local(md_storage **storage) {
    md_storage_release(*storage);
}

/* Takes any password, query and fragment out of an address that a user gave, and remembers them
 * for the url that is left and for those below it. That lasts as long as `given` and the storage.
 * No other call may be in progress. */
md_status md_storage_conceal(md_storage *storage, const char *given, const char **url,
                             md_error *error);

/* Tells `notice`, unless that is NULL, if opening files has shown the cache to be of no use. */
void md_storage_check_cache(md_storage *storage, md_notice_fn *notice, void *context);

/* The cache takes nothing new until each pause has been ended by a call with `pauses` false. */
void md_storage_pause_cache(md_storage *storage, bool pauses);

/* Finds the one for `url`, beneath any cache. An unknown scheme is an MD_ERROR_ARGUMENT. */
md_status md_storage_backend(const md_storage *storage, const char *url, md_backend **backend,
                             md_error *error);

/* Whether each read of `url` has a cost that is worth spreading over many samples. */
bool md_storage_is_remote(const md_storage *storage, const char *url);

md_status md_storage_stat(md_storage *storage, const char *url, md_entry *entry, md_error *error);

/* A hash that tells a file from any other, and from its other sizes and versions. */
uint64_t md_storage_fingerprint(const md_storage *storage, const char *url, const md_entry *entry);

/* Calls `visit` for each name in one folder, in no set order, until it fails. */
md_status md_storage_list(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                          md_error *error);

/* Reads a whole file as it is now, or, from the cache, as it has been since the storage was made.
 * One over MD_LIMIT_VALUE_BYTES is an MD_ERROR_SAMPLE. */
md_status md_storage_read_whole(md_storage *storage, const char *url, md_buffer **contents,
                                md_error *error);

/* Whether a failed read of `url` is the fault of that one file, and not of the storage, as when the
 * `folder` that holds it is not mounted. */
bool md_storage_blames_file(md_storage *storage, const char *folder, const char *url,
                            const md_error *failure);

/* End it with md_object_close. It needs no descriptor of its own. */
md_status md_object_open(md_storage *storage, const char *url, md_object **object, md_error *error);

/* Reads exactly `size` bytes. A range outside the object is an MD_ERROR_FORMAT, since a container
 * pointed there; a file that has changed since it was opened is an MD_ERROR_STORAGE. Where its
 * storage tells no version, that is judged by its size and its two ends. */
md_status md_object_read(md_object *object, uint64_t offset, size_t size, void *destination,
                         md_error *error);

/* The same, into a new buffer, once the range and MD_LIMIT_PAGE_BYTES are checked. */
md_status md_object_fetch(md_object *object, uint64_t offset, uint64_t size, md_buffer **contents,
                          md_error *error);

#endif
