/* The keys inside JSON members, as fields: "json.label", "json.box.width". */
#ifndef MD_FORMAT_ARCHIVE_JSON_FIELDS_H
#define MD_FORMAT_ARCHIVE_JSON_FIELDS_H

#include "base/json.h"
#include "format/index/sample_index.h"
#include "format/value/inference.h"

/* Our own archives list the keys in this member, so that opening them reads no other. */
#define MD_JSON_MEMBER "__json__"

/* The keys of one field's members. One thread at a time; a zeroed one has seen none. */
typedef struct md_json_keys {
    md_schema_inference inference;
    MD_VECTOR(size_t) at_depth; /* how many of the keys lie that many objects down */
} md_json_keys;

/* Whether a field's keys are fields too. */
bool md_field_holds_json(const md_field *field);

/* Takes in one member of the field called `parent`. A malformed one is passed over. */
md_status md_json_keys_add(md_json_keys *keys, const char *parent, md_value member,
                           md_error *error);

/* Adds a field for each key that had a value, with its name in `arena`. */
md_status md_json_keys_to_fields(const md_json_keys *keys, md_index_schema *schema, size_t parent,
                                 md_arena *arena, md_error *error);

void md_json_keys_free(md_json_keys *keys);

/* The value of `field` in a document; `path` is what follows the member's name and its dot. */
md_status md_json_field_read(md_json document, const char *path, const md_field *field,
                             md_arena *arena, md_value *value, md_error *error);

#endif
