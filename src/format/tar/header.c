#include "format/tar/header.h"

#include "format/value/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MODE_AT = 100,
    SIZE_AT = 124,
    SIZE_BYTES = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_BYTES = 8,
    TYPE_AT = 156,
    LINK_AT = 157,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    BINARY_MARK = 0x80, /* GNU: the rest of the field is a big-endian number */
};
#define LARGEST_OCTAL_SIZE UINT64_C(077777777777)

static bool parse_number(const uint8_t *field, size_t size, uint64_t *number) {
    md_cursor cursor = md_cursor_over(field, size);
    *number = 0;
    if (field[0] == BINARY_MARK && size == SIZE_BYTES) {
        bool fits = md_cursor_be(&cursor, 4) == (uint64_t)BINARY_MARK << 24;
        *number = md_cursor_be(&cursor, 8);
        return fits && *number <= INT64_MAX;
    }
    while (md_cursor_match(&cursor, " ", 1))
        continue;
    while (cursor.left > 0 && cursor.at[0] >= '0' && cursor.at[0] <= '7')
        *number = *number * 8 + (md_cursor_byte(&cursor) - '0');
    return cursor.left == 0 || cursor.at[0] == '\0' || cursor.at[0] == ' ';
}

/* Some old writers added the bytes as signed ones, which `high_bytes` accounts for. */
static uint32_t add_up(const uint8_t *block, uint32_t *high_bytes) {
    uint32_t sum = CHECKSUM_BYTES * ' ', high = 0;
    for (size_t i = 0; i < MD_TAR_BLOCK; i++) {
        sum += block[i];
        high += block[i] >> 7;
    }
    for (size_t i = CHECKSUM_AT; i < CHECKSUM_AT + CHECKSUM_BYTES; i++) {
        sum -= block[i];
        high -= block[i] >> 7;
    }
    *high_bytes = high;
    return sum;
}

static char *copy_text(char *to, const uint8_t *field, size_t size) {
    to = mempcpy(to, field, strnlen((const char *)field, size));
    *to = '\0';
    return to;
}

bool md_tar_header_parse(const uint8_t block[MD_TAR_BLOCK], md_tar_header *header) {
    uint64_t checksum;
    uint32_t high_bytes, sum = add_up(block, &high_bytes);
    if (!parse_number(block + CHECKSUM_AT, CHECKSUM_BYTES, &checksum) || checksum == 0 ||
        (checksum != sum && checksum != sum - 256 * high_bytes) ||
        !parse_number(block + SIZE_AT, SIZE_BYTES, &header->size))
        return false;
    header->type = (char)block[TYPE_AT];
    char *name = header->name;
    /* GNU's magic is "ustar  ", and it keeps other things where the prefix would be. */
    if (memcmp(block + MAGIC_AT, "ustar", sizeof "ustar") == 0 && block[PREFIX_AT]) {
        name = copy_text(name, block + PREFIX_AT, MD_TAR_PREFIX_BYTES);
        *name++ = '/';
    }
    copy_text(name, block, MD_TAR_NAME_BYTES);
    copy_text(header->link, block + LINK_AT, MD_TAR_NAME_BYTES);
    return true;
}

void md_tar_header_make(uint8_t block[MD_TAR_BLOCK], char type, const char *name, uint64_t size) {
    /* The mode, the two owners, the size and the time. */
    static const char numbers[] = "0000644\0"
                                  "0000000\0"
                                  "0000000\0"
                                  "00000000000\0"
                                  "00000000000";
    static const uint8_t magic[] = {'u', 's', 't', 'a', 'r', 0, '0', '0'};
    memset(block, 0, MD_TAR_BLOCK);
    memcpy(block, name, strnlen(name, MD_TAR_NAME_BYTES));
    memcpy(block + MODE_AT, numbers, sizeof numbers);
    if (size <= LARGEST_OCTAL_SIZE) {
        snprintf((char *)block + SIZE_AT, SIZE_BYTES, "%011" PRIo64, size);
    } else {
        uint64_t big_endian = __builtin_bswap64(size);
        memset(block + SIZE_AT, 0, SIZE_BYTES);
        block[SIZE_AT] = BINARY_MARK;
        memcpy(block + SIZE_AT + 4, &big_endian, sizeof big_endian);
    }
    block[TYPE_AT] = (uint8_t)type;
    memcpy(block + MAGIC_AT, magic, sizeof magic);
    uint32_t high_bytes;
    snprintf((char *)block + CHECKSUM_AT, CHECKSUM_BYTES - 1, "%06o",
             add_up(block, &high_bytes) & 0777777);
    block[CHECKSUM_AT + CHECKSUM_BYTES - 1] = ' ';
}

bool md_tar_block_is_zero(const uint8_t block[MD_TAR_BLOCK]) {
    return block[0] == 0 && memcmp(block, block + 1, MD_TAR_BLOCK - 1) == 0;
}

bool md_tar_decimal(md_cursor digits, uint64_t *number) {
    return md_cursor_digits(&digits, 1, (int64_t *)number) && digits.left == 0;
}

bool md_tar_pax_next(md_cursor *records, md_cursor *key, md_cursor *value) {
    md_cursor digits = md_cursor_until(records, ' ');
    uint64_t size;
    if (!md_tar_decimal(digits, &size) || size < digits.left + 2)
        return false;
    *value = md_cursor_split(records, size - digits.left - 2);
    *key = md_cursor_until(value, '=');
    return md_cursor_byte(records) == '\n' && !value->failed;
}
