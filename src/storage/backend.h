/* What a kind of storage provides. A new kind is a new file, and a line in registry.c. */
#ifndef MD_STORAGE_BACKEND_H
#define MD_STORAGE_BACKEND_H

#include "base/arena.h"

/* What one table's reads share: a backend of each kind, connections and the cache. */
typedef struct md_storage md_storage;

/* One kind of storage, as configured. A kind's own struct begins with it. */
typedef struct md_backend {
    const struct md_backend_kind *kind;
    struct md_client *client; /* for HTTP; all backends share it, and so its limits */
    const char *endpoint;     /* the address of its service, or NULL */
    md_arena texts;           /* for copies of its options */
} md_backend;

typedef enum md_entry_kind {
    MD_ENTRY_FILE,
    MD_ENTRY_FOLDER,
    MD_ENTRY_BROKEN_LINK,
    MD_ENTRY_OTHER, /* a pipe, a socket or a device */
} md_entry_kind;

/* Links are followed. */
typedef struct md_entry {
    md_entry_kind kind;
    uint64_t size;
    /* Changes when a file's bytes do, or a folder's own list of names. 0 where that is unknown. */
    uint64_t version;
    int64_t modified; /* when `version` last changed, in nanoseconds since 1970; or 0 */
    uint64_t inode;   /* equal for two ways to one folder, so that a walk sees loops; or 0 */
    /* Of local files, hashes for md_entry_check: of what a write changes unless it hides its
     * tracks, and of permissions, owners and links. */
    uint64_t contents, attributes;
} md_entry;

/* Fails if a local file's bytes may have changed from `known` to `now`. If only its attributes
 * have, as by chmod or a backup's hard link, it brings `known` up to date. */
md_status md_entry_check(md_entry *known, const md_entry *now, const char *path, md_error *error);

/* A file, as it was when it was opened. A backend's own struct for it begins with this. */
typedef struct md_object {
    md_storage *storage;
    md_backend *backend;
    char *url; /* fit for messages */
    uint64_t size;
    uint64_t version;
    bool is_scanning; /* set it for reads that leave an index, which the cache need not keep */
    uint64_t ends;    /* where it has no version: a hash of its first and last bytes */
} md_object;

typedef md_status md_entry_fn(void *context, const char *name, const md_entry *entry,
                              md_error *error);

/* Names one version of a file to its backend. A zeroed one names none. */
typedef struct md_validator {
    char text[240];
} md_validator;

/* Each function keeps the promises of its namesake in storage.h. */
typedef struct md_backend_kind {
    const char *schemes[2]; /* such as "s3://"; none for local paths, which alone are not remote */
    bool takes_any_scheme;  /* that no other has, if there is a driver */
    const char *keys;       /* of its options, with spaces between; or NULL */
    size_t size, object_size;             /* of its struct and of a file's, which start zeroed */
    const struct md_service *service;     /* if it is built on http/remote.h */
    const struct md_publisher *publisher; /* NULL if it cannot be written to */
    const struct md_uploader *uploader;   /* if that is the one of marked.h */

    /* These three may be NULL. `destroy` follows a failed `configure` too. */
    md_status (*configure)(md_backend *backend, const md_storage_options *options, md_error *error);
    void (*destroy)(md_backend *backend);
    /* It is shown every url, and leaves `*url` alone unless it has something to hide. */
    md_status (*conceal)(md_backend *backend, const char **url, md_error *error);

    /* A hash that tells `url` from any other, and from the same one at another endpoint. */
    uint64_t (*identify)(md_backend *backend, const char *url);
    md_status (*stat)(md_backend *backend, const char *url, md_entry *entry, md_error *error);
    /* It may leave out names that do not begin with `start`. */
    md_status (*list)(md_backend *backend, const char *url, const char *start, md_entry_fn *visit,
                      void *context, md_error *error);
    /* If the file is still the version that `validator` names, `contents` becomes NULL. Otherwise
     * the validator, unless it is NULL, is brought up to date. */
    md_status (*read_whole)(md_backend *backend, const char *url, md_validator *validator,
                            md_buffer **contents, md_error *error);
    /* Sets the object's size and version. */
    md_status (*open)(md_object *object, md_error *error);
    /* The range is not empty, and lies inside the object. */
    md_status (*read)(md_object *object, uint64_t offset, size_t size, void *destination,
                      md_error *error);
    /* Called after a failed `open` too. */
    void (*close)(md_object *object);
} md_backend_kind;

/* md_object_open, once the backend is known. */
md_status md_backend_open(md_backend *backend, md_storage *storage, const char *url,
                          md_object **object, md_error *error);
void md_object_close(md_object *object);

/* A copy of the key's first value; `otherwise` if it has none, or if `texts` runs short. */
const char *md_option_text(const md_option *pairs, const char *key, const char *otherwise,
                           md_arena *texts);

/* 0 if the key has no value, and NAN if that is no number. */
double md_option_number(const md_option *pairs, const char *key, md_arena *texts);

/* The calling thread's running totals. */
md_traffic *md_storage_traffic(void);

/* The error for a file that is no longer what was opened. */
#define md_fail_changed(url, error)                                                                \
    md_fail(error, MD_ERROR_STORAGE,                                                               \
            "%s: the file changed while it was in use; open the dataset again", url)

#endif
