/* Image files, each a sample: a tree of class folders, a flat folder, or a list of paths. */
#ifndef MD_FORMAT_FOLDER_FOLDER_H
#define MD_FORMAT_FOLDER_FOLDER_H

#include "format/index/shard.h"

/* As md_indexed_new, with a url. The root is the first `size` bytes of `path`, and then `slash`. */
md_status md_folder_shard_new(md_storage *storage, const char *path, size_t size, const char *slash,
                              md_indexed_shard **result, md_error *error);

/* These keep the order given, and read nothing until a sample is read. A key is a path from the
 * folder that all of them share. `storage` must outlive the shard. */

/* The field "label" is int64, or absent if `labels` is NULL. */
md_status md_folder_from_files(md_storage *storage, const char *const *paths, const int64_t *labels,
                               size_t count, md_shard **shard, md_error *error);

/* The field "label" is the name of each file's folder, or absent if all lie in one folder. */
md_status md_folder_from_classed_files(md_storage *storage, const char *const *paths, size_t count,
                                       md_shard **shard, md_error *error);

/* As md_open_options.listing has them. Keys are those paths, and there is no label. */
md_status md_folder_from_listing(md_storage *storage, const char *url, md_cursor listing,
                                 md_shard **shard, md_error *error);

#endif
