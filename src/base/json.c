#include "base/json.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

enum {
    /* Whatever the limit is set to, recursion must fit a small stack. */
    DEEPEST = 1000,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_COUNT = 0x400,
    REPLACEMENT_CHARACTER = 0xfffd,
};

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static uint8_t peek(const md_cursor *cursor) {
    return cursor->left ? *cursor->at : 0;
}

static bool accept_byte(md_cursor *cursor, uint8_t byte) {
    return md_cursor_match(cursor, &byte, 1);
}

static bool accept_word(md_cursor *cursor, const char *word) {
    return md_cursor_match(cursor, word, strlen(word));
}

static void skip_space(md_cursor *cursor) {
    for (uint8_t c; (c = peek(cursor)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
        md_cursor_take(cursor, 1);
}

static bool skip_digits(md_cursor *cursor) {
    size_t count = 0;
    while (count < cursor->left && cursor->at[count] >= '0' && cursor->at[count] <= '9')
        count++;
    md_cursor_take(cursor, count);
    return count > 0;
}

/* Four hexadecimal digits, or -1. */
static int32_t read_hex(md_cursor *cursor) {
    int32_t code = 0;
    for (int i = 0; i < 4; i++) {
        int byte = md_cursor_byte(cursor), lower = byte | 0x20;
        if (byte >= '0' && byte <= '9')
            code = code * 16 + (byte - '0');
        else if (lower >= 'a' && lower <= 'f')
            code = code * 16 + (lower - 'a' + 10);
        else
            return -1;
    }
    return code;
}

/* The UTF-16 unit that follows a backslash, or -1. */
static int32_t read_escape(md_cursor *cursor) {
    uint8_t letter = md_cursor_byte(cursor);
    if (letter == 'u')
        return read_hex(cursor);
    const char *known = memchr(escape_letters, letter, sizeof escape_letters - 1);
    return known ? escaped_bytes[known - escape_letters] : -1;
}

static bool skip_string(md_cursor *cursor) {
    if (!accept_byte(cursor, '"'))
        return false;
    for (;;) {
        size_t plain = 0;
        for (; plain < cursor->left; plain++)
            if (cursor->at[plain] < ' ' || cursor->at[plain] == '"' || cursor->at[plain] == '\\')
                break;
        md_cursor_take(cursor, plain);
        uint8_t stop = md_cursor_byte(cursor);
        if (stop != '\\' || read_escape(cursor) < 0)
            return stop == '"';
    }
}

static bool skip_number(md_cursor *cursor, md_json_kind *kind) {
    *kind = MD_JSON_REAL;
    if (accept_word(cursor, "NaN"))
        return true;
    accept_byte(cursor, '-');
    if (!accept_byte(cursor, '0') && !skip_digits(cursor))
        return accept_word(cursor, "Infinity");
    bool has_fraction = accept_byte(cursor, '.');
    if (has_fraction && !skip_digits(cursor))
        return false;
    if (accept_byte(cursor, 'e') || accept_byte(cursor, 'E')) {
        if (!accept_byte(cursor, '+'))
            accept_byte(cursor, '-');
        return skip_digits(cursor);
    }
    if (!has_fraction)
        *kind = MD_JSON_INTEGER;
    return true;
}

static bool read_value(md_cursor *cursor, uint64_t depth, md_json *value);

static bool skip_container(md_cursor *cursor, uint64_t depth) {
    bool has_keys = md_cursor_byte(cursor) == '{';
    uint8_t closer = has_keys ? '}' : ']';
    skip_space(cursor);
    if (accept_byte(cursor, closer))
        return true;
    md_json key, value;
    do {
        if (has_keys && !(read_value(cursor, 0, &key) && key.kind == MD_JSON_STRING &&
                          accept_byte(cursor, ':')))
            return false;
        if (!read_value(cursor, depth, &value))
            return false;
    } while (accept_byte(cursor, ','));
    return accept_byte(cursor, closer);
}

static bool skip_value(md_cursor *cursor, uint64_t depth, md_json_kind *kind) {
    switch (peek(cursor)) {
    case '"':
        *kind = MD_JSON_STRING;
        return skip_string(cursor);
    case '[':
    case '{':
        *kind = peek(cursor) == '{' ? MD_JSON_OBJECT : MD_JSON_ARRAY;
        return depth > 0 && skip_container(cursor, depth - 1);
    case 'n':
        *kind = MD_JSON_NULL;
        return accept_word(cursor, "null");
    case 'f':
        *kind = MD_JSON_FALSE;
        return accept_word(cursor, "false");
    case 't':
        *kind = MD_JSON_TRUE;
        return accept_word(cursor, "true");
    default:
        return skip_number(cursor, kind);
    }
}

static bool read_value(md_cursor *cursor, uint64_t depth, md_json *value) {
    skip_space(cursor);
    md_cursor start = *cursor;
    md_json_kind kind;
    if (!cursor->left || !skip_value(cursor, depth, &kind))
        return false;
    *value = (md_json){.kind = kind, .data = start.at, .size = start.left - cursor->left};
    skip_space(cursor);
    return true;
}

bool md_json_read(md_cursor *text, md_json *value) {
    accept_word(text, "\xef\xbb\xbf");
    uint64_t depth = md_limit_get(MD_LIMIT_NESTING);
    return read_value(text, MD_MIN(depth, DEEPEST), value);
}

bool md_json_parse(const void *data, size_t size, md_json *document) {
    md_cursor cursor = md_cursor_over(data, size);
    return md_json_read(&cursor, document) && !cursor.left;
}

/* What lies between the brackets or quotes. */
static md_cursor inside(md_json value) {
    return md_cursor_over(value.data + 1, value.size - 2);
}

md_json_walk md_json_items(md_json container) {
    if (container.kind != MD_JSON_ARRAY && container.kind != MD_JSON_OBJECT)
        return (md_json_walk){0};
    return (md_json_walk){inside(container), container.kind == MD_JSON_OBJECT};
}

/* How many bytes come before the first quote or bracket, or before the last 15 bytes or fewer. */
static size_t plain_size(const uint8_t *text, size_t size) {
    typedef uint8_t block __attribute__((vector_size(16)));
    size_t at = 0;
    for (; size - at >= sizeof(block); at += sizeof(block)) {
        block bytes;
        uint64_t found[2];
        memcpy(&bytes, text + at, sizeof bytes);
        bytes = (block)((bytes == '"') | ((bytes | 0x20) == '{') | ((bytes | 0x20) == '}'));
        memcpy(found, &bytes, sizeof found);
        if (found[0] | found[1])
            return at +
                   (size_t)(found[0] ? __builtin_ctzll(found[0]) : 64 + __builtin_ctzll(found[1])) /
                       8;
    }
    return at;
}

/* A container that is known to be well-formed ends where its brackets balance. */
static void skip_balanced(md_cursor *cursor) {
    size_t depth = 0;
    do {
        md_cursor_take(cursor, plain_size(cursor->at, cursor->left));
        if (!skip_string(cursor)) {
            uint8_t byte = md_cursor_byte(cursor);
            depth += byte == '[' || byte == '{';
            depth -= byte == ']' || byte == '}';
        }
    } while (depth && cursor->left);
}

static bool read_checked(md_cursor *cursor, md_json *value) {
    skip_space(cursor);
    uint8_t first = peek(cursor);
    if (first != '[' && first != '{')
        return read_value(cursor, 0, value);
    const uint8_t *start = cursor->at;
    skip_balanced(cursor);
    *value = (md_json){first == '{' ? MD_JSON_OBJECT : MD_JSON_ARRAY, start,
                       (size_t)(cursor->at - start)};
    skip_space(cursor);
    return true;
}

bool md_json_next(md_json_walk *walk, md_json *key, md_json *value) {
    md_json name = {0};
    accept_byte(&walk->cursor, ',');
    if (walk->has_keys && !(read_checked(&walk->cursor, &name) && accept_byte(&walk->cursor, ':')))
        return false;
    if (key)
        *key = name;
    return read_checked(&walk->cursor, value);
}

bool md_json_find(md_json object, const char *key, md_json *value) {
    bool found = false;
    size_t size = strlen(key);
    md_json name, member;
    for (md_json_walk walk = md_json_items(object);
         walk.has_keys && md_json_next(&walk, &name, &member);) {
        if (md_json_equals(name, key, size)) {
            *value = member;
            found = true;
        }
    }
    return found;
}

bool md_json_integer(md_json value, int64_t *integer) {
    if (value.kind != MD_JSON_INTEGER)
        return false;
    bool is_negative = value.data[0] == '-';
    int64_t sum = 0;
    for (size_t i = is_negative; i < value.size; i++) {
        int digit = value.data[i] - '0';
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, is_negative ? -digit : digit, &sum))
            return false;
    }
    *integer = sum;
    return true;
}

