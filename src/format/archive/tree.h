/* Members as a tree of class folders, in the order of torchvision's ImageFolder. */
#ifndef MD_FORMAT_ARCHIVE_TREE_H
#define MD_FORMAT_ARCHIVE_TREE_H

#include "format/archive/catalog.h"

enum {
    MD_TREE_IMAGE, /* the fields of a tree */
    MD_TREE_LABEL,
};

typedef struct md_tree_image {
    const md_member *member;
    const char *key;                  /* its name, less any wrapper */
    uint32_t label;                   /* a number into the classes */
    uint16_t class_size, folder_size; /* of the key's first part, and of all before its last */
} md_tree_image;

typedef struct md_tree {
    MD_VECTOR(md_tree_image) images; /* the samples, in order */
    md_field label;                  /* MD_TYPE_UNSUPPORTED where there are no class folders */
    md_schema schema;                /* has the wrapper and the notice, and no fields */
    md_arena arena;
} md_tree;

/* Whether a tree's label may be of this type: one integer, or text. */
bool md_tree_takes_label(const md_field *label);

/* Adds the field "image" and, unless `label.type` is MD_TYPE_UNSUPPORTED, `label` as "label". */
md_status md_tree_schema(md_schema *schema, md_field label, md_error *error);

/* Fills a zeroed tree, which the caller frees, from the images among `members`. These must be free
 * of litter, and of those with one name the last counts. `unwraps` takes off the folders that an
 * archive wraps around its class folders. */
md_status md_tree_arrange(md_tree *tree, const md_members *members, bool unwraps, md_error *error);
void md_tree_free(md_tree *tree);

/* Appends the catalog of such a tree to `blob`, with the members' notice. */
md_status md_tree_catalog(const md_members *members, bool unwraps, md_byte_writer *blob,
                          md_error *error);

#endif
