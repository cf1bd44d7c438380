/* Records have no schema: their fields are found by looking at them all. One thread at a time. */
#ifndef MD_FORMAT_RECORDS_FIELDS_H
#define MD_FORMAT_RECORDS_FIELDS_H

#include "format/index/sample_index.h"
#include "format/value/inference.h"

/* A zeroed one has seen no record; md_inference_free on its member ends it. */
typedef struct md_record_fields {
    md_schema_inference inference; /* each path follows a letter for its part */
    uint64_t record_bytes[MD_RECORD_MAX_PARTS];
    uint64_t tuple_size; /* the longest */
} md_record_fields;

/* Takes in a record of `size` bytes. */
md_status md_record_fields_add(md_record_fields *fields, uint32_t part, const md_record *record,
                               size_t size, md_error *error);

/* Gives `schema` its key's path and the fields seen so far, but not those that were always null.
 * `part_names` is NULL where a sample is one record. Their strings last as long as `fields`. */
md_status md_record_fields_list(md_record_fields *fields, const char *const *part_names,
                                md_index_schema *schema, md_error *error);

#endif
