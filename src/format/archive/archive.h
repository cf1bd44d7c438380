/* What tar and zip share. They differ only in how their members are listed. */
#ifndef MD_FORMAT_ARCHIVE_ARCHIVE_H
#define MD_FORMAT_ARCHIVE_ARCHIVE_H

#include "format/archive/members.h"
#include "format/index/shard.h"

/* Appends to `blob` the sample index of an archive's files and folders, whose links are resolved.
 * It may drop some of the members. */
md_status md_archive_index(const md_scan *source, md_members *members, md_byte_writer *blob,
                           md_error *error);

/* For md_format. */
md_status md_archive_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                            md_error *error);
md_status md_archive_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                          md_error *error);

/* Whether any of the columns is made from a sample's part of that number. */
bool md_member_is_needed(const md_index_schema *schema, const int *columns, size_t width,
                         size_t part);

/* Fills those columns. Unless `lasts`, the contents are copied. */
md_status md_member_fill_columns(const md_row_reader *reader, const md_row_range *member,
                                 md_value contents, bool lasts);

#endif
