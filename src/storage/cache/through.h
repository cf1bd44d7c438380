/* Reading through the cache, for a storage that has one. Each keeps the promises of its namesake
 * in backend.h. */
#ifndef MD_STORAGE_CACHE_THROUGH_H
#define MD_STORAGE_CACHE_THROUGH_H

#include "storage/backend.h"

/* Gives an opened object its cache_group, if it has a version. */
void md_through_open(md_object *object);

md_status md_through_read(md_object *object, uint64_t offset, size_t size, void *destination,
                          md_error *error);
md_status md_through_read_whole(md_storage *storage, const md_backend *backend, const char *url,
                                md_buffer **contents, md_error *error);

#endif
