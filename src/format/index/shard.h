/* A shard whose samples an md_sample_index lists. A format adds the scan that makes the index, what
 * a row costs, and what a part's bytes mean. */
#ifndef MD_FORMAT_INDEX_SHARD_H
#define MD_FORMAT_INDEX_SHARD_H

#include "format/format.h"
#include "format/index/sample_index.h"

typedef struct md_indexed_shard {
    md_shard base;
    md_sample_index index;
    md_storage *storage;
    md_object *object; /* NULL for a folder */
    const char *root; /* of a folder; a key after it is a path: it is empty, or ends with a slash */
    bool is_remote;
    int temporary_file; /* a descriptor that keeps the object in being, or -1 */
    md_arena arena;
} md_indexed_shard;

/* A shard with no url or index yet. Keep it in a local that is MD_SCOPED_BY(md_indexed_abandon),
 * which closes it unless it is finished. */
md_status md_indexed_new(const md_format *format, md_storage *storage, md_indexed_shard **shard,
                         md_error *error);
void md_indexed_abandon(md_indexed_shard **shard);

/* Takes the shard out of `opened`, fills its base from its index, and gives the index's notice. */
md_shard *md_indexed_finish(md_indexed_shard **opened, md_watch *watch);

/* What a scan reads, and how it may go about it. */
typedef struct md_scan {
    md_object *object;
    md_watch *watch;
    bool is_remote;
} md_scan;

/* Appends the file's sample index to `blob`. */
typedef md_status md_scan_fn(const md_scan *source, md_byte_writer *blob, md_error *error);

/* Opens the file `path` as a shard called `url`, from the index cache or else through `scan`. */
md_status md_indexed_open(const md_open_context *context, const md_format *format, const char *url,
                          const char *path, md_scan_fn *scan, md_shard **result, md_error *error);

/* For md_format. */
void md_indexed_close(md_shard *shard);

/* ---- Blocks ---- */

/* Adds what reading a sample takes to the bytes of `block`. True if that ends the block. */
typedef bool md_row_cost_fn(void *context, md_sample_cursor *sample, md_block *block);

md_status md_indexed_blocks(const md_indexed_shard *shard, md_row_cost_fn *add_cost, void *context,
                            md_layout *layout, md_error *error);

/* ---- Rows ---- */

/* One call of md_format.read. A format's own struct may begin with it. */
typedef struct md_row_reader {
    const md_indexed_shard *shard;
    const int *columns;
    int64_t first;
    md_rows *rows;
    md_error *error;
} md_row_reader;

/* It begins with an md_range, so parts can be md_ranges. */
typedef struct md_row_range {
    md_extent extent;
    size_t number;
    int64_t row; /* among the reader's */
} md_row_range;

/* Sees each part of each row. It fills what needs no range of the file, or else sets `is_wanted`,
 * and then may widen the range. */
typedef md_status md_part_plan_fn(md_row_reader *reader, const md_sample_cursor *sample,
                                  md_row_range *part, bool *is_wanted);

/* Reads the wanted parts, of which there is at least one, and fills their columns. */
typedef md_status md_parts_read_fn(md_row_reader *reader, md_row_range *parts, size_t count);

/* Fills the keys and labels that the index holds, and the rest through the two functions. A column
 * may want one part of a row. `read` may be NULL if `plan` wants none. */
md_status md_indexed_read(md_row_reader *reader, md_part_plan_fn *plan, md_parts_read_fn *read);

#endif
