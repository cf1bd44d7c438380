/* One list of fields for shards that may not quite agree. */
#ifndef MD_FORMAT_SCHEMA_H
#define MD_FORMAT_SCHEMA_H

#include "base/names.h"
#include "format/format.h"

typedef struct md_joint_schema {
    MD_VECTOR(md_field) fields;
    md_names names; /* numbered like the fields */
    md_arena arena;
} md_joint_schema;

/* Fills a zeroed schema, which borrows from the shards. Fields are matched by name. Numbers of
 * different types widen, integers beside text become text, lists beside nested values are nested,
 * and different class lists are merged; any other disagreement makes the field unsupported. Free it
 * after a failure too. */
md_status md_joint_schema_join(md_joint_schema *schema, md_shard *const *shards, size_t count,
                               md_error *error);

void md_joint_schema_free(md_joint_schema *schema);

/* The joined field called `name`, or NULL. */
const md_field *md_joint_schema_find(const md_joint_schema *schema, const char *name);

/* The shard's column for a joined field, or MD_COLUMN_ABSENT. */
int md_joint_schema_column(const md_field *field, const md_shard *shard);

/* Whether values that a shard gives as `own` need md_joint_schema_convert to become `joined`. */
bool md_joint_schema_differs(const md_field *joined, const md_field *own);

/* Converts one column of rows that no other thread has yet. */
md_status md_joint_schema_convert(const md_field *joined, const md_field *own, md_rows *rows,
                                  size_t column, md_error *error);

#endif
