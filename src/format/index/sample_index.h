/* The samples of a folder, an archive or a file of records: each one's key, its label, where its
 * parts lie, and the fields that those make. A part is a file, a member or a record.
 *
 * An index is used in the form in which it is stored, which docs/internals/stored-formats.md gives.
 * A change to that form, or to what a scan puts in it, needs a new MD_SAMPLE_INDEX_VERSION. */
#ifndef MD_FORMAT_INDEX_SAMPLE_INDEX_H
#define MD_FORMAT_INDEX_SAMPLE_INDEX_H

#include "base/byte_writer.h"
#include "base/random.h"
#include "format/paths.h"
#include "format/rows.h"
#include "storage/ranges.h"

#define MD_SAMPLE_INDEX_VERSION "4"

/* In place of a label that must be read from its record. */
#define MD_LABEL_UNKNOWN INT64_MIN

enum {
    MD_INLINE_BYTES = 24, /* contents up to this size are kept in the index, where at hand */
    /* A sample may be stored as several records: "image-001" beside "label-001". */
    MD_RECORD_MAX_PARTS = 16,
    MD_SHARE_UNIT = 1024,
};

/* Stored indexes hold the numbers of these three enums. */
typedef enum md_extent_kind {
    MD_EXTENT_FILE,   /* a file of its own */
    MD_EXTENT_RANGE,  /* the bytes of `range` */
    MD_EXTENT_INLINE, /* `data` */
    MD_EXTENT_ZIP_STORED,
    MD_EXTENT_ZIP_DEFLATED,
    MD_EXTENT_BROKEN, /* a link that leads to no file */
    /* The rest never reach an index. A link's `data` is its target's name, from the top. */
    MD_EXTENT_FOLDER,
    MD_EXTENT_HARD_LINK,
    MD_EXTENT_SOFT_LINK,
} md_extent_kind;

/* Where some contents lie. */
typedef struct md_extent {
    md_range range; /* what must be read; in a zip, from the local header on */
    md_extent_kind kind;
    uint32_t crc;         /* zip */
    uint64_t stored_size; /* zip */
    uint64_t size;        /* of the contents */
    const uint8_t *data;  /* the contents, where they are at hand */
} md_extent;

typedef enum md_origin_kind {
    MD_ORIGIN_MEMBER, /* the part that has this field's number */
    MD_ORIGIN_IMAGE,  /* whichever of the parts is an image */
    MD_ORIGIN_LABEL,  /* the sample's label: the integer itself, or the name of that class */
    MD_ORIGIN_JSON,   /* a key in the member `part`; the rest of the field's name is the path */
    MD_ORIGIN_RECORD, /* what `path` leads to in the record `part` */
    MD_ORIGIN_RECORD_LABEL, /* the same, which is also the label unless that is MD_LABEL_UNKNOWN */
} md_origin_kind;

/* Where a field's values come from. */
typedef struct md_origin {
    md_origin_kind kind;
    size_t part;
    const char *path; /* for md_node_find */
    uint32_t share;   /* of its record's size that a value takes in memory, in MD_SHARE_UNITs */
} md_origin;

typedef enum md_key_form {
    MD_KEYS_ABSENT,
    MD_KEYS_BYTES,
    MD_KEYS_INTEGER, /* little-endian */
} md_key_form;

/* A value that begins `page_header` bytes into a page follows that page's 8-byte number, which
 * shows that it was not reached by a damaged pointer. Both are 0 in a file without pages. */
typedef struct md_paging {
    uint32_t page_size, page_header;
} md_paging;

/* How a file's records are stored; zeroed for other sources. Such a file's keys stay in the file,
 * where a long one costs no memory. */
typedef struct md_record_coding {
    uint32_t part_count;
    uint32_t key_form; /* unless MD_KEYS_ABSENT, the part numbered `part_count` is the key */
    md_paging paging;
    uint8_t encodings[MD_RECORD_MAX_PARTS]; /* an md_encoding for each part */
} md_record_coding;

