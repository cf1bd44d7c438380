/* What our own archives say of their fields, so that they read back with the fields and keys that
 * were written. docs/internals/stored-formats.md gives the form. */
#ifndef MD_FORMAT_ARCHIVE_FIELD_LIST_H
#define MD_FORMAT_ARCHIVE_FIELD_LIST_H

#include "format/archive/key_escape.h"
#include "format/archive/members.h"
#include "storage/readahead.h"

/* Having no extension, this member is part of no sample. */
#define MD_FIELDS_MEMBER "__fields__"

/* Ends the name of an empty member, which keeps in being a sample that has only nulls. */
#define MD_NULL_ENDING "null"

/* In an ending, it stands for the extension that suits each image. */
#define MD_ANY_IMAGE "*"

enum {
    MD_MAX_ARCHIVE_FIELDS = 1024
};

typedef struct md_field_list {
    const md_field *fields;
    const char *const *endings; /* of each field's members, after "KEY."; or NULL */
    size_t count;
    const char *key_suffix; /* such as ".jpg", which most keys end with and names leave out */
} md_field_list;

/* Appends one line of JSON. */
void md_field_list_encode(const md_field_list *field_list, md_byte_writer *text);

/* What it points to is in `arena`. The message of an MD_ERROR_FORMAT lacks the file. */
md_status md_field_list_decode(const void *text, size_t size, md_arena *arena,
                               md_field_list *field_list, md_error *error);

/* The same for an archive's MD_FIELDS_MEMBER; a zeroed `field_list` stays so if it has none. */
md_status md_field_list_find(const md_members *members, md_readahead *ahead, md_arena *arena,
                             md_field_list *field_list, md_error *error);

#endif
