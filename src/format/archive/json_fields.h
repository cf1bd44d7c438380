/* Reading the keys inside JSON members, as fields: "json.label", "json.box.width". */
#ifndef MD_FORMAT_ARCHIVE_JSON_FIELDS_H
#define MD_FORMAT_ARCHIVE_JSON_FIELDS_H

#include "base/json.h"
#include "format/archive/catalog.h"

/* The value of `field` in a document; `path` is what follows the member's name and its dot. */
md_status md_json_field_read(md_json document, const char *path, const md_field *field,
                             md_arena *arena, md_value *value, md_error *error);

#endif
