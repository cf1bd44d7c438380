/* JSON (RFC 8259, and Python's NaN, Infinity and -Infinity), read in place. Any thread may call.
 *
 *     md_json document, label;
 *     int64_t number;
 *     if (md_json_parse(data, size, &document) && md_json_find(document, "label", &label) &&
 *         md_json_integer(label, &number))
 */
#ifndef MD_BASE_JSON_H
#define MD_BASE_JSON_H

#include "base/arena.h"
#include "base/cursor.h"

typedef enum md_json_kind {
    MD_JSON_NULL,
    MD_JSON_FALSE,
    MD_JSON_TRUE,
    MD_JSON_INTEGER, /* written with no fraction or exponent, of any size */
    MD_JSON_REAL,
    MD_JSON_STRING,
    MD_JSON_ARRAY,
    MD_JSON_OBJECT,
} md_json_kind;

/* The text of one well-formed value, inside the caller's bytes. A zeroed one is null. */
typedef struct md_json {
    md_json_kind kind;
    const uint8_t *data;
    size_t size;
} md_json;

/* Checks a whole document, which may begin with a byte order mark. False if it is malformed or
 * nested deeper than MD_LIMIT_NESTING. The encoding of strings is not checked. */
bool md_json_parse(const void *data, size_t size, md_json *document);

/* The same for the first of several, which it passes over. A failure leaves `text` at the fault. */
bool md_json_read(md_cursor *text, md_json *value);

typedef struct md_json_walk {
    md_cursor cursor;
    bool has_keys;
} md_json_walk;

/* Stands before the first item of an array or object. Any other value has no items. */
md_json_walk md_json_items(md_json container);

/* False after the last item. `key`, which may be NULL, is a string, or null in an array. */
bool md_json_next(md_json_walk *walk, md_json *key, md_json *value);

/* False if `object` is no object or lacks the key. Of repeated keys the last counts, as in
 * Python. `value` may point to what was passed as `object`. */
bool md_json_find(md_json object, const char *key, md_json *value);

/* False unless it is an MD_JSON_INTEGER that fits. */
bool md_json_integer(md_json value, int64_t *integer);

/* The nearest double, in any locale. False unless it is a number, of under 1,200 characters. */
bool md_json_real(md_json value, double *real);

/* Whether it is a string that reads as these bytes. */
bool md_json_equals(md_json value, const void *text, size_t size);

/* A string as terminated UTF-8 in `arena`, and its length if `size` is not NULL. Half a surrogate
 * pair becomes U+FFFD. NULL if it is no string or memory runs out. */
char *md_json_text(md_json value, md_arena *arena, size_t *size);

#endif
