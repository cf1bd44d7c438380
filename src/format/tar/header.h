/* The 512-byte headers of POSIX's ustar and pax formats, and GNU's. */
#ifndef MD_FORMAT_TAR_HEADER_H
#define MD_FORMAT_TAR_HEADER_H

#include "base/cursor.h"

enum {
    MD_TAR_BLOCK = 512,
    MD_TAR_NAME_BYTES = 100,
    MD_TAR_PREFIX_BYTES = 155,
};

typedef struct md_tar_header {
    char type;
    uint64_t size;
    char name[MD_TAR_PREFIX_BYTES + 1 + MD_TAR_NAME_BYTES + 1];
    char link[MD_TAR_NAME_BYTES + 1];
} md_tar_header;

/* False if the block is no header: its checksum is wrong, or its size is no number. */
bool md_tar_header_parse(const uint8_t block[MD_TAR_BLOCK], md_tar_header *header);

/* A ustar header with no owner and no time. `name` is cut to MD_TAR_NAME_BYTES. */
void md_tar_header_make(uint8_t block[MD_TAR_BLOCK], char type, const char *name, uint64_t size);

bool md_tar_block_is_zero(const uint8_t block[MD_TAR_BLOCK]);

/* Takes the next "LENGTH key=value\n" from a pax header. False if it is malformed. */
bool md_tar_pax_next(md_cursor *records, md_cursor *key, md_cursor *value);

/* False unless all of `digits` is a decimal number below 2^63. */
bool md_tar_decimal(md_cursor digits, uint64_t *number);

/* `size` must be below 2^63. */
static inline uint64_t md_tar_padded(uint64_t size) {
    return (size + MD_TAR_BLOCK - 1) / MD_TAR_BLOCK * MD_TAR_BLOCK;
}

#endif
