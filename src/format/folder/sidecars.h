/* The files that are named like a folder's images, as fields: a.txt, or a.jpg.txt, beside a.jpg.
 * A sample's part for one holds what follows the image's stem in its name. */
#ifndef MD_FORMAT_FOLDER_SIDECARS_H
#define MD_FORMAT_FOLDER_SIDECARS_H

#include "format/archive/members.h"
#include "format/format.h"

/* As md_class_tree_index, for the members of the folder `root`. */
md_status md_sidecars_index(const md_open_context *context, const char *root,
                            const md_members *members, md_byte_writer *blob, md_error *error);

static inline size_t md_stem_size(const char *path) {
    const char *extension = md_path_extension(path);
    return extension[0] ? (size_t)(extension - 1 - path) : strlen(path);
}

#endif
