/* Datasets end to end, and the blocks that they lie in. A view never changes once it is made.
 *
 * An "index" numbers the view's samples, a "sample" all those of its parts, and a "row" the stored
 * rows that those lie among. The last two differ only where a part or its table is a selection. */
#ifndef MD_LOADER_VIEW_H
#define MD_LOADER_VIEW_H

#include "loader/selection.h"
#include "loader/spans.h"
#include "order/deal.h"

enum {
    MD_HELD_ROW_BYTES = 512 /* more, for a row that is copied out of its block */
};

struct md_view {
    md_refcount refcount;
    md_view_info info;
    md_dataset **parts;
    md_part_options *part_options;
    size_t part_count;
    size_t source_count;
    uint64_t row_bytes;    /* on average, in the blocks that it uses */
    int64_t *part_starts;  /* each part's first row */
    int64_t *part_samples; /* and its first sample */
    int64_t *samples;      /* of each index; NULL where they are the same */

    md_spans spans;
    MD_VECTOR(md_shard_start) shards; /* then the end; none unless it `is_by_shard` */
    /* The indices in the order of their blocks, which are its "members", and where each block's
     * begin among them. Both are NULL where they are in that order already. */
    int64_t *by_block, *member_starts;
    md_arena arena;
};

typedef struct md_location {
    size_t part, block;
    int64_t index;        /* in the part's dataset */
    int64_t stored;       /* in the part's shards */
    int64_t row;          /* in the block */
    md_view_block source; /* that block */
} md_location;

md_view *md_view_retain(md_view *view);
md_location md_view_locate(const md_view *view, int64_t index);

static inline md_sample md_view_sample(const md_view *view, md_location location, bool is_valid,
                                       md_row_ref stored) {
    return (md_sample){view->parts[location.part], location.index, is_valid, stored,
                       .source = view->part_options[location.part].source};
}

static inline int64_t md_view_member(const md_view *view, int64_t member) {
    return view->by_block ? view->by_block[member] : member;
}

/* A block's first member; after the last block, the end. */
int64_t md_view_first_member(const md_view *view, size_t block);

static inline int64_t md_view_members(const md_view *view, size_t block) {
    return md_view_first_member(view, block + 1) - md_view_first_member(view, block);
}

/* They last as long as the view. */
md_block_list md_view_blocks(const md_view *view);

/* Where rows can be read alone: the fewest for which it costs less to read their whole block. */
int64_t md_view_fewest_rows(const md_view_block *block);

/* Its first row, which has no index. */
md_location md_view_locate_block(const md_view *view, size_t block);

#endif