bool md_json_real(md_json value, double *real) {
    if (value.kind != MD_JSON_INTEGER && value.kind != MD_JSON_REAL)
        return false;
    uint8_t last = value.data[value.size - 1];
    if (last <= '9')
        return md_text_real(md_cursor_over(value.data, value.size), '.', real);
    *real = last == 'N' ? NAN : value.data[0] == '-' ? -INFINITY : INFINITY;
    return true;
}

static bool is_surrogate(int32_t unit, int32_t first) {
    return unit >= first && unit < first + SURROGATE_COUNT;
}

static int32_t read_code_point(md_cursor *cursor) {
    int32_t unit = read_escape(cursor);
    if (!is_surrogate(unit, HIGH_SURROGATES))
        return is_surrogate(unit, LOW_SURROGATES) ? REPLACEMENT_CHARACTER : unit;
    md_cursor ahead = *cursor;
    int32_t low = accept_word(&ahead, "\\u") ? read_hex(&ahead) : -1;
    if (!is_surrogate(low, LOW_SURROGATES))
        return REPLACEMENT_CHARACTER;
    *cursor = ahead;
    return 0x10000 + (unit - HIGH_SURROGATES) * SURROGATE_COUNT + (low - LOW_SURROGATES);
}

/* Writes the next byte, or the 1 to 4 bytes that the next escape stands for. Returns how many. */
static size_t read_character(md_cursor *cursor, uint8_t *bytes) {
    if (!accept_byte(cursor, '\\')) {
        bytes[0] = md_cursor_byte(cursor);
        return 1;
    }
    int32_t code = read_code_point(cursor);
    size_t size = 1u + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (uint8_t)(size == 1 ? code : (0xff00 >> size) | code);
    return size;
}

bool md_json_equals(md_json value, const void *text, size_t size) {
    if (value.kind != MD_JSON_STRING)
        return false;
    md_cursor expected = md_cursor_over(text, size);
    for (md_cursor cursor = inside(value); cursor.left;) {
        uint8_t bytes[4];
        if (!md_cursor_match(&expected, bytes, read_character(&cursor, bytes)))
            return false;
    }
    return !expected.left;
}

char *md_json_text(md_json value, md_arena *arena, size_t *size) {
    /* No escape is shorter than what it stands for. */
    uint8_t *text = value.kind == MD_JSON_STRING ? md_arena_alloc(arena, value.size) : NULL;
    if (!text)
        return NULL;
    size_t used = 0;
    for (md_cursor cursor = inside(value); cursor.left;)
        used += read_character(&cursor, text + used);
    text[used] = '\0';
    if (size)
        *size = used;
    return (char *)text;
}
