/* Finding the types of fields that have none declared, in records and in JSON. A field has the type
 * of most of its values, and the others are bad samples. One thread at a time. */
#ifndef MD_FORMAT_VALUE_INFERENCE_H
#define MD_FORMAT_VALUE_INFERENCE_H

#include "base/names.h"
#include "format/value/node.h"

/* Of equally common ones, the first counts. */
typedef enum md_family {
    MD_FAMILY_NUMBER,
    MD_FAMILY_STRING,
    MD_FAMILY_BOOLEAN,
    MD_FAMILY_NUMBER_LIST,
    MD_FAMILY_BOOLEAN_LIST,
    MD_FAMILY_NESTED, /* any other list */
    MD_FAMILY_OTHER,
    MD_FAMILY_COUNT
} md_family;

/* A set of md_node_kinds has the bit 1 << kind for each, and this one for a negative integer. */
#define MD_KINDS_NEGATIVE (1U << MD_NODE_NULL)

/* What the values of one field were. */
typedef struct md_field_stats {
    /* In JSON, booleans are no numbers, and empty lists count with the commonest others. In
     * records, empty lists count only where there is nothing else. */
    bool is_json;
    uint64_t counts[MD_FAMILY_COUNT], empty_lists;
    uint64_t maps; /* which have fields of their own, and so count only where there is no more */
    unsigned kinds[MD_FAMILY_COUNT];
    uint64_t blobs, arrays, images; /* strings that are no text, and two sorts of those */
    const char *other;              /* what the first of MD_FAMILY_OTHER was */
    /* For the caller. */
    size_t depth;     /* in JSON objects */
    bool is_position; /* in a tuple */
    uint64_t bytes;   /* that the values take in memory */
} md_field_stats;

/* A zeroed one has seen no field. */
typedef struct md_schema_inference {
    md_names paths;
    MD_VECTOR(md_field_stats) stats; /* numbered like the paths */
} md_schema_inference;

/* NULL for a new field. It is good until another is added. */
md_field_stats *md_inference_find(const md_schema_inference *inference, md_cursor path);

/* Adds a new field, whose `stats` begin as `first`. */
md_status md_inference_add(md_schema_inference *inference, md_cursor path, md_field_stats first,
                           md_field_stats **stats, md_error *error);
void md_inference_free(md_schema_inference *inference);

/* Counts a value that is not null, by its kind or those of its items. `other` describes it in case
 * no field can hold it. Returns its family. */
md_family md_field_stats_count(md_field_stats *stats, unsigned kinds, bool is_list,
                               const char *other);

/* Gives `field` all but a name. False if it never had a value. */
bool md_field_stats_type(md_field_stats stats, md_field *field);

#endif
