/* A decoded record: a tree of plain data, whichever way it was stored. Nodes point into the
 * record's bytes and its arena. One thread at a time. */
#ifndef MD_FORMAT_VALUE_NODE_H
#define MD_FORMAT_VALUE_NODE_H

#include "base/cursor.h"
#include "format/rows.h"

typedef enum md_node_kind {
    MD_NODE_NULL,
    MD_NODE_BOOL,
    MD_NODE_INTEGER,
    MD_NODE_UNSIGNED, /* 2^63 or more */
    MD_NODE_FLOAT32,
    MD_NODE_FLOAT64,
    MD_NODE_STRING, /* text; but old writers put any bytes here */
    MD_NODE_BYTES,
    MD_NODE_LATIN1, /* bytes, each stored as the UTF-8 of that code point */
    MD_NODE_LIST,
    MD_NODE_MAP,    /* its items are keys and values in turn */
    MD_NODE_ARRAY,  /* its items are the MD_ARRAY_ ones */
    MD_NODE_PIXELS, /* an array that is an image: planes of grey, or of blue, green and red */
    MD_NODE_OTHER,
} md_node_kind;

enum {
    MD_ARRAY_DTYPE, /* a string, such as "<f4" */
    MD_ARRAY_SHAPE, /* a list of at most MD_MAX_DIMS integers */
    MD_ARRAY_DATA,
    MD_ARRAY_ITEMS
};

typedef struct md_node {
    union {
        int64_t integer;
        double real;
        const uint8_t *data;
        struct md_node *items;
        const char *what; /* of MD_NODE_OTHER: a literal, such as "a timestamp" */
    };
    uint32_t size; /* bytes of `data`, or the count of `items` */
    md_node_kind kind;
} md_node;

/* A decoder is given one with only `arena` set. */
typedef struct md_record {
    md_arena *arena;
    md_node root;
    md_cursor longest; /* its longest string or bytes; decoders do not look inside those */
    uint64_t missing;  /* after a failure: at least so many more bytes were needed, or 0 */
} md_record;

static inline bool md_node_is_number(const md_node *node) {
    return node->kind >= MD_NODE_BOOL && node->kind <= MD_NODE_FLOAT64;
}

/* Whether `data` holds its bytes as they are. */
static inline bool md_node_is_string(const md_node *node) {
    return node->kind == MD_NODE_STRING || node->kind == MD_NODE_BYTES;
}

/* An array of no numbers stands for a list that has kept its type. */
static inline bool md_node_is_empty_list(const md_node *node) {
    return node->kind == MD_NODE_ARRAY
               ? node->items[MD_ARRAY_SHAPE].size == 1 && !node->items[MD_ARRAY_DATA].size
               : node->kind == MD_NODE_LIST && !node->size;
}

static inline md_cursor md_node_bytes(const md_node *node) {
    return md_cursor_over(node->data, node->size);
}

/* These two are for a number, a string or a null, whose type is MD_TYPE_UNSUPPORTED. */
static inline md_type md_node_type(const md_node *node) {
    static const md_type types[MD_NODE_OTHER + 1] = {
        [MD_NODE_BOOL] = MD_TYPE_BOOL,       [MD_NODE_INTEGER] = MD_TYPE_INT64,
        [MD_NODE_UNSIGNED] = MD_TYPE_UINT64, [MD_NODE_FLOAT32] = MD_TYPE_FLOAT32,
        [MD_NODE_FLOAT64] = MD_TYPE_FLOAT64, [MD_NODE_STRING] = MD_TYPE_TEXT,
        [MD_NODE_BYTES] = MD_TYPE_BYTES,
    };
    return types[node->kind];
}

static inline md_value md_node_as_value(const md_node *node) {
    return md_node_is_string(node) ? md_value_bytes(node->data, node->size)
                                   : md_value_integer(node->integer); /* or a float's bits */
}

static inline md_node md_node_integer(int64_t integer) {
    return (md_node){.kind = MD_NODE_INTEGER, .integer = integer};
}

static inline md_node md_node_unsigned(uint64_t bits) {
    return (md_node){.kind = bits > INT64_MAX ? MD_NODE_UNSIGNED : MD_NODE_INTEGER,
                     .integer = (int64_t)bits};
}

/* These two take the low `width` bytes: 1 to 8 of an integer, 4 or 8 of a float. */
static inline md_node md_node_signed(uint64_t bits, size_t width) {
    size_t spare = 64 - 8 * width;
    return md_node_integer((int64_t)(bits << spare) >> spare);
}

static inline md_node md_node_float(uint64_t bits, size_t width) {
    md_node node = {.kind = width == sizeof(float) ? MD_NODE_FLOAT32 : MD_NODE_FLOAT64};
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&node.real, &bits, sizeof node.real);
    if (node.kind == MD_NODE_FLOAT32)
        node.real = narrow;
    return node;
}

static inline md_node md_node_literal(const char *text) {
    return (md_node){
        .kind = MD_NODE_STRING, .data = (const uint8_t *)text, .size = (uint32_t)strlen(text)};
}

static inline md_node md_node_other(const char *what) {
    return (md_node){.kind = MD_NODE_OTHER, .what = what};
}

/* For decoders: room for `count` nodes, within MD_LIMIT_VALUE_BYTES for the whole record. */
md_status md_record_nodes(md_record *record, uint64_t count, md_node **nodes, md_error *error);

/* For decoders: the next `size` bytes as a node. Fails the cursor if they are not there. */
md_node md_record_string(md_record *record, md_cursor *cursor, uint64_t size, md_node_kind kind);

/* For decoders: NumPy's data as an MD_NODE_ARRAY, a plain number where `shape` is empty, or an
 * MD_NODE_OTHER where the three describe no array of numbers. `dtype` is text such as "<f4". */
md_status md_numpy_node(md_record *record, md_node dtype, md_node shape, md_node data,
                        md_node *node, md_error *error);

/* Whether it is a string of exactly these bytes. */
bool md_node_reads(const md_node *node, const char *text);

/* The value of a map's key, or NULL. */
const md_node *md_node_get(const md_node *map, const char *key);

enum {
    MD_NODE_DIGITS = 24
};

/* A key's bytes, or for an integer its digits, which are put in `digits`. Else a failed cursor. */
md_cursor md_node_name(const md_node *key, char digits[MD_NODE_DIGITS]);

/* Whether a record is a tuple, whose items are fields, and not itself a list of numbers. */
bool md_node_is_tuple(const md_node *root);

/* What a field's path leads to, or NULL. A path is a tuple's position or a map's key, then the keys
 * of nested maps, joined with dots. The empty path is a record that is no map or tuple. */
const md_node *md_node_find(const md_node *root, const char *path);

/* Makes an MD_NODE_LATIN1 into MD_NODE_BYTES in `arena`, and leaves others as they are. */
md_status md_node_restore(md_node *node, md_arena *arena, md_error *error);

/* "text", "a list" and so on. */
const char *md_node_describe(const md_node *node);

#endif
