/* The keys inside JSON members, as fields: "json.label", "json.box.width". */
#ifndef MD_FORMAT_MEMBERS_JSON_FIELDS_H
#define MD_FORMAT_MEMBERS_JSON_FIELDS_H

#include "base/json.h"
#include "format/members/catalog.h"

enum {
    MD_JSON_EXAMPLES = 32 /* documents from which a member's keys and types are learnt */
};

/* Adds a field for each key that some of `examples`, which are the contents of the field `parent`,
 * give a value. Malformed examples are passed over. Names go in `arena`. */
md_status md_json_fields_add(md_schema *schema, size_t parent, const md_value *examples,
                             size_t count, md_arena *arena, md_error *error);

/* The value of `field` in a document; `path` is what follows the member's name and its dot. */
md_status md_json_field_read(md_json document, const char *path, const md_field *field,
                             md_arena *arena, md_value *value, md_error *error);

#endif
