/* The names that writers give to files and members: safe in a path, and distinct. */
#ifndef MD_FORMAT_WRITE_NAMES_H
#define MD_FORMAT_WRITE_NAMES_H

#include "base/byte_writer.h"

/* Appends it as one part of a path, on any file system: not empty, hidden, or a way out. Bytes that
 * would be unsafe, and those in `also`, become "%XX"; nothing at all becomes "%". */
void md_put_path_part(md_byte_writer *out, const void *text, size_t size, const char *also);

/* A set of names that takes 8 to 32 bytes for each, and errs only by claiming to have seen one. A
 * zeroed set is empty, and free(set.slots) ends it. */
typedef struct md_seen {
    uint64_t *slots;
    size_t count, capacity;
} md_seen;

md_status md_seen_add(md_seen *set, const void *name, size_t size, bool *is_new, md_error *error);

#endif
