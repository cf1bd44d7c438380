#include "format/value/text.h"

#include "base/utf8.h"

md_cursor md_cursor_until(md_cursor *cursor, char separator) {
    const uint8_t *end = cursor->left ? memchr(cursor->at, separator, cursor->left) : NULL;
    md_cursor part = md_cursor_split(cursor, end ? (uint64_t)(end - cursor->at) : UINT64_MAX);
    md_cursor_take(cursor, 1);
    return part;
}

bool md_cursor_digits(md_cursor *cursor, int sign, int64_t *number) {
    size_t before = cursor->left;
    for (*number = 0; cursor->left && *cursor->at >= '0' && *cursor->at <= '9';) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, sign * (md_cursor_byte(cursor) - '0'), number))
            return false;
    }
    return cursor->left < before;
}

bool md_parse_decimal(md_cursor bytes, int64_t *integer) {
    int sign = md_cursor_match(&bytes, "-", 1) ? -1 : 1;
    if (!bytes.left || (*bytes.at == '0' && (bytes.left > 1 || sign < 0)))
        return false;
    return md_cursor_digits(&bytes, sign, integer) && bytes.left == 0;
}

bool md_is_printable(md_cursor bytes) {
    for (size_t i = 0; i < bytes.left; i++)
        if (bytes.at[i] < ' ' && bytes.at[i] != '\t' && bytes.at[i] != '\n' && bytes.at[i] != '\r')
            return false;
    return md_is_utf8(bytes.at, bytes.left);
}
