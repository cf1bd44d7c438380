/* The file in which a packed image folder lists its samples. It keeps their order and labels, which
 * names alone cannot, and lets the folder be read where nothing can be listed.
 * docs/internals/stored-formats.md gives its form. */
#ifndef MD_FORMAT_FOLDER_LISTING_H
#define MD_FORMAT_FOLDER_LISTING_H

#include "base/byte_writer.h"
#include "format/archive/members.h"
#include "format/format.h"

/* Its name begins so; the manifest gives the rest. */
#define MD_LISTING_NAME "_SAMPLES"

/* The url, in `arena`, of the listing of the folder `root`; NULL if it was not packed. */
md_status md_listing_find(md_storage *storage, const char *root, md_arena *arena, const char **url,
                          md_error *error);

/* Appends the sample index of a listing to `blob`. If `present` is not NULL, it is what a scan
 * of the folder found: samples that it lacks are left out, and if it has other images, nothing is
 * appended and `is_outdated` is set. */
md_status md_listing_index(md_storage *storage, const char *url, const md_members *present,
                           md_byte_writer *blob, bool *is_outdated, md_error *error);

#endif
