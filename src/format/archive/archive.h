/* What tar and zip share. They differ only in how their members are listed. */
#ifndef MD_FORMAT_ARCHIVE_ARCHIVE_H
#define MD_FORMAT_ARCHIVE_ARCHIVE_H

#include "format/archive/members.h"
#include "format/index/shard.h"

/* Adds the archive's files and folders to `members`, with links resolved. */
typedef md_status md_archive_list_fn(const md_scan *source, md_members *members, md_error *error);

/* An md_scan_fn, but for `list`. */
md_status md_archive_scan(const md_scan *source, md_archive_list_fn *list, md_byte_writer *blob,
                          md_error *error);

/* For md_format. */
md_status md_archive_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                            md_error *error);
md_status md_archive_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                          md_error *error);

#endif
