/* What our own archives say of their fields, and how they name members, so that they read back with
 * the fields and keys that were written. docs/storing.md gives the form. */
#ifndef MD_FORMAT_ARCHIVE_DECLARED_H
#define MD_FORMAT_ARCHIVE_DECLARED_H

#include "format/archive/catalog.h"
#include "format/archive/window.h"

/* Having no extension, this member is part of no sample. */
#define MD_FIELDS_MEMBER "__fields__"

/* Ends the name of an empty member, which keeps in being a sample that has only nulls. */
#define MD_NULL_ENDING "null"

/* In an ending, it stands for the extension that suits each image. */
#define MD_ANY_IMAGE "*"

enum {
    MD_MAX_ARCHIVE_FIELDS = 1024,
    MD_MAX_KEY_SUFFIX = 8,
};

typedef struct md_declared {
    const md_field *fields;
    const char *const *endings; /* of each field's members, after "KEY."; or NULL */
    size_t count;
    const char *key_suffix; /* such as ".jpg", which most keys end with and names leave out */
} md_declared;

/* Appends one line of JSON. */
void md_declared_encode(const md_declared *declared, md_byte_writer *text);

/* What it points to is in `arena`. The message of an MD_ERROR_FORMAT lacks the file. */
md_status md_declared_decode(const void *text, size_t size, md_arena *arena, md_declared *declared,
                             md_error *error);

/* The same for an archive's MD_FIELDS_MEMBER; a zeroed `declared` stays so if it has none. */
md_status md_declared_find(const md_members *members, md_window *window, md_arena *arena,
                           md_declared *declared, md_error *error);

/* The extension that suits an image's bytes, and whether it is one of those. */
const char *md_image_extension(md_value image);
bool md_is_image_extension(const char *extension);

/* Appends the part of a member's name before its first dot. It leads nowhere outside the archive.
 */
void md_member_key_encode(md_byte_writer *name, md_value key, const char *key_suffix);

/* What may be appended to that, with a number, to make it unique. */
#define MD_REPEAT_MARK "%~"

/* The reverse. `key` has room for `size` and MD_MAX_KEY_SUFFIX bytes; returns how many are used. */
size_t md_member_key_decode(const char *name, size_t size, const char *key_suffix, char *key);

#endif
