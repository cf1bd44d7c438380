/* MD5 (RFC 1321), as a checksum that servers know. Any thread may call. */
#ifndef MD_BASE_MD5_H
#define MD_BASE_MD5_H

#include <stddef.h>
#include <stdint.h>

enum {
    MD_MD5_BYTES = 16
};

void md_md5(const void *data, size_t size, uint8_t digest[MD_MD5_BYTES]);

#endif
