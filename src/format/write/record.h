/* Samples as the MessagePack maps that format/records/reserved.h describes. */
#ifndef MD_FORMAT_WRITE_RECORD_H
#define MD_FORMAT_WRITE_RECORD_H

#include "base/byte_writer.h"
#include "format/rows.h"

/* These append to `out`. A sample is a map of 1 + `count` pairs, and any that its caller adds. */
void md_record_put_map(md_byte_writer *out, size_t pairs);
void md_record_put_text(md_byte_writer *out, const char *text);
md_status md_record_put_pairs(md_byte_writer *out, const md_field *fields, size_t count,
                              md_value key, const md_value *values, md_error *error);

enum {
    MD_RECORD_WIDE_BYTES = 9
};

/* A count, in MD_RECORD_WIDE_BYTES whatever its value. */
void md_record_put_wide(md_byte_writer *out, uint64_t count);

/* What is stored once, beside the samples. */
typedef struct md_record_extras {
    const char *keys[2];
    size_t count;
    const md_field *label;
} md_record_extras;

/* Fills a zeroed one. Refuses fields whose classes would be lost. */
md_status md_record_extras_of(const md_field *fields, size_t count, md_record_extras *extras,
                              md_error *error);

/* The value for one of its keys. */
void md_record_put_extra(md_byte_writer *out, const md_record_extras *extras, size_t index);

#endif
