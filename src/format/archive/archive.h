/* The shard that tar and zip share. They differ only in how their members are listed. */
#ifndef MD_FORMAT_ARCHIVE_ARCHIVE_H
#define MD_FORMAT_ARCHIVE_ARCHIVE_H

#include "format/archive/catalog.h"

typedef struct md_archive {
    md_shard base;
    md_object *object;
    int temporary_file; /* a descriptor that keeps the object in being, or -1 */
    bool is_remote;
    md_catalog catalog;
    char url[];
} md_archive;

/* Adds the archive's files and folders to `members`, with links resolved. */
typedef md_status md_archive_list_fn(const md_open_context *context, md_object *object,
                                     md_members *members, md_error *error);

/* Opens the file `path` as a shard called `url`, from the index cache or else through `list`. */
md_status md_archive_open(const md_open_context *context, const md_format *format, const char *url,
                          const char *path, md_archive_list_fn *list, md_shard **shard,
                          md_error *error);

/* For md_format. */
md_status md_archive_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                            md_error *error);
md_status md_archive_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                          md_error *error);
void md_archive_close(md_shard *shard);

#endif
