/* What a kind of storage provides. Each function keeps the promises of its namesake in storage.h.
 * A new kind is a new file, and a line in storage.c. */
#ifndef MD_STORAGE_BACKEND_H
#define MD_STORAGE_BACKEND_H

#include "storage/storage.h"

/* Names one version of a file to its backend. A zeroed one names none. */
typedef struct md_stamp {
    char text[240];
} md_stamp;

typedef struct md_backend md_backend;

struct md_backend {
    const char *schemes[2]; /* such as "s3://"; none for local paths */
    /* For remote.h, in a backend that is remote: */
    const struct md_service *service;
    bool (*may_be_file)(const char *url); /* false if its form makes it a folder */

    md_status (*stat)(md_storage *storage, const md_backend *backend, const char *url,
                      md_entry *entry, md_error *error);
    md_status (*list)(md_storage *storage, const char *url, const char *start, md_entry_fn *visit,
                      void *context, md_error *error);
    /* If the file is still the version that `stamp` names, `contents` becomes NULL. Otherwise the
     * stamp, unless it is NULL, is brought up to date. */
    md_status (*read_whole)(md_storage *storage, const md_backend *backend, const char *url,
                            md_stamp *stamp, md_buffer **contents, md_error *error);
    /* Sets the object's size, version and state. */
    md_status (*open)(md_object *object, md_error *error);
    /* The range is not empty, and lies inside the object. */
    md_status (*read)(md_object *object, uint64_t offset, size_t size, void *destination,
                      md_error *error);
    /* Called after a failed `open` too. */
    void (*close)(md_object *object);
};

extern const md_backend md_file_backend, md_web_backend, md_s3_backend, md_hub_backend;

/* The error for a file that is no longer what was opened. */
#define md_fail_changed(url, error)                                                                \
    md_fail(error, MD_ERROR_STORAGE,                                                               \
            "%s: the file changed while it was in use; open the dataset again", url)

#endif
