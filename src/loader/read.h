/* Reading a dataset's rows from its shards. Any thread may make these calls. */
#ifndef MD_LOADER_READ_H
#define MD_LOADER_READ_H

#include "loader/dataset.h"

enum {
    MD_LAYOUT_THREADS = 32
};

/* Reads `count` rows, all in one shard. They are the shards' rows, which a table may select from.
 */
md_status md_dataset_read(md_dataset *dataset, int64_t first, int64_t count, md_rows **rows,
                          md_error *error);

/* The same, into new rows of the caller's. */
md_status md_dataset_fill(md_dataset *dataset, int64_t first, md_rows *rows, md_error *error);

/* Copies a row that was read, with all that it points to. False when memory runs out. */
bool md_dataset_copy_row(const md_dataset *dataset, md_row_ref from, md_row_ref to);

/* Reads one sample. Where that takes a whole block, a few blocks are kept for the next calls. */
md_status md_dataset_find(md_dataset *dataset, int64_t index, md_row_ref *found, md_error *error);

/* Before a pass reads a block of a shard that md_cuts_find has cut: loads at once what each such
 * read would load for itself. */
md_status md_dataset_prepare(md_dataset *dataset, int64_t row, md_error *error);

/* As md_format's. */
md_status md_dataset_lay_out(md_dataset *dataset, size_t shard, md_layout *layout, md_error *error);

/* The same, but they are kept for as long as the dataset lives. */
md_status md_dataset_blocks(md_dataset *dataset, size_t shard, const md_shard_blocks **blocks,
                            md_error *error);

/* Sets a bad sample's index, and its key and file as far as they can be read, in `arena`. */
md_status md_dataset_name_sample(md_dataset *dataset, int64_t index, md_arena *arena,
                                 md_bad_sample *bad, md_error *error);

#endif
