/* What a member's bytes mean, by its extension or its declared field. */
#ifndef MD_FORMAT_ARCHIVE_CONTENTS_H
#define MD_FORMAT_ARCHIVE_CONTENTS_H

#include "format/archive/catalog.h"
#include "format/archive/window.h"

/* The type of members whose name ends in this extension. */
md_type md_extension_type(const char *extension);
bool md_extension_is_json(const char *extension);

/* If not, md_place_contents takes NULL for its bytes. */
bool md_place_needs_reading(const md_place *place);

/* A member's value from the `place->extent` bytes at its offset: it points into them, or into
 * `arena` if they were compressed. One that is damaged or too large is MD_VALUE_BAD. */
md_status md_place_contents(const md_place *place, const uint8_t *bytes, md_arena *arena,
                            md_value *contents, md_error *error);

/* The same, read through `window` unless they are at hand, and lasting as long as `arena`. */
md_status md_place_load(const md_place *place, md_window *window, md_arena *arena,
                        md_value *contents, md_error *error);

/* Bytes as the decimal integer that they spell. */
md_value md_contents_integer(md_value contents);

/* A .npy file as a float, or as a list that points into it or into `arena`. */
md_status md_contents_numbers(md_value contents, const md_field *field, md_arena *arena,
                              md_value *value, md_error *error);

#endif
