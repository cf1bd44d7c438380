#include "image/jpeg/unstuff.h"

enum {
    ESCAPE = 0xff,
    FIRST_RESTART = 0xd0,
    RESTART_MARKERS = 8,
};

size_t md_unstuff(md_cursor *scan, uint8_t *to) {
    static const uint8_t stuffed[] = {ESCAPE, 0};
    md_cursor rest = *scan;
    size_t size = 0;
    for (;;) {
        const uint8_t *escape = memchr(rest.at, ESCAPE, rest.left);
        size_t run = escape ? (size_t)(escape - rest.at) : rest.left;
        memcpy(to + size, rest.at, run);
        md_cursor_take(&rest, run);
        size += run;
        if (!md_cursor_match(&rest, stuffed, sizeof stuffed))
            break;
        to[size++] = ESCAPE;
    }
    *scan = rest;
    return size;
}

bool md_unstuff_restart(md_cursor *scan, size_t interval) {
    const uint8_t marker[] = {ESCAPE, FIRST_RESTART + interval % RESTART_MARKERS};
    return md_cursor_match(scan, marker, sizeof marker);
}
