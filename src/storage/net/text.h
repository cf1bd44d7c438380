/* Building the strings of a request. */
#ifndef MD_STORAGE_NET_TEXT_H
#define MD_STORAGE_NET_TEXT_H

#include "base/arena.h"

/* Owns strings. When memory runs out, it sets `failed` and gives "", so that a caller can build
 * many and check once. One thread at a time; a zeroed one is empty. */
typedef struct md_texts {
    md_arena arena;
    bool failed;
} md_texts;

const char *md_text(md_texts *texts, const char *format, ...) MD_PRINTF(2);

/* Percent-encodes all but letters, digits, "-._~" and the characters in `kept`. */
const char *md_text_escape(md_texts *texts, const char *text, const char *kept);

/* Undoes percent-encoding, but for "%00". */
const char *md_text_unescape(md_texts *texts, const char *text, bool plus_is_space);

const char *md_text_hex(md_texts *texts, const uint8_t *data, size_t size);
const char *md_text_base64(md_texts *texts, const char *text);

/* The start of something that a server said, with no control characters. */
const char *md_text_quote(md_texts *texts, const char *text);

/* Room for `size` characters and a terminator, all zero; or NULL. */
char *md_text_room(md_texts *texts, size_t size);

md_status md_texts_status(const md_texts *texts, md_error *error);
void md_texts_free(md_texts *texts);

/* Reads a decimal number below 2^63, and passes over it. */
bool md_text_number(const char **text, uint64_t *number);

#endif
