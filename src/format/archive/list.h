/* What a scan of a folder, a tar or a zip finds: names, and where their bytes lie. */
#ifndef MD_FORMAT_ARCHIVE_LIST_H
#define MD_FORMAT_ARCHIVE_LIST_H

#include "format/archive/paths.h"

/* Stored indexes hold these numbers. */
typedef enum md_place_kind {
    MD_PLACE_FILE,   /* a file of its own */
    MD_PLACE_RANGE,  /* `size` bytes at `offset` */
    MD_PLACE_INLINE, /* `data` */
    MD_PLACE_ZIP_STORED,
    MD_PLACE_ZIP_DEFLATED,
    MD_PLACE_BROKEN, /* a link that leads to no file */
    /* The rest never reach a catalog. A link's `data` is its target's name, from the top. */
    MD_PLACE_FOLDER,
    MD_PLACE_HARD_LINK,
    MD_PLACE_SOFT_LINK,
} md_place_kind;

typedef struct md_place {
    md_place_kind kind;
    uint32_t crc;            /* zip */
    uint64_t offset, extent; /* what must be read; in a zip, from the local header on */
    uint64_t stored_size;    /* zip */
    uint64_t size;           /* of the contents */
    const uint8_t *data;     /* the contents, where they are at hand */
} md_place;

typedef struct md_member {
    const char *name; /* normalised */
    md_place place;
} md_member;

/* One thread at a time; a zeroed list is empty. */
typedef struct md_members {
    MD_VECTOR(md_member) all;
    const char *notice; /* for the user, in the arena; or NULL */
    bool is_ours;       /* written by us, so its layout need not be guessed */
    md_arena arena;
} md_members;

/* Adds the member `folder`/`name`; `folder` may be "". `place.data` must outlive the list. */
md_status md_members_add(md_members *members, const char *folder, const char *name, size_t size,
                         md_place place, md_error *error);

/* Moves all of `from` to the end of `members`. `from` must still be freed. */
md_status md_members_absorb(md_members *members, md_members *from, md_error *error);

/* Gives each link the place of the file that it leads to, or makes it MD_PLACE_BROKEN. */
md_status md_members_resolve_links(md_members *members, md_error *error);

/* The name from the top that `target`, in a soft link called `name`, stands for; or NULL. */
char *md_link_target(md_arena *arena, const char *name, const void *target, size_t size);

void md_members_free(md_members *members);

#endif
