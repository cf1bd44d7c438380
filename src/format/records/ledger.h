/* What a scan finds in a file of records: where each lies, and what fields they have. It is kept in
 * the index cache, so that a later open reads nothing of the file. */
#ifndef MD_FORMAT_RECORDS_LEDGER_H
#define MD_FORMAT_RECORDS_LEDGER_H

#include "format/records/census.h"
#include "format/records/decode.h"

/* Ends the names of indexes. Change it with anything that is stored, or with how it is found. */
#define MD_LEDGER_VERSION "2"

/* In place of a label that must be read from its record. */
#define MD_LABEL_UNKNOWN INT64_MIN

/* Bytes of the file; both are 0 for a part that a sample lacks. */
typedef struct __attribute__((packed)) md_extent {
    uint64_t offset;
    uint32_t size;
} md_extent;

/* A value that begins `page_header` bytes into a page follows that page's 8-byte number, which
 * shows that it was not reached by a damaged pointer. Both are 0 in a file without pages. */
typedef struct md_paging {
    uint32_t page_size, page_header;
} md_paging;

typedef enum md_key_form {
    MD_KEYS_ABSENT,
    MD_KEYS_BYTES,
    MD_KEYS_INTEGER, /* little-endian */
} md_key_form;

typedef struct md_ledger_summary {
    uint64_t rows;
    uint32_t part_count;
    uint32_t key_form; /* unless MD_KEYS_ABSENT, each row has one more place: its key */
    md_paging paging;
    uint8_t encodings[MD_RECORD_MAX_PARTS];
} md_ledger_summary;

/* Filled by a scan, from zeroes. */
typedef struct md_ledger_draft {
    md_ledger_summary summary;
    MD_VECTOR(md_extent) places;
    md_census census;
    const char *part_names[MD_RECORD_MAX_PARTS]; /* where there are several */
    /* One integer field may be copied here for every row, so that reading it costs nothing. */
    MD_VECTOR(int64_t) labels;
    const char *label_path;
    uint32_t label_part;
    md_bytes classes; /* terminated names */
    bool exif_rotate;
    md_arena arena; /* for the strings above */
} md_ledger_draft;

/* Any number of threads may read one. */
typedef struct md_ledger {
    md_ledger_summary summary;
    const md_extent *places;
    const int64_t *labels;
    int label_field; /* the field that `labels` holds, or -1 */
    md_record_field *fields;
    size_t field_count;
    const char *key_path; /* of the text in a record that names its sample, or NULL */
    md_arena arena;
} md_ledger;

static inline size_t md_ledger_width(const md_ledger_summary *summary) {
    return summary->part_count + (summary->key_form != MD_KEYS_ABSENT);
}

/* Takes the class names from what was stored under MD_RECORD_CLASSES. What is not our map or a
 * list of names is someone else's, and is passed over; a newer version is an MD_ERROR_FORMAT. */
md_status md_ledger_add_classes(md_ledger_draft *draft, const md_node *stored, md_error *error);

md_status md_ledger_save(md_ledger_draft *draft, md_bytes *blob, md_error *error);
void md_ledger_draft_free(md_ledger_draft *draft);

/* Fills a zeroed ledger, which retains `blob`. The caller frees it, after a failure too. */
md_status md_ledger_load(md_ledger *ledger, md_buffer *blob, md_error *error);

/* Leaves it zeroed. */
void md_ledger_free(md_ledger *ledger);

#endif
