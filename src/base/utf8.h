#ifndef MD_BASE_UTF8_H
#define MD_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* By RFC 3629, section 4: no surrogates, no overlong forms, and nothing past U+10FFFF. */
bool md_is_utf8(const void *text, size_t size);

#endif
