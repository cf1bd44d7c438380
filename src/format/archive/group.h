/* Members as WebDataset samples: those with one key (see keys.h) make a sample, and the rest of a
 * name, in lower case, is its field. */
#ifndef MD_FORMAT_ARCHIVE_GROUP_H
#define MD_FORMAT_ARCHIVE_GROUP_H

#include "format/archive/members.h"
#include "format/index/shard.h"

/* Appends the sample index of `members`, of which none may be ignored, to `blob`. If they look more
 * like image files than like samples, it sets `is_tree` instead. Reads the JSON members and
 * MD_FIELDS_MEMBER. */
md_status md_group_index(const md_scan *source, const md_members *members, md_byte_writer *blob,
                         bool *is_tree, md_error *error);

#endif
