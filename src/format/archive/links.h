/* Links in an archive. They are followed to its own members, and never out of it. */
#ifndef MD_FORMAT_ARCHIVE_LINKS_H
#define MD_FORMAT_ARCHIVE_LINKS_H

#include "format/archive/members.h"

/* Gives each link the extent of the file that it leads to, or makes it MD_EXTENT_BROKEN. */
md_status md_members_resolve_links(md_members *members, md_error *error);

/* The name from the top that `target`, in a soft link called `name`, stands for; or NULL. */
char *md_link_target(md_arena *arena, const char *name, const void *target, size_t size);

#endif
