/* How our own archives keep any key in a member's name. docs/internals/stored-formats.md gives the
 * form. */
#ifndef MD_FORMAT_ARCHIVE_KEY_ESCAPE_H
#define MD_FORMAT_ARCHIVE_KEY_ESCAPE_H

#include "base/byte_writer.h"
#include "format/rows.h"

enum {
    MD_MAX_KEY_SUFFIX = 8
};

/* Appends a member's name up to its first dot. It leads nowhere outside the archive. */
void md_member_key_encode(md_byte_writer *name, md_value key, const char *key_suffix);

/* What may be appended to that, with a number, to make it unique. */
#define MD_REPEAT_MARK "%~"

/* The reverse. `key` has room for `size` and MD_MAX_KEY_SUFFIX bytes; returns how many are used. */
size_t md_member_key_decode(const char *name, size_t size, const char *key_suffix, char *key);

#endif
