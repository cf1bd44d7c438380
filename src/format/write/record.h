/* Samples as the MessagePack maps that format/records/reserved.h describes. */
#ifndef MD_FORMAT_WRITE_RECORD_H
#define MD_FORMAT_WRITE_RECORD_H

#include "format/value/packer.h"

/* Appends to `out`. A sample is a map of 1 + `count` pairs, and any that its caller adds. */
md_status md_record_put_pairs(md_byte_writer *out, const md_field *fields, size_t count,
                              md_value key, const md_value *values, md_error *error);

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
