/* The names of zip members, as UTF-8 with forward slashes. */
#ifndef MD_FORMAT_ZIP_NAME_H
#define MD_FORMAT_ZIP_NAME_H

#include "base/vector.h"

/* Replaces the contents of `name`, and terminates it. Bytes that are not UTF-8 are code page 437
 * (APPNOTE appendix D): most writers that use UTF-8 do not set the flag that says so. */
md_status md_zip_name(const uint8_t *stored, size_t size, bool is_from_windows, md_bytes *name,
                      md_error *error);

#endif
