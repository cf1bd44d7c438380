/* Samples as the MessagePack maps that format/records/reserved.h describes. */
#ifndef MD_FORMAT_WRITE_RECORD_H
#define MD_FORMAT_WRITE_RECORD_H

#include "base/byte_writer.h"
#include "format/rows.h"

/* The field whose classes a record file can name, or NULL. */
const md_field *md_record_classed_field(const md_field *fields, size_t count);

/* Refuses fields whose classes would be lost. */
md_status md_record_check_fields(const md_field *fields, size_t count, md_error *error);

/* These append to `out`. A sample is a map of 1 + `count` pairs, and any that its caller adds. */
void md_record_put_map(md_byte_writer *out, size_t pairs);
void md_record_put_text(md_byte_writer *out, const char *text);
void md_record_put_classes(md_byte_writer *out, const md_field *field);
md_status md_record_put_pairs(md_byte_writer *out, const md_field *fields, size_t count,
                              md_value key, const md_value *values, md_error *error);

enum {
    MD_RECORD_WIDE_BYTES = 9
};

/* A count, in MD_RECORD_WIDE_BYTES whatever its value. */
void md_record_put_wide(md_byte_writer *out, uint64_t count);

/* Whether MD_RECORD_EXIF_ROTATE is to be stored, and its value. */
bool md_record_rotates(const md_field *fields, size_t count);
void md_record_put_true(md_byte_writer *out);

#endif
