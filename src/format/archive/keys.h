/* Where a member's key ends and its field begins. WebDataset says at the first dot of the base
 * name, as in 001.mask.png; but people's files have dots in their names, as "shot 10.15.png" does.
 */
#ifndef MD_FORMAT_ARCHIVE_KEYS_H
#define MD_FORMAT_ARCHIVE_KEYS_H

#include "format/archive/members.h"

/* The size of the key by WebDataset's rule; 0 if the member belongs to no sample. */
size_t md_key_size(const char *name);

/* The size of each member's key, judged beside all the others. */
md_status md_key_sizes(const md_members *members, uint16_t *sizes, md_error *error);

#endif
