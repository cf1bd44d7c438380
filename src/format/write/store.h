/* How a whole dataset is laid out in its folder: as shards, as image files, or as one LMDB. One
 * thread at a time. After a failure other than one of `check`, `close` is the only call left. */
#ifndef MD_FORMAT_WRITE_STORE_H
#define MD_FORMAT_WRITE_STORE_H

#include "format/sources/manifest.h"
#include "format/writer.h"

/* A layout's own struct begins with it. Fields, keys and values are as in format/writer.h. */
typedef struct md_store {
    md_publication *publication;
    md_manifest *manifest; /* the layout adds all that it makes at the top of the folder */
    const md_writer_options *options;
    const md_writer_format *format; /* for shards */
    const md_field *fields;
    size_t field_count;
    int64_t rows; /* before the one that is being written; the caller counts them */
} md_store;

typedef struct md_store_layout {
    size_t size; /* of its struct, which the caller makes, zeroes beyond md_store, and frees */

    /* Fields that it cannot hold are an MD_ERROR_ARGUMENT. */
    md_status (*open)(md_store *store, md_error *error);

    /* Refuses a sample that it cannot hold, and changes nothing. It may be NULL. */
    md_status (*check)(const md_store *store, const md_value *values, md_error *error);

    md_status (*write)(md_store *store, md_value key, const md_value *values, md_error *error);

    /* There has been at least one sample. */
    md_status (*finish)(md_store *store, md_error *error);

    void (*close)(md_store *store);
} md_store_layout;

extern const md_store_layout md_shards_layout, md_folder_layout, md_lmdb_layout;

static inline md_status md_store_create(const md_store *store, const char *name, md_sink **sink,
                                        md_error *error) {
    return store->publication->publisher->create(store->publication, name, sink, error);
}

/* Finishes and closes a file at the top of the folder, sets `sink` to NULL, and lists the file. */
md_status md_store_keep(const md_store *store, const char *name, md_sink **sink, int64_t samples,
                        md_error *error);

#endif
