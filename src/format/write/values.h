/* From the arrays that a caller gives a writer to the values that formats store. */
#ifndef MD_FORMAT_WRITE_VALUES_H
#define MD_FORMAT_WRITE_VALUES_H

#include "format/rows.h"

/* Copies `given` into `arena` as the fields that format/writer.h promises, or says which cannot be
 * stored. */
md_status md_fields_normalise(const md_field *given, size_t count, md_arena *arena,
                              const md_field **fields, md_error *error);

/* `array`, which may be NULL, as a value of one of those fields. It points into the array or into
 * `arena`. One that does not suit the field is an MD_ERROR_ARGUMENT that names the field alone. */
md_status md_value_from_array(const md_field *field, const md_array *array, md_arena *arena,
                              md_value *value, md_error *error);

/* The text itself if it is UTF-8, or else a copy in `arena` with "%XX" for each byte above 127. It
 * is MD_VALUE_BAD when memory runs out. */
md_value md_text_to_utf8(const char *text, size_t size, md_arena *arena);

/* With one dimension. */
md_array md_array_of(md_type type, const void *elements, size_t size);

#endif
