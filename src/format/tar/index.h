/* The last member of a tar that we write, which lists the others so that no reader of ours scans.
 * docs/internals/stored-formats.md gives its layout.
 *
 * A writer calls md_tar_index_add for every member, MD_FIELDS_MEMBER too, and then stores what
 * md_tar_index_finish makes as MD_TAR_INDEX_MEMBER, just before the end marker. */
#ifndef MD_FORMAT_TAR_INDEX_H
#define MD_FORMAT_TAR_INDEX_H

#include "base/byte_writer.h"
#include "format/archive/members.h"
#include "storage/storage.h"

#define MD_TAR_INDEX_MEMBER "__index__"

/* One thread at a time; a zeroed one is empty, and free(entries.bytes.items) ends it. */
typedef struct md_tar_index {
    md_byte_writer entries;
    uint64_t end;
    size_t name_size;
    char name[MD_MAX_PATH];
} md_tar_index;

/* Notes a member whose `size` bytes of `contents` lie at `offset`, just after its header. */
md_status md_tar_index_add(md_tar_index *index, const char *name, uint64_t offset,
                           const void *contents, size_t size, md_error *error);

/* Makes `entries` the contents of the index member, whose header is to lie at `offset`. */
md_status md_tar_index_finish(md_tar_index *index, uint64_t offset, md_error *error);

/* Fills an empty `members` from the tar's index, in one or two reads, and sets its `is_ours`. Where
 * there is none, or it is damaged or no longer in its place, `members` stays empty. */
md_status md_tar_index_read(md_object *object, md_members *members, md_error *error);

#endif
