/* What a storage format provides. A new one is declared here, and has a line in registry.c.
 *
 * A damaged container is an MD_ERROR_FORMAT whose message begins with the file's url and names the
 * place. A fault that spoils one value alone is no error: it is an MD_VALUE_BAD. */
#ifndef MD_FORMAT_FORMAT_H
#define MD_FORMAT_FORMAT_H

#include "base/parallel.h"
#include "format/rows.h"
#include "storage/storage.h"

enum {
    /* Columns are numbers into a shard's fields, or one of these two, which are text. */
    MD_COLUMN_KEY = -1,  /* the sample's own name; left null where the format has none */
    MD_COLUMN_FILE = -2, /* the file that holds it; left null where that is the shard itself */
    /* Left null: this shard lacks a field that others have. */
    MD_COLUMN_ABSENT = -3,
    /* The size that blocks aim for. */
    MD_BLOCK_BYTES = 4 << 20,
};

/* One opened container: a file, or a tree of image files. A format's own struct begins with it. */
typedef struct md_shard {
    const struct md_format *format;
    md_file_info info;
    /* A hash of what a copy would keep and `info` does not show: a tree's names and sizes. */
    uint64_t identity;
    md_object *object; /* its one file, if it has one */
    const md_field *fields;
    size_t field_count;
    const char *omission; /* says so if much that looks like data is in no row; or NULL */
    const char *notice;   /* that opening it gives; or NULL */
} md_shard;

/* Consecutive rows that are cheap to read together. */
typedef struct md_block {
    int64_t rows;
    uint64_t bytes;         /* about what md_rows_bytes() will be; better over than under */
    uint64_t scratch_bytes; /* needed beside that, only during the read */
} md_block;

typedef enum md_access {
    MD_ACCESS_FILES,  /* each row is a file, so nothing is gained by reading rows together */
    MD_ACCESS_RANGES, /* a row can be read alone, in about one read of about its own size */
    MD_ACCESS_BLOCKS, /* a row costs about as much as its whole block */
} md_access;

/* How some columns of a shard are best read. It depends on the data alone: sample order follows. */
typedef struct md_layout {
    /* Set by the caller, if reads will be of other runs than these blocks: the format should then
     * load at once whatever each of them would. */
    bool expects_any_run;
    md_access access;
    MD_VECTOR(md_block) blocks; /* none is empty, and together they cover the shard */
} md_layout;

static inline void md_layout_free(md_layout *layout) {
    free(layout->blocks.items);
}

typedef struct md_open_context {
    md_storage *storage;        /* this and the next two outlive the shard */
    const char *cache_dir;      /* or NULL */
    struct md_indexes *indexes; /* or NULL */
    md_watch *watch;            /* or NULL; good during the call alone */
    md_image_choice images;
    bool has_sidecars;
} md_open_context;

/* Several threads may be in `layout` and `read` at once, and one may fork meanwhile: guard whatever
 * is cached with md_lock. Neither is given a column of type MD_TYPE_UNSUPPORTED; either may be
 * given one column twice. */
typedef struct md_format {
    const char *name;

    /* Whether a file that begins with `head` (up to 4 KB) is in this format. NULL for folders. */
    bool (*recognise)(const char *url, const uint8_t *head, size_t size);

    /* Reads no more than it takes to know the rows and fields. */
    md_status (*open)(const md_open_context *context, const char *url, md_shard **shard,
                      md_error *error);

    /* Fills an empty layout. The caller frees its blocks, after a failure too. */
    md_status (*layout)(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                        md_error *error);

    /* Fills `rows` with `rows->width` columns from row `first` on. It reads neighbours together,
     * and as little as it can of other columns. Usually the rows are one row or one block. */
    md_status (*read)(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                      md_error *error);

    void (*close)(md_shard *shard);
} md_format;

extern const md_format md_folder_format, md_parquet_format, md_arrow_format, md_tar_format,
    md_zip_format, md_lmdb_format, md_msgpack_format;

#endif
