/* Writing samples as WebDataset members, which tar and zip share. */
#ifndef MD_FORMAT_ARCHIVE_WRITER_H
#define MD_FORMAT_ARCHIVE_WRITER_H

#include "format/archive/field_list.h"
#include "format/archive/json_fields.h"
#include "format/write/names.h"
#include "format/writer.h"

typedef struct md_member_writer md_member_writer;

/* Stores one member. Its name has under MD_MAX_PATH - 1 bytes. */
typedef md_status md_member_put_fn(md_member_writer *writer, const char *name, const void *data,
                                   size_t size, md_error *error);

/* A format's own struct begins with it. */
struct md_member_writer {
    md_store base;
    md_member_put_fn *put;
    md_names endings;   /* numbered like the fields */
    md_json_keys *json; /* for each field */
    char key_suffix[MD_MAX_KEY_SUFFIX + 1];
    md_seen keys;
    md_byte_writer name;
    md_arena arena;
};

/* For md_writer_format. */
md_status md_member_writer_open(md_member_writer *writer, md_member_put_fn *put, md_error *error);
md_status md_member_writer_write(md_store *base, md_value key, const md_value *values,
                                 md_error *error);

/* Stores MD_JSON_MEMBER, if there is JSON, and MD_FIELDS_MEMBER. */
md_status md_member_writer_finish(md_member_writer *writer, md_error *error);

void md_member_writer_close(md_member_writer *writer);

#endif
