/* An md_publisher for stores in which no folder can be renamed. One thread at a time, but for
 * `remove` and `abort`. */
#ifndef MD_STORAGE_MARKED_H
#define MD_STORAGE_MARKED_H

#include "storage/publish.h"

enum {
    /* Clearing up after a failure should not keep the user from its message for long. */
    MD_CLEARING_ATTEMPTS = 2
};

/* Files on their way to a store, whose own struct begins with it. A sink's failure may show in a
 * later call, and at `flush` at the latest. */
typedef struct md_uploads {
    md_backend *backend;
    /* To be called before anything of the files so far is sent. */
    md_status (*announce)(void *context, md_error *error);
    void *context;
    bool has_strays; /* an upload that was given up may yet arrive */
} md_uploads;

/* What such a store provides. `attempts` is 0 for the usual number. Its backend's `list` takes a
 * `start` of NULL, for the files in it and in its folders, named from the url. */
typedef struct md_uploader {
    size_t size; /* of its md_uploads, which starts zeroed */
    md_status (*get)(md_backend *backend, const char *url, int attempts, md_arena *texts,
                     const char **text, md_error *error);
    /* At once. If it `is_new`, a store that can tell that one is there fails with EEXIST. */
    md_status (*put)(md_backend *backend, const char *url, const md_bytes *contents, bool is_new,
                     md_error *error);
    md_status (*remove)(md_backend *backend, const char *url, int attempts, md_error *error);
    bool has_folders; /* then `remove` takes one too, with a final slash, if it is empty */
    /* Abandons any uploads of one file that a killed process left. It may be NULL. */
    void (*abort)(md_backend *backend, const char *url);

    /* The uploads and `url` outlive the sink. */
    md_status (*open)(md_uploads *uploads, const char *url, md_sink **sink, md_error *error);
    md_status (*flush)(md_uploads *uploads, md_error *error);
    void (*clear)(md_uploads *uploads); /* drops what was not sent */
} md_uploader;

/* For a backend kind that has an `uploader`. */
extern const md_publisher md_marked_publisher;

#endif
