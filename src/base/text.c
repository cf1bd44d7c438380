#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_QUOTE = 300
};

char *md_text_alloc(md_arena *texts, size_t size) {
    return md_arena_zeroed(texts, size + 1, 1);
}

static bool is_unreserved(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           strchr("-._~", c);
}

const char *md_text_escape(md_arena *texts, const char *text, const char *kept) {
    char *escaped = md_text_alloc(texts, 3 * strlen(text));
    for (char *end = escaped; end && *text; text++) {
        if (is_unreserved(*text) || strchr(kept, *text))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (uint8_t)*text);
    }
    return md_text_or_empty(escaped);
}

const char *md_text_unescape(md_arena *texts, const char *text, bool plus_is_space) {
    char *plain = md_text_alloc(texts, strlen(text));
    for (char *end = plain; end && *text; end++) {
        char digits[3] = "";
        if (*text == '%' && text[1])
            memcpy(digits, text + 1, 2);
        long code = strspn(digits, "0123456789abcdefABCDEF") == 2 ? strtol(digits, NULL, 16) : 0;
        *end = (char)(code ? code : *text == '+' && plus_is_space ? ' ' : *text);
        text += code ? 3 : 1;
    }
    return md_text_or_empty(plain);
}

const char *md_text_hex(md_arena *texts, const uint8_t *data, size_t size) {
    char *hex = md_text_alloc(texts, 2 * size);
    for (size_t i = 0; hex && i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[i % 2 ? data[i / 2] & 15 : data[i / 2] >> 4];
    return md_text_or_empty(hex);
}

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

md_cursor md_text_from_base64(md_arena *texts, md_cursor coded) {
    uint8_t *bytes = (uint8_t *)md_text_alloc(texts, coded.left + 1);
    size_t bit = 0;
    for (const char *digit;
         bytes && (digit = memchr(base64, md_cursor_byte(&coded), sizeof base64 - 1)); bit += 6) {
        unsigned pair = (unsigned)(digit - base64) << (10 - bit % 8);
        bytes[bit / 8] |= (uint8_t)(pair >> 8);
        bytes[bit / 8 + 1] = (uint8_t)pair;
    }
    return md_cursor_over(bytes ? bytes : (const uint8_t *)"", bit / 8);
}

const char *md_text_base64(md_arena *texts, const char *text) {
    size_t size = strlen(text), padded = (size + 2) / 3 * 4;
    char *coded = md_text_alloc(texts, padded);
    if (!coded)
        return "";
    memset(coded, '=', padded);
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        unsigned pair = (unsigned)(uint8_t)text[bit / 8] << 8 | (uint8_t)text[bit / 8 + 1];
        coded[bit / 6] = base64[pair >> (10 - bit % 8) & 63];
    }
    return coded;
}

const char *md_text_quote(md_arena *texts, const char *text) {
    size_t size = strnlen(text, LONGEST_QUOTE);
    char *quote = md_text_alloc(texts, size);
    for (size_t i = 0; quote && i < size; i++)
        quote[i] = (char)((uint8_t)text[i] < ' ' || text[i] == '\x7f' ? ' ' : text[i]);
    return md_text_or_empty(quote);
}

md_status md_texts_status(const md_arena *texts, md_error *error) {
    return texts->ran_short ? md_fail_memory(error) : MD_OK;
}

bool md_text_is_one_of(const char *text, const char *words) {
    size_t size = strlen(text);
    for (const char *at = words; size && (at = strstr(at, text)); at++) {
        if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    }
    return false;
}

bool md_text_number(const char **text, uint64_t *number) {
    const char *start = *text;
    int64_t value = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, **text - '0', &value))
            return false;
    }
    *number = (uint64_t)value;
    return *text > start;
}
