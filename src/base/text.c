#include "base/text.h"

#include "base/numbers.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_QUOTE = 300,
    LONGEST_NUMBER = 1200,
};

#define EXACT_IN_DOUBLE (UINT64_C(1) << 53)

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

const char *md_text_base64(md_arena *texts, const void *data, size_t size) {
    const uint8_t *bytes = data;
    size_t padded = (size + 2) / 3 * 4;
    char *coded = md_text_alloc(texts, padded);
    if (!coded)
        return "";
    memset(coded, '=', padded);
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        unsigned pair =
            (unsigned)bytes[bit / 8] << 8 | (bit / 8 + 1 < size ? bytes[bit / 8 + 1] : 0);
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

/* Appends them to `number`, which stops growing once no double would hold it. Gives their count. */
static size_t read_digits(md_cursor *text, uint64_t *number) {
    size_t count = 0;
    for (; count < text->left && text->at[count] >= '0' && text->at[count] <= '9'; count++)
        if (*number <= EXACT_IN_DOUBLE)
            *number = *number * 10 + (uint64_t)(text->at[count] - '0');
    md_cursor_take(text, count);
    return count;
}

/* Whether it is a minus. */
static bool read_sign(md_cursor *text) {
    return !md_cursor_match(text, "+", 1) && md_cursor_match(text, "-", 1);
}

static bool convert_with_libc(md_cursor text, char point, double *real) {
    char copy[LONGEST_NUMBER];
    for (size_t i = 0; i < text.left; i++)
        copy[i] = (char)(text.at[i] == (uint8_t)point ? '.' : text.at[i]);
    copy[text.left] = '\0';
    /* glibc and musl return a static object for this locale. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    *real = strtod_l(copy, NULL, plain);
    freelocale(plain);
    return true;
}

bool md_text_real(md_cursor text, char point, double *real) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    md_cursor rest = text;
    uint64_t digits = 0, exponent = 0;
    bool is_negative = read_sign(&rest), is_small = false;
    size_t whole = read_digits(&rest, &digits);
    size_t decimals = md_cursor_match(&rest, &point, 1) ? read_digits(&rest, &digits) : 0;
    if (md_cursor_match(&rest, "e", 1) || md_cursor_match(&rest, "E", 1)) {
        is_small = read_sign(&rest);
        if (!read_digits(&rest, &exponent))
            return false;
    }
    if (rest.left || whole + decimals == 0 || text.left >= LONGEST_NUMBER)
        return false;
    int64_t power = (is_small ? -(int64_t)exponent : (int64_t)exponent) - (int64_t)decimals;
    if (digits > EXACT_IN_DOUBLE || (size_t)llabs(power) >= MD_COUNT_OF(powers))
        return convert_with_libc(text, point, real);
    /* Both operands are exact, so the one rounding is the right one (Clinger, 1990). */
    double size = power < 0 ? (double)digits / powers[-power] : (double)digits * powers[power];
    *real = is_negative ? -size : size;
    return true;
}
