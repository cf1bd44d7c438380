#include "base/utf8.h"

#include <stdint.h>

bool md_is_utf8(const void *text, size_t size) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = text;
    for (size_t i = 0; i < size;) {
        uint32_t code = bytes[i++];
        if (code < 0x80)
            continue;
        size_t more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
        if (code < 0xc0 || code > 0xf4 || more > size - i)
            return false;
        code &= 0x3fu >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((bytes[i] & 0xc0) != 0x80)
                return false;
            code = code << 6 | (bytes[i] & 0x3f);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
            return false;
    }
    return true;
}
