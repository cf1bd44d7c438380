/* What a kind of storage provides. Each function keeps the promises of its namesake in storage.h.
 * A new kind is a new file, and a line in storage.c. */
#ifndef MD_STORAGE_BACKEND_H
#define MD_STORAGE_BACKEND_H

#include "storage/storage.h"

typedef struct md_backend {
    const char *scheme; /* such as "s3://"; NULL for local paths */
    bool is_remote;
    md_status (*stat)(md_storage *storage, const char *url, md_entry *entry, md_error *error);
    md_status (*list)(md_storage *storage, const char *url, md_entry_fn *visit, void *context,
                      md_error *error);
    md_status (*read_whole)(md_storage *storage, const char *url, md_buffer **contents,
                            md_error *error);
    /* Sets the object's size, version and state. */
    md_status (*open)(md_object *object, md_error *error);
    /* The range is not empty, and lies inside the object. */
    md_status (*read)(md_object *object, uint64_t offset, size_t size, void *destination,
                      md_error *error);
    /* Called after a failed `open` too. */
    void (*close)(md_object *object);
} md_backend;

extern const md_backend md_file_backend;

#endif
