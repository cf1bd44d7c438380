/* The CRC-32 of zlib, zip, PNG and Parquet. Any thread may call. */
#ifndef MD_BASE_CRC_H
#define MD_BASE_CRC_H

#include <libdeflate.h>

/* Continues `crc`, which is 0 at first, over more bytes. `data` may be NULL if there are none. */
static inline uint32_t md_crc32(uint32_t crc, const void *data, size_t size) {
    return size ? libdeflate_crc32(crc, data, size) : crc;
}

#endif
