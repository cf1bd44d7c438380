/* Walking a tree of images, and telling later whether it has changed. */
#ifndef MD_FORMAT_FOLDER_SCAN_H
#define MD_FORMAT_FOLDER_SCAN_H

#include "format/archive/members.h"
#include "format/index/cache.h"

/* Adds the images, the top folders, and any tables and sidecars under `root`, which ends with a
 * slash, to `members`, and appends a record of every folder's version to the output, which is
 * volatile if some folder could change and keep its version. */
md_status md_folder_scan(const md_open_context *context, const char *root, md_members *members,
                         md_index_output *output, md_error *error);

/* Passes over such a record. MD_ERROR_FORMAT if it is damaged, or if `compare` is set and the tree
 * no longer matches it. */
md_status md_folder_check(const md_open_context *context, const char *root, md_cursor *versions,
                          bool compare, md_error *error);

#endif
