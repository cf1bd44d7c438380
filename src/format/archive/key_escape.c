#include "format/archive/key_escape.h"

#include "base/cursor.h"
#include "format/write/names.h"

#include <ctype.h>
#include <stdlib.h>

/* Ends the name of a key that lacks the suffix. */
#define NO_SUFFIX_MARK "%$"

void md_member_key_encode(md_byte_writer *name, md_value key, const char *key_suffix) {
    size_t suffix_size = strlen(key_suffix);
    const uint8_t *part = key.data, *end = key.data + key.size;
    bool has_suffix =
        key.size >= suffix_size && memcmp(end - suffix_size, key_suffix, suffix_size) == 0;
    end -= has_suffix ? suffix_size : 0;
    for (const uint8_t *slash; (slash = memchr(part, '/', (size_t)(end - part)));
         part = slash + 1) {
        md_put_path_part(name, part, (size_t)(slash - part), "");
        md_put_bytes(name, "/", 1);
    }
    md_put_path_part(name, part, (size_t)(end - part), ".");
    md_put_bytes(name, NO_SUFFIX_MARK, has_suffix ? 0 : strlen(NO_SUFFIX_MARK));
}

size_t md_member_key_decode(const char *name, size_t size, const char *key_suffix, char *key) {
    size_t used = 0;
    for (md_cursor text = md_cursor_over(name, size); text.left > 0;) {
        if (text.at[0] != '%') {
            key[used++] = (char)md_cursor_byte(&text);
        } else if (md_cursor_match(&text, MD_REPEAT_MARK, strlen(MD_REPEAT_MARK))) {
            break;
        } else if (md_cursor_match(&text, NO_SUFFIX_MARK, strlen(NO_SUFFIX_MARK))) {
            key_suffix = "";
        } else if (text.left >= 3 && isxdigit(text.at[1]) && isxdigit(text.at[2])) {
            key[used++] = (char)strtol((char[]){(char)text.at[1], (char)text.at[2], 0}, NULL, 16);
            md_cursor_take(&text, 3);
        } else {
            md_cursor_take(&text, 1);
        }
    }
    for (; *key_suffix; key_suffix++)
        key[used++] = *key_suffix;
    return used;
}
