/* A batch while it is filled. Any number of threads may fill different slots at once. */
#ifndef MD_LOADER_BATCH_H
#define MD_LOADER_BATCH_H

#include "loader/dataset.h"
#include "loader/pool.h"

/* What all of a pass's batches have in common. It must last until they are sealed. */
typedef struct md_batch_style {
    const md_dataset *dataset; /* for its outputs */
    const bool *stacks;        /* for each output; NULL stacks none */
    bool channels_last;
    md_pool *pool, *lent; /* either may be NULL */
    size_t variants;      /* of each image, as every sample's transform has them */
} md_batch_style;

/* NULL when memory runs out. */
md_batch *md_batch_new(const md_batch_style *style, int64_t length);

bool md_batch_stacks(const md_batch *batch, size_t column);
bool md_batch_is_channels_last(const md_batch *batch, size_t column);

/* Gives the place for a value with the type and shape of `form`, in the stack if it fits there.
 * A slot may be claimed again, which drops what it held. */
md_status md_batch_claim(md_batch *batch, size_t column, int64_t slot, const md_array *form,
                         void **destination, md_error *error);

/* Puts a value that is never stacked, and retains its owner. */
void md_batch_put(md_batch *batch, size_t column, int64_t slot, const md_array *item);

/* Records which sample a slot holds. */
void md_batch_set_draw(md_batch *batch, int64_t slot, md_draw draw);

/* Makes a value null. */
void md_batch_clear(md_batch *batch, size_t column, int64_t slot);

/* Records that the sample `index` of `dataset`, which was meant for `slot`, is bad. Unless it is
 * replaced, the batch fails. */
void md_batch_add_bad(md_batch *batch, int64_t slot, md_dataset *dataset, int64_t index,
                      const char *cause, bool is_replaced);

/* Fails the batch. Of several failures, that of the lowest slot stands, whatever the timing. */
void md_batch_fail(md_batch *batch, int64_t slot, const md_error *error);

/* For one thread, when every slot is filled or has failed. */
void md_batch_seal(md_batch *batch);

#endif
