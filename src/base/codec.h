/* Decompressing a block of known size. `codec` is an md_codec. Any thread may call. */
#ifndef MD_BASE_CODEC_H
#define MD_BASE_CODEC_H

#include "base/cursor.h"
#include "base/error.h"

/* In the order of their numbers in Parquet. */
enum md_codec {
    MD_CODEC_NONE,
    MD_CODEC_SNAPPY,
    MD_CODEC_GZIP,
    MD_CODEC_LZO,
    MD_CODEC_BROTLI,
    MD_CODEC_LZ4, /* in Hadoop's frames, or raw */
    MD_CODEC_ZSTD,
    MD_CODEC_LZ4_RAW,
    MD_CODEC_LZ4_FRAME, /* Arrow's; Parquet has no number for it, nor for the next */
    MD_CODEC_ZLIB,
    MD_CODEC_DEFLATE, /* with no header */
};

/* NULL if this build reads the codec; else what such data is, and what to do about it. The
 * other calls take only codecs that it reads. */
const char *md_codec_refusal(int codec);

/* The most that `size` compressed bytes can stand for. */
uint64_t md_codec_bound(int codec, uint32_t size);

/* Fails unless `input` yields exactly `size` bytes. For LZ4, both sizes are under 2 GB. */
md_status md_decompress(int codec, md_cursor input, uint8_t *output, size_t size, md_error *error);

/* Tries to get the first `size` bytes from `input`, which may be cut short. Only for Parquet's
 * codecs, of which LZ4 never succeeds. */
bool md_decompress_start(int codec, md_cursor input, uint8_t *output, size_t size);

#endif
