/* SHA-256 (FIPS 180-4) and its HMAC (RFC 2104). Any thread may call. */
#ifndef MD_BASE_SHA256_H
#define MD_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

typedef struct md_digest {
    uint8_t bytes[32];
} md_digest;

md_digest md_sha256(const void *data, size_t size);
md_digest md_hmac_sha256(const void *key, size_t key_size, const void *data, size_t size);

#endif
