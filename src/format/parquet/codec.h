/* Page compression. `codec` is an md_pq_codec. Any thread may call. */
#ifndef MD_FORMAT_PARQUET_CODEC_H
#define MD_FORMAT_PARQUET_CODEC_H

#include "base/cursor.h"
#include "base/error.h"

/* NULL if this build reads the codec; else what such a column is, and what to do about it. The
 * other calls take only codecs that it reads. */
const char *md_pq_codec_lack(int codec);

/* The most that `size` compressed bytes can stand for. */
uint64_t md_pq_codec_bound(int codec, uint32_t size);

/* Fails unless `input` yields exactly `size` bytes. Both sizes are under 2 GB. */
md_status md_pq_decompress(int codec, md_cursor input, uint8_t *output, size_t size,
                           md_error *error);

/* Tries to get the first `size` bytes from `input`, which may be cut short. LZ4 never succeeds. */
bool md_pq_decompress_start(int codec, md_cursor input, uint8_t *output, size_t size);

#endif
