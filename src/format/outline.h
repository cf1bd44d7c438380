/* A shard's outline: as bytes, its fields and all else that many shards have in common. */
#ifndef MD_FORMAT_OUTLINE_H
#define MD_FORMAT_OUTLINE_H

#include "base/byte_writer.h"
#include "format/format.h"

void md_outline_encode(const md_shard *shard, md_byte_writer *out);

/* Gives those to `shard`, which then borrows from `bytes` and `arena`. It trusts nothing in them.
 */
md_status md_outline_decode(md_cursor bytes, md_arena *arena, md_shard *shard, md_error *error);

/* Equal for equal fields. */
md_status md_fields_hash(const md_field *fields, size_t count, uint64_t *hash, md_error *error);

#endif
