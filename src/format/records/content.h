/* What untyped bytes hold. */
#ifndef MD_FORMAT_RECORDS_CONTENT_H
#define MD_FORMAT_RECORDS_CONTENT_H

#include "base/cursor.h"

/* Whether they begin as an image file does. */
bool md_content_is_image(md_cursor bytes);

bool md_content_is_utf8(md_cursor bytes);

/* UTF-8 with no control characters but tabs and line ends. */
bool md_content_is_printable(md_cursor bytes);

/* Whether they are an int64 exactly as Python prints it: "007" is text. */
bool md_content_is_decimal(md_cursor bytes, int64_t *integer);

#endif
