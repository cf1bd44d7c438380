/* An Arrow schema, from its flatbuffer (Schema.fbs) or from the C data interface. Errors lack the
 * file. */
#ifndef MD_FORMAT_ARROW_SCHEMA_H
#define MD_FORMAT_ARROW_SCHEMA_H

#include "format/arrow/flatbuffer.h"
#include "format/columnar/huggingface.h"

typedef enum md_arrow_layout {
    MD_ARROW_OTHER,
    MD_ARROW_NULLS,
    MD_ARROW_BITS,
    MD_ARROW_FIXED, /* `width` bytes each */
    MD_ARROW_DECIMALS,
    MD_ARROW_STRINGS, /* offsets of `width` bytes, and then contents */
    MD_ARROW_VIEWS,
    MD_ARROW_LISTS,       /* offsets of `width` bytes */
    MD_ARROW_FIXED_LISTS, /* `width` items each */
    MD_ARROW_STRUCTS,
} md_arrow_layout;

/* How a node's values are stored. */
typedef struct md_arrow_type {
    md_arrow_layout layout;
    uint32_t buffers; /* with the validity bitmap, and without the contents of views */
    uint32_t width;
    int32_t scale;
    md_type index_type; /* if the values lie in a dictionary */
    int64_t dictionary_id;
    const int64_t *shape; /* of a tensor */
    size_t dims;
} md_arrow_type;

/* A zeroed one is empty. */
typedef struct md_arrow_schema {
    md_schema_tree tree;
    MD_VECTOR(md_arrow_type) types; /* one for each node */
    MD_VECTOR(md_field) fields;
    MD_VECTOR(md_schema_selection) selections; /* one for each field */
    md_features *features;
    md_arena arena;
} md_arrow_schema;

/* The C data interface's, which its specification has each user declare. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

/* Each fills a zeroed schema, which is to be freed after a failure too. */
md_status md_arrow_schema_parse(md_arrow_schema *schema, md_flat stored, md_error *error);
md_status md_arrow_schema_import(md_arrow_schema *schema, const struct ArrowSchema *given,
                                 md_error *error);
void md_arrow_schema_free(md_arrow_schema *schema);

/* The members of a Message (Message.fbs). */
enum {
    MD_ARROW_MESSAGE_KIND = 1,
    MD_ARROW_MESSAGE_HEADER,
    MD_ARROW_MESSAGE_BODY_SIZE,
};

/* Passes over what precedes a message's flatbuffer, and gives its size. */
static inline uint64_t md_arrow_message_size(md_cursor *cursor) {
    md_cursor_match(cursor, "\xff\xff\xff\xff", sizeof(uint32_t)); /* which old writers lack */
    return md_cursor_le(cursor, sizeof(uint32_t));
}

#endif
