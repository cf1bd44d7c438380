/* The schema of a Parquet or Arrow file as a tree, and the fields that it makes. */
#ifndef MD_FORMAT_COLUMNAR_TREE_H
#define MD_FORMAT_COLUMNAR_TREE_H

#include "format/format.h"
#include "format/value/packer.h"

enum {
    MD_LONGEST_FIELD_NAME = 4096
};

#define MD_KEY_COLUMN "__key__"
#define MD_NO_PARENT SIZE_MAX
#define MD_TOO_DEEP "nested deeper than the nesting limit"
#define MD_NULL_IN_ARRAY "its array has a null or a gap in it"

typedef enum md_schema_kind {
    MD_SCHEMA_LEAF,
    MD_SCHEMA_LIST, /* of its one child */
    MD_SCHEMA_STRUCT,
    MD_SCHEMA_ENTRY, /* of a map, which is a list of these: a key and a value */
} md_schema_kind;

/* A node's descendants follow it. */
typedef struct md_schema_node {
    md_schema_kind kind;
    md_type type;        /* of a leaf */
    const char *name;    /* in its struct */
    const char *path;    /* of its field: the names from the top, but for those of lists' items */
    const char *refusal; /* what it is, if it cannot be read */
    size_t end;          /* the node after its last descendant */
} md_schema_node;

typedef MD_VECTOR(md_schema_node) md_schema_tree;

/* A field's values are those of the column `top`, less all members that do not lead to `target`. */
typedef struct md_schema_selection {
    size_t top, target;
} md_schema_selection;

/* Adds a leaf, which the caller may make another kind, and then sets its `end`. */
md_status md_schema_add(md_schema_tree *tree, size_t parent, const void *name, size_t size,
                        md_arena *arena, md_error *error);

/* Whether a node so many below the top may have children. */
bool md_schema_allows_depth(uint64_t depth);

typedef md_status md_schema_field_fn(void *context, md_field field, md_schema_selection selection,
                                     md_error *error);

/* Gives a field for each column, and for each member of a struct, in lists too. */
md_status md_schema_fields(const md_schema_tree *tree, md_schema_field_fn *take, void *context,
                           md_error *error);

/* The node that stands for `node` in a selection: the first at or below it that is no struct on
 * the way to the target. */
size_t md_schema_descend(const md_schema_tree *tree, size_t node, size_t target);

/* The same, through lists too: a leaf or a struct. */
size_t md_schema_innermost(const md_schema_tree *tree, size_t node, size_t target);

/* These two are for packing a struct or an entry. */
size_t md_schema_count_members(const md_schema_tree *tree, size_t node);
const char *md_schema_member_key(const md_schema_tree *tree, size_t node, size_t member);

/* As md_pack_finish, for a value of `field`. Rows that have grown past MD_LIMIT_PAGE_BYTES are an
 * MD_ERROR_FORMAT that lacks the file. */
md_status md_schema_finish_value(md_byte_writer *packed, const md_field *field, md_arena *arena,
                                 md_value *value, md_error *error);

/* Makes a column of lists of numbers one of arrays. Other fields stay as they are. */
void md_field_set_shape(md_field *field, const int64_t *shape, size_t dims);

/* The number of the field called `name`, or MD_COLUMN_ABSENT. */
int md_fields_find(const md_field *fields, size_t count, const char *name);

/* The same for the text field that names the samples. */
int md_fields_find_key(const md_field *fields, size_t count);

#endif
