/* The text that writers make: JSON, and names that are safe in a path. */
#ifndef MD_FORMAT_WRITE_TEXT_H
#define MD_FORMAT_WRITE_TEXT_H

#include "base/arena.h"
#include "base/byte_writer.h"

/* Appends formatted text of under 256 bytes, with no terminator. */
void md_put_printf(md_byte_writer *out, const char *format, ...) MD_PRINTF(2);

/* Appends UTF-8 as a JSON string. */
void md_put_json(md_byte_writer *out, const void *text, size_t size);

/* Appends it as one part of a path, on any file system: not empty, hidden, or a way out. Bytes that
 * would be unsafe, and those in `also`, become "%XX"; nothing at all becomes "%". */
void md_put_path_part(md_byte_writer *out, const void *text, size_t size, const char *also);

/* Terminates the bytes, without counting that. NULL if memory ran out. */
const char *md_byte_writer_string(md_byte_writer *out);

/* A set of names that takes 8 to 32 bytes for each, and errs only by claiming to have seen one. A
 * zeroed set is empty, and free(set.slots) ends it. */
typedef struct md_seen {
    uint64_t *slots;
    size_t count, capacity;
} md_seen;

md_status md_seen_add(md_seen *set, const void *name, size_t size, bool *is_new, md_error *error);

#endif
