/* Records have no schema: a census finds their fields, and the type that suits each.
 * One thread at a time; a zeroed census is empty. */
#ifndef MD_FORMAT_RECORDS_CENSUS_H
#define MD_FORMAT_RECORDS_CENSUS_H

#include "base/names.h"
#include "format/records/node.h"

enum {
    /* A sample may be stored as several records, its parts: "image-001" beside "label-001". */
    MD_RECORD_MAX_PARTS = 16,
    MD_SHARE_UNIT = 1024,
};

typedef struct md_record_field {
    md_field field;
    const char *path; /* for md_node_find */
    uint32_t part;
    uint32_t share; /* of its record's size that a value takes in memory, in MD_SHARE_UNITs */
} md_record_field;

typedef MD_VECTOR(md_record_field) md_record_fields;

typedef struct md_census {
    md_names paths; /* each after a letter for its part */
    MD_VECTOR(struct md_tally) tallies;
    uint64_t record_bytes[MD_RECORD_MAX_PARTS];
    uint64_t tuple_size; /* the longest */
} md_census;

/* Takes in a record of `size` bytes. */
md_status md_census_add(md_census *census, uint32_t part, const md_record *record, size_t size,
                        md_error *error);

/* Appends the fields seen so far, but not those that were always null. `part_names` is NULL where
 * a sample is one record. Their strings last as long as the census. */
md_status md_census_fields(md_census *census, const char *const *part_names,
                           md_record_fields *fields, md_error *error);

void md_census_free(md_census *census);

#endif
