#include "storage/s3/xml.h"

#include "base/numbers.h"

#include <stdlib.h>

static bool pass_over(md_cursor *cursor, char mark) {
    const uint8_t *found = cursor->left ? memchr(cursor->at, mark, cursor->left) : NULL;
    return found && md_cursor_take(cursor, (size_t)(found - cursor->at) + 1);
}

static bool match_name(md_cursor *cursor, const char *name) {
    return md_cursor_match(cursor, name, strlen(name)) && cursor->left &&
           strchr("> \t\r\n", *cursor->at) && pass_over(cursor, '>');
}

bool md_xml_next(md_cursor *document, const char *name, md_cursor *contents) {
    do {
        if (!pass_over(document, '<'))
            return false;
    } while (!match_name(document, name));
    const uint8_t *start = document->at;
    while (pass_over(document, '<')) {
        const uint8_t *end = document->at - 1;
        if (md_cursor_match(document, "/", 1) && match_name(document, name)) {
            *contents = md_cursor_over(start, (size_t)(end - start));
            return true;
        }
    }
    return false;
}

/* After "&". Servers write other characters than ASCII as they are, so those are left alone. */
static char entity(md_cursor *cursor) {
    static const char *const named[] = {"&amp;", "<lt;", ">gt;", "\"quot;", "'apos;"};
    for (size_t i = 0; i < MD_COUNT_OF(named); i++) {
        if (md_cursor_match(cursor, named[i] + 1, strlen(named[i] + 1)))
            return named[i][0];
    }
    char text[8] = "", *end;
    memcpy(text, cursor->at, MD_MIN(cursor->left, sizeof text - 1));
    long code = text[1] == 'x' ? strtol(text + 2, &end, 16) : strtol(text + 1, &end, 10);
    if (text[0] != '#' || *end != ';' || code < 1 || code > 127)
        return '&';
    md_cursor_take(cursor, (size_t)(end - text) + 1);
    return (char)code;
}

const char *md_xml_text(md_arena *texts, md_cursor document, const char *name) {
    md_cursor contents;
    char *text =
        md_xml_next(&document, name, &contents) ? md_text_alloc(texts, contents.left) : NULL;
    for (char *end = text; end && contents.left; end++) {
        *end = (char)md_cursor_byte(&contents);
        if (*end == '&')
            *end = entity(&contents);
    }
    return text ? text : "";
}
