/* The samples of a folder, a tar or a zip: each one's key, label and members, and the fields that
 * they make. A catalog is used in the form in which it is stored, which docs/archives.md gives. A
 * change to that form, or to what is put in it, needs a new MD_CATALOG_VERSION. */
#ifndef MD_FORMAT_ARCHIVE_CATALOG_H
#define MD_FORMAT_ARCHIVE_CATALOG_H

#include "base/byte_writer.h"
#include "format/archive/list.h"
#include "format/format.h"

#define MD_CATALOG_VERSION "2"

enum {
    MD_INLINE_BYTES = 24 /* contents up to this size are kept in the catalog, where at hand */
};

/* Stored indexes hold these numbers. */
typedef enum md_origin_kind {
    MD_ORIGIN_MEMBER, /* the sample's member that has this field's number */
    MD_ORIGIN_IMAGE,  /* whichever of its members is an image */
    MD_ORIGIN_LABEL,  /* its label: the integer itself, or the name of that class */
    MD_ORIGIN_JSON,   /* a key in its member `parent`; the rest of the field's name is the path */
} md_origin_kind;

/* Where a field's values come from. */
typedef struct md_origin {
    md_origin_kind kind;
    size_t parent;
} md_origin;

typedef struct md_schema {
    MD_VECTOR(md_field) fields;
    MD_VECTOR(md_origin) origins; /* one for each field */
    const char *notice;           /* for the user, on every open; or NULL */
    bool leaves_out_many;         /* images, as the notice says */
    const char *wrapper;          /* see md_file_info */
} md_schema;

/* Keeps the pointers that are in `field`. */
md_status md_schema_add(md_schema *schema, md_field field, md_origin origin, md_error *error);
void md_schema_free(md_schema *schema);

/* ---- Writing ---- */

/* A zeroed writer has no samples. */
typedef struct md_catalog_writer {
    md_byte_writer records;
    int64_t rows;
    const char *key;
    size_t key_size;
    uint64_t end; /* of the last member */
    uint64_t identity, bytes;
} md_catalog_writer;

/* Begins a sample, which `member_count` calls of md_catalog_put_member complete. The key, of under
 * MD_MAX_PATH bytes, must last until the next sample has begun. */
void md_catalog_put_sample(md_catalog_writer *writer, const char *key, size_t key_size,
                           int64_t label, size_t member_count);
void md_catalog_put_member(md_catalog_writer *writer, size_t field, const md_place *place);

/* Appends the catalog to `blob`, and frees the writer, after a failure too. */
md_status md_catalog_finish(md_catalog_writer *writer, const md_schema *schema,
                            md_byte_writer *blob, md_error *error);

/* ---- Reading; any number of threads may ---- */

typedef struct md_catalog {
    md_schema schema;
    int64_t rows;
    uint64_t identity; /* of keys, labels and sizes */
    uint64_t bytes;    /* of all contents */
    md_cursor records;
    size_t *restarts; /* where each record lies that needs none before it */
    md_arena arena;
} md_catalog;

/* Fills a zeroed catalog from the rest of `cursor`, which lies in `blob`, and checks every record,
 * so that walks cannot fail. `file_size` bounds the places. A failure leaves it zeroed. */
md_status md_catalog_load(md_catalog *catalog, md_buffer *blob, md_cursor cursor,
                          uint64_t file_size, md_error *error);
void md_catalog_free(md_catalog *catalog);

/* Fills what `shard` says of its rows and fields, and gives the catalog's notice. */
void md_catalog_describe(const md_catalog *catalog, md_shard *shard, md_watch *watch);

/* A position among the samples. */
typedef struct md_walk {
    md_cursor cursor;
    int64_t next_row;
    size_t members_left;
    uint64_t end;
    int64_t label;
    size_t key_size;
    char key[MD_MAX_PATH];
} md_walk;

/* Stands before `row`, which must exist. */
void md_walk_start(md_walk *walk, const md_catalog *catalog, int64_t row);

/* Moves to the next sample, which must exist. */
void md_walk_sample(md_walk *walk);

/* Gives the sample's next member; false after its last. */
bool md_walk_member(md_walk *walk, size_t *field, md_place *place);

/* The sample's value in a field of MD_ORIGIN_LABEL. */
md_value md_walk_label(const md_walk *walk, const md_field *field);

/* A copy in `arena` of its key, after `prefix`. */
md_status md_walk_key(const md_walk *walk, const char *prefix, md_arena *arena, md_value *value,
                      md_error *error);

#endif
