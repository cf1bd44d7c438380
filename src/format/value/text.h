/* Words and numbers in bytes that have no type. Any thread may call. */
#ifndef MD_FORMAT_VALUE_TEXT_H
#define MD_FORMAT_VALUE_TEXT_H

#include "base/cursor.h"

/* What comes before `separator`, which is passed over too. Both cursors fail if there is none. */
md_cursor md_cursor_until(md_cursor *cursor, char separator);

/* Passes over decimal digits, and gives their value times `sign`, which is 1 or -1. False if there
 * are none, or that does not fit. */
bool md_cursor_digits(md_cursor *cursor, int sign, int64_t *number);

/* Whether they are an int64 exactly as Python prints it: "007" is text. */
bool md_parse_decimal(md_cursor bytes, int64_t *integer);

/* UTF-8 with no control characters but tabs and line ends. */
bool md_is_printable(md_cursor bytes);

#endif
