/* Members as WebDataset samples: those with one key (see keys.h) make a sample, and the rest of a
 * name, in lower case, is its field. */
#ifndef MD_FORMAT_ARCHIVE_GROUP_H
#define MD_FORMAT_ARCHIVE_GROUP_H

#include "format/archive/catalog.h"
#include "format/archive/window.h"

/* Appends the catalog of `members`, which must be free of litter, to `blob`. If they look more
 * like image files than like samples, it sets `is_tree` instead. Reads the JSON members and
 * MD_FIELDS_MEMBER through `window`. */
md_status md_group_catalog(const md_members *members, md_window *window, md_watch *watch,
                           md_byte_writer *blob, bool *is_tree, md_error *error);

#endif
