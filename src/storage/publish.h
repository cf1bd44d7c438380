/* Making a dataset's files appear in `dest` together, or not at all. One thread at a time.
 *
 * Whenever the process dies, `dest` reads as what it held before, as the whole new dataset, or, if
 * it holds MD_INCOMPLETE_MARKER, as an error. Nothing that a pack did not write is ever removed. */
#ifndef MD_STORAGE_PUBLISH_H
#define MD_STORAGE_PUBLISH_H

#include "base/names.h"
#include "storage/sink.h"

/* A folder that holds a file of this name is refused by readers. */
#define MD_INCOMPLETE_MARKER "_INCOMPLETE"

/* The last file that a pack creates, which lists the others. Readers go by it. */
#define MD_MANIFEST_NAME "_MANIFEST"

/* What a pack keeps in `dest` while it works has a name that begins so. */
#define MD_WORK_PREFIX ".packing-"

/* A backend's own struct begins with it. */
typedef struct md_publication {
    const struct md_publisher *publisher;
    const char *url; /* of `dest`, with no final slash */
    /* Goes into the name of each shard. Where files cannot be renamed, a backend sets it to
     * something that the earlier dataset's names lack, such as "-2"; otherwise it is "". */
    const char *tag;
    /* The local folder in which the files wait, where others may be put too; or NULL. */
    const char *folder;
} md_publication;

typedef struct md_publisher {
    /* Adds the names at the top of `url` that an unfinished pack wrote. NULL if it leaves none. */
    md_status (*find_leftovers)(md_backend *backend, const char *url, md_names *names,
                                md_error *error);

    /* Claims `url`, and clears away what a killed pack left. The caller has checked that it may be
     * written to. `replaced` outlives the publication, and names the files and folders at the top
     * of `url` that are the earlier dataset, its manifest too. */
    md_status (*begin)(md_backend *backend, const char *url, const md_names *replaced,
                       md_publication **publication, md_error *error);

    /* `name` is "FILE" or "FOLDER/FILE", and safe. Several sinks may be open at once; the caller
     * finishes and closes each. The manifest's is the last, and `commit` follows it. */
    md_status (*create)(md_publication *publication, const char *name, md_sink **sink,
                        md_error *error);

    /* Puts the new files in the place of `replaced`. */
    md_status (*commit)(md_publication *publication, md_error *error);

    /* Frees it. Unless it was committed, what it created is removed. */
    void (*close)(md_publication *publication);
} md_publisher;

/* The `create` for a publication with a `folder`. It makes FOLDER if only that is missing. */
md_status md_file_create(md_publication *publication, const char *name, md_sink **result,
                         md_error *error);

#endif
