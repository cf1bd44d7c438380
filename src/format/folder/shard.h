/* The shard that a tree of images and a list of image files share. */
#ifndef MD_FORMAT_FOLDER_SHARD_H
#define MD_FORMAT_FOLDER_SHARD_H

#include "format/archive/catalog.h"

typedef struct md_folder_shard {
    md_shard base;
    md_storage *storage;
    const char *root; /* a key after it is a path: it is empty, or ends with a slash */
    md_catalog catalog;
    md_arena arena;
} md_folder_shard;

/* With no catalog yet, or NULL. The root is the first `size` bytes of `path`, and then `slash`. */
md_folder_shard *md_folder_shard_new(md_storage *storage, const char *path, size_t size,
                                     const char *slash);

/* Gives the shard as `result` if `status` is MD_OK, and otherwise closes it. Returns `status`. */
md_status md_folder_shard_give(md_folder_shard *shard, md_status status, md_watch *watch,
                               md_shard **result);

#endif
