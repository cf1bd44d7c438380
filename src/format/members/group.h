/* Members as WebDataset samples: a key runs up to the first dot of the base name, and the rest,
 * in lower case, names the field. */
#ifndef MD_FORMAT_MEMBERS_GROUP_H
#define MD_FORMAT_MEMBERS_GROUP_H

#include "format/members/catalog.h"
#include "format/members/window.h"

/* The size of a member's key; 0 if it belongs to no sample. */
size_t md_group_key_size(const char *name);

/* Appends the catalog of `members`, which must be free of litter, to `blob`. If they look more
 * like image files than like samples, it sets `is_tree` instead. Reads the first JSON members and
 * MD_FIELDS_MEMBER through `window`. */
md_status md_group_catalog(const md_members *members, md_window *window, md_wire *blob,
                           bool *is_tree, md_error *error);

#endif
