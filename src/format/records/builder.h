/* What a scan finds in a file of records, until it is saved as a sample index. */
#ifndef MD_FORMAT_RECORDS_BUILDER_H
#define MD_FORMAT_RECORDS_BUILDER_H

#include "format/records/fields.h"

/* Bytes of the file; both are 0 for a part that a sample lacks. */
typedef struct __attribute__((packed)) md_record_range {
    uint64_t offset;
    uint32_t size;
} md_record_range;

/* Filled by a scan, from zeroes and a `coding.part_count` of 1. One thread at a time. */
typedef struct md_record_builder {
    uint64_t rows;
    md_record_coding coding;
    MD_VECTOR(md_record_range) ranges; /* md_record_width of them for each row */
    md_record_fields fields;
    const char *part_names[MD_RECORD_MAX_PARTS]; /* where there are several */
    /* One integer field may be copied here for every row, so that reading it costs nothing. */
    MD_VECTOR(int64_t) labels;
    const char *label_path;
    uint32_t label_part;
    MD_VECTOR(const char *) classes;
    bool exif_rotate;
    md_arena arena; /* for the strings above */
} md_record_builder;

/* A sample's records, and its key. */
static inline size_t md_record_width(const md_record_coding *coding) {
    return coding->part_count + (coding->key_form != MD_KEYS_ABSENT);
}

static inline md_record_range *md_record_builder_range(const md_record_builder *builder, size_t row,
                                                       size_t part) {
    return &builder->ranges.items[row * md_record_width(&builder->coding) + part];
}

/* Takes the class names from what was stored under MD_RECORD_CLASSES. What is not our map or a
 * list of names is someone else's, and is passed over; a newer version is an MD_ERROR_FORMAT. */
md_status md_record_builder_add_classes(md_record_builder *builder, const md_node *stored,
                                        md_error *error);

/* Appends the sample index to `blob`. */
md_status md_record_builder_save(md_record_builder *builder, md_byte_writer *blob, md_error *error);
void md_record_builder_free(md_record_builder *builder);

#endif
