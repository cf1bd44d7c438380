/* One member of a zip: its name, and its contents. */
#ifndef MD_FORMAT_ZIP_MEMBER_H
#define MD_FORMAT_ZIP_MEMBER_H

#include "format/index/sample_index.h"
#include "format/zip/spec.h"

/* Makes `name` terminated UTF-8 with forward slashes. Bytes that are not UTF-8 are code page 437
 * (APPNOTE appendix D): most writers that use UTF-8 do not set the flag that says so. */
md_status md_zip_name(const uint8_t *stored, size_t size, bool is_from_windows, md_bytes *name,
                      md_error *error);

/* What md_extent.crc holds: the checksum of a member's contents, mixed with that of its stored
 * name. So a read also checks that the directory and the local header agree on the name. */
uint32_t md_zip_member_crc(uint32_t contents_crc, const uint8_t *name, size_t name_size);

/* As md_extent_contents, whose size limit has been checked. */
md_status md_zip_member_unpack(const md_extent *extent, const uint8_t *bytes, md_arena *arena,
                               md_value *contents, md_error *error);

#endif
