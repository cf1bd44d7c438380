/* Members as a tree of class folders, in the order of torchvision's ImageFolder. */
#ifndef MD_FORMAT_MEMBERS_TREE_H
#define MD_FORMAT_MEMBERS_TREE_H

#include "format/members/catalog.h"

enum {
    MD_TREE_IMAGE, /* the fields of a tree */
    MD_TREE_LABEL,
};

/* Whether a tree's label may be of this type: one integer, or text. */
bool md_tree_takes_label(const md_field *label);

/* Adds the field "image" and, unless `label.type` is MD_TYPE_UNSUPPORTED, `label` as "label". */
md_status md_tree_schema(md_schema *schema, md_field label, md_error *error);

/* Appends the catalog of the images among `members`, which must be free of litter, to `blob`. Of
 * members with one name, the last counts. `notice` may be NULL. */
md_status md_tree_catalog(const md_members *members, const char *notice, md_wire *blob,
                          md_error *error);

/* Takes off the folders that an archive wraps around its class folders. */
void md_tree_unwrap(md_members *members);

#endif
