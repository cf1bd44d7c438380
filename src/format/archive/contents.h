/* What a member's bytes mean, by its extension or its declared field. */
#ifndef MD_FORMAT_ARCHIVE_CONTENTS_H
#define MD_FORMAT_ARCHIVE_CONTENTS_H

#include "format/index/sample_index.h"
#include "storage/readahead.h"

/* What follows the last dot of a field's name or a member's ending, or all of it. */
const char *md_last_extension(const char *name);

/* The type of members whose name ends in this extension. */
md_type md_extension_type(const char *extension);
bool md_extension_is_json(const char *extension);

/* The extension that suits an image's bytes, and whether one is among those or ImageFolder's. */
const char *md_image_extension(md_value image);
bool md_extension_is_stored_image(const char *extension);

/* Whether its members spell an integer. */
bool md_field_is_decimal(const md_field *field);

/* If not, md_extent_contents takes NULL for its bytes. */
bool md_extent_needs_reading(const md_extent *extent);

/* A member's value from the bytes of its range: it points into them, or into
 * `arena` if they were compressed. One that is damaged or too large is MD_VALUE_BAD. */
md_status md_extent_contents(const md_extent *extent, const uint8_t *bytes, md_arena *arena,
                             md_value *contents, md_error *error);

/* The same, read through `ahead` unless they are at hand, and lasting as long as `arena`. */
md_status md_extent_load(const md_extent *extent, md_readahead *ahead, md_arena *arena,
                         md_value *contents, md_error *error);

/* Bytes as the decimal integer that they spell. */
md_value md_contents_integer(md_value contents);

/* A .npy file as a float, or as a list that points into it or into `arena`. */
md_status md_contents_numbers(md_value contents, const md_field *field, md_arena *arena,
                              md_value *value, md_error *error);

#endif
