/* Members as a tree of class folders, in the order of torchvision's ImageFolder. */
#ifndef MD_FORMAT_ARCHIVE_CLASS_TREE_H
#define MD_FORMAT_ARCHIVE_CLASS_TREE_H

#include "format/archive/members.h"

enum {
    MD_CLASS_TREE_IMAGE, /* the fields of a tree */
    MD_CLASS_TREE_LABEL,
    MD_MOST_TABLES = 64, /* that are noted, other than metadata files */
};

typedef struct md_class_tree_image {
    const md_member *member;
    const char *key;                  /* its name, less any wrapper */
    uint32_t label;                   /* a number into the classes, or past them */
    uint16_t class_size, folder_size; /* of the key's first part, and of all before its last */
} md_class_tree_image;

typedef struct md_class_tree {
    MD_VECTOR(md_class_tree_image) images; /* the samples, in order */
    md_field label;         /* MD_TYPE_UNSUPPORTED where there are no class folders */
    md_index_schema schema; /* has the wrapper, the tables and the notice, and no fields */
    md_arena arena;
} md_class_tree;

/* Whether a tree's label may be of this type: one integer, or text. */
bool md_class_tree_takes_label(const md_field *label);

/* Adds the field "image" and, unless `label.type` is MD_TYPE_UNSUPPORTED, `label` as "label". */
md_status md_class_tree_schema(md_index_schema *schema, md_field label, md_error *error);

/* Adds a sample of such a schema. */
void md_class_tree_add_image(md_sample_index_builder *builder, const char *key, int64_t label,
                             const md_extent *image);

/* Fills a zeroed tree, which the caller frees, from the images among `members`. None of these
 * may be ignored, and of those with one name the last counts. `unwraps` takes off the folders that
 * an archive wraps around its class folders. */
md_status md_class_tree_arrange(md_class_tree *tree, const md_members *members, bool unwraps,
                                md_error *error);
void md_class_tree_free(md_class_tree *tree);

/* Appends the sample index of such a tree to `blob`, with the members' notice. */
md_status md_class_tree_index(const md_members *members, bool unwraps, md_byte_writer *blob,
                              md_error *error);

#endif
