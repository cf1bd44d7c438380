/* One member of a zip, from its local header on. */
#ifndef MD_FORMAT_ZIP_MEMBER_H
#define MD_FORMAT_ZIP_MEMBER_H

#include "format/index/sample_index.h"
#include "format/zip/spec.h"

/* What md_extent.crc holds: the checksum of a member's contents, mixed with that of its stored
 * name. So a read also checks that the directory and the local header agree on the name. */
uint32_t md_zip_member_crc(uint32_t contents_crc, const uint8_t *name, size_t name_size);

/* As md_extent_contents, whose size limit has been checked. */
md_status md_zip_member_unpack(const md_extent *extent, const uint8_t *bytes, md_arena *arena,
                               md_value *contents, md_error *error);

#endif