/* All that an index says but for its samples. */
typedef struct md_index_schema {
    MD_VECTOR(md_field) fields;
    MD_VECTOR(md_origin) origins; /* one for each field */
    const char *notice;           /* for the user, on every open; or NULL */
    bool leaves_out_many;         /* images, as the notice says */
    const char *wrapper, *tables; /* see md_file_info */
    md_record_coding records;
    const char *key_path; /* of the text in a record that names its sample, or NULL */
} md_index_schema;

/* Keeps the pointers that are in `field` and `origin`. */
md_status md_index_schema_add(md_index_schema *schema, md_field field, md_origin origin,
                              md_error *error);
void md_index_schema_free(md_index_schema *schema);

/* ---- Building ---- */

/* A shard's identity takes in each sample, and then its parts. Manifests and states hold it. */
static inline uint64_t md_identity_add_sample(uint64_t identity, const void *key, size_t key_size,
                                              int64_t label) {
    return md_key_hash(md_key_derive(identity, (uint64_t)label), key, key_size);
}

static inline uint64_t md_identity_add_part(uint64_t identity, uint64_t size) {
    return md_key_derive(identity, size);
}

/* One thread at a time; a zeroed builder has no samples. */
typedef struct md_sample_index_builder {
    md_byte_writer restarts, samples;
    int64_t rows;
    const char *key;
    size_t key_size;
    uint64_t end; /* of the last part */
    uint64_t identity, bytes;
} md_sample_index_builder;

/* Begins a sample, which `part_count` calls of md_sample_index_add_part complete. The key, of under
 * MD_MAX_PATH bytes, must last until the next sample has begun. */
void md_sample_index_add(md_sample_index_builder *builder, const char *key, size_t key_size,
                         int64_t label, size_t part_count);
void md_sample_index_add_part(md_sample_index_builder *builder, size_t number,
                              const md_extent *extent);

/* Appends the index to `blob`, and frees the builder, after a failure too. */
md_status md_sample_index_save(md_sample_index_builder *builder, const md_index_schema *schema,
                               md_byte_writer *blob, md_error *error);

/* Leaves it zeroed. */
void md_sample_index_builder_free(md_sample_index_builder *builder);

/* ---- Reading; any number of threads may ---- */

typedef struct md_sample_index {
    md_index_schema schema;
    int64_t rows;
    uint64_t identity;  /* see md_shard */
    uint64_t bytes;     /* of all contents */
    md_cursor restarts; /* where each sample lies that needs none before it */
    md_cursor samples;
    md_arena arena;
} md_sample_index;

/* Fills a zeroed index from the rest of `cursor`, which lies in `blob`, and checks every sample, so
 * that cursors cannot fail. `file_size` bounds the extents. A failure leaves it zeroed. */
md_status md_sample_index_load(md_sample_index *index, md_buffer *blob, md_cursor cursor,
                               uint64_t file_size, md_error *error);

/* The same from a builder, which it frees, with no checks. Free the index after a failure too. */
md_status md_sample_index_adopt(md_sample_index *index, md_sample_index_builder *builder,
                                const md_index_schema *schema, md_error *error);
void md_sample_index_free(md_sample_index *index);

/* A position among the samples, with the key and the label of the one there. */
typedef struct md_sample_cursor {
    md_cursor rest;
    int64_t next_row;
    size_t parts_left;
    uint64_t end;
    int64_t label;
    size_t key_size;
    char key[MD_MAX_PATH];
} md_sample_cursor;

/* Stands before `row`. */
void md_sample_seek(md_sample_cursor *sample, const md_sample_index *index, int64_t row);

/* Moves to the next sample, which must exist. */
void md_sample_next(md_sample_cursor *sample);

/* Gives the sample's next part; false after its last. */
bool md_sample_next_part(md_sample_cursor *sample, size_t *number, md_extent *extent);

/* A copy in `arena` of its key, after `prefix`. */
md_status md_sample_key(const md_sample_cursor *sample, const char *prefix, md_arena *arena,
                        md_value *value, md_error *error);

#endif
