/* Building strings in an arena. When memory runs out these give "", so that a caller can build many
 * and check once, with md_texts_status. */
#ifndef MD_BASE_TEXT_H
#define MD_BASE_TEXT_H

#include "base/arena.h"
#include "base/cursor.h"

static inline const char *md_text_or_empty(const char *text) {
    return text ? text : "";
}

#define md_text(texts, ...) md_text_or_empty(md_arena_printf(texts, __VA_ARGS__))

/* Percent-encodes all but letters, digits, "-._~" and the characters in `kept`. */
const char *md_text_escape(md_arena *texts, const char *text, const char *kept);

/* Undoes percent-encoding, but for "%00". */
const char *md_text_unescape(md_arena *texts, const char *text, bool plus_is_space);

const char *md_text_hex(md_arena *texts, const uint8_t *data, size_t size);
const char *md_text_base64(md_arena *texts, const void *data, size_t size);

/* The reverse, up to the first character that is no digit of it. */
md_cursor md_text_from_base64(md_arena *texts, md_cursor coded);

/* The start of something that a server said, with no control characters. */
const char *md_text_quote(md_arena *texts, const char *text);

/* Room for `size` characters and a terminator, all zero; or NULL. */
char *md_text_alloc(md_arena *texts, size_t size);

md_status md_texts_status(const md_arena *texts, md_error *error);

static inline bool md_text_starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether it is among `words`, which have spaces between them. */
bool md_text_is_one_of(const char *text, const char *words);

/* Reads a decimal number below 2^63, and passes over it. */
bool md_text_number(const char **text, uint64_t *number);

/* The nearest double, in any locale. False unless all of the text, which is under 1,200 characters,
 * is a number such as "-3", "5e-1" or ".5", with `point` for its decimal point. */
bool md_text_real(md_cursor text, char point, double *real);

#endif
