/* What a scan of a folder, a tar or a zip finds: names, and where their bytes lie. */
#ifndef MD_FORMAT_ARCHIVE_MEMBERS_H
#define MD_FORMAT_ARCHIVE_MEMBERS_H

#include "format/index/sample_index.h"

typedef struct md_member {
    const char *name; /* normalised */
    md_extent extent;
} md_member;

/* One thread at a time; a zeroed list is empty. */
typedef struct md_members {
    MD_VECTOR(md_member) all;
    const char *notice; /* for the user, in the arena; or NULL */
    bool is_ours;       /* written by us, so its layout need not be guessed */
    bool keeps_loose;   /* images outside the class folders are samples too */
    md_arena arena;
} md_members;

/* Adds the member `folder`/`name`; `folder` may be "". `extent.data` must outlive the list. */
md_status md_members_add(md_members *members, const char *folder, const char *name, size_t size,
                         md_extent extent, md_error *error);

/* Moves all of `from` to the end of `members`. `from` must still be freed. */
md_status md_members_absorb(md_members *members, md_members *from, md_error *error);

void md_members_free(md_members *members);

#endif
