#include "format/records/content.h"

#include "base/numbers.h"

#define SIGNATURE(offset, bytes)                                                                   \
    { offset, sizeof(bytes) - 1, bytes }

static bool has_at(md_cursor bytes, size_t offset, const char *expected, size_t size) {
    md_cursor_take(&bytes, offset);
    return md_cursor_match(&bytes, expected, size);
}

bool md_content_is_image(md_cursor bytes) {
    static const struct {
        size_t offset, size;
        const char *bytes;
    } signatures[] = {
        SIGNATURE(0, "\xff\xd8\xff"), SIGNATURE(0, "\x89PNG"),  SIGNATURE(8, "WEBPVP8"),
        SIGNATURE(0, "GIF87a"),       SIGNATURE(0, "GIF89a"),   SIGNATURE(0, "II*\0"),
        SIGNATURE(0, "MM\0*"),        SIGNATURE(4, "ftypavif"), SIGNATURE(4, "jP  \r\n"),
    };
    for (size_t i = 0; i < MD_COUNT_OF(signatures); i++)
        if (has_at(bytes, signatures[i].offset, signatures[i].bytes, signatures[i].size))
            return true;
    return has_at(bytes, 0, "BM", 2) && has_at(bytes, 6, "\0\0\0\0", 4);
}

/* RFC 3629, section 4. */
bool md_content_is_utf8(md_cursor bytes) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < bytes.left;) {
        uint32_t code = bytes.at[i++];
        if (code < 0x80)
            continue;
        size_t more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
        if (code < 0xc0 || code > 0xf4 || more > bytes.left - i)
            return false;
        code &= 0x3fu >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((bytes.at[i] & 0xc0) != 0x80)
                return false;
            code = code << 6 | (bytes.at[i] & 0x3f);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
            return false;
    }
    return true;
}

bool md_content_is_printable(md_cursor bytes) {
    for (size_t i = 0; i < bytes.left; i++)
        if (bytes.at[i] < ' ' && bytes.at[i] != '\t' && bytes.at[i] != '\n' && bytes.at[i] != '\r')
            return false;
    return md_content_is_utf8(bytes);
}

bool md_content_is_decimal(md_cursor bytes, int64_t *integer) {
    int sign = md_cursor_match(&bytes, "-", 1) ? -1 : 1;
    if (!bytes.left || (*bytes.at == '0' && (bytes.left > 1 || sign < 0)))
        return false;
    int64_t sum = 0;
    while (bytes.left) {
        int digit = md_cursor_byte(&bytes) - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, sign * digit, &sum))
            return false;
    }
    *integer = sum;
    return true;
}
