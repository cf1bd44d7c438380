/* A file of records as a shard: all of a format but its scan. */
#ifndef MD_FORMAT_RECORDS_SHARD_H
#define MD_FORMAT_RECORDS_SHARD_H

#include "format/format.h"
#include "format/records/ledger.h"

typedef struct md_record_shard {
    md_shard base;
    md_object *object;
    bool is_remote;
    md_ledger ledger;
} md_record_shard;

/* What a scan reads, and how it may go about it. */
typedef struct md_record_source {
    md_object *object;
    md_watch *watch;
    bool is_remote;
} md_record_source;

typedef md_status md_record_scan_fn(const md_record_source *source, md_ledger_draft *draft,
                                    md_error *error);

/* Opens a file, with `scan` unless the cache has its ledger. */
md_status md_record_open(const md_format *format, md_record_scan_fn *scan,
                         const md_open_context *context, const char *url, md_shard **shard,
                         md_error *error);

/* Fills the base of a shard from its object and its ledger. md_record_open does this. */
md_status md_record_describe(md_record_shard *shard, md_error *error);

/* The other functions of an md_format. */
md_status md_record_layout(md_shard *shard, const int *columns, size_t width, md_layout *layout,
                           md_error *error);
md_status md_record_read(md_shard *shard, const int *columns, int64_t first, md_rows *rows,
                         md_error *error);
void md_record_close(md_shard *shard);

#endif
