/* A batch while it is filled. Any number of threads may fill different slots at once. */
#ifndef MD_LOADER_BATCH_H
#define MD_LOADER_BATCH_H

#include "loader/dataset.h"

/* What a series of batches have in common. Its dataset and pools must last until they are sealed.
 */
typedef struct md_batch_spec {
    const md_dataset *dataset;      /* for its outputs */
    const md_transform *transform;  /* or any that gives the same columns */
    const md_collation *collations; /* for each output; NULL makes lists */
    md_pool *pool, *lent;           /* either may be NULL */
    const md_padding *paddings;     /* for each output; or NULL */
} md_batch_spec;

/* NULL when memory runs out. */
md_batch *md_batch_new(const md_batch_spec *spec, int64_t length);

/* Decodes each of the sample's outputs into a slot. A bad sample is an MD_ERROR_SAMPLE whose
 * message is the cause alone, and may leave the slot partly filled. */
md_status md_batch_fill(md_batch *batch, int64_t slot, const md_sample *sample,
                        md_sample_context *context, md_error *error);

/* Records which sample a slot holds. */
void md_batch_set_draw(md_batch *batch, int64_t slot, md_draw draw);

/* Makes its values null. */
void md_batch_clear(md_batch *batch, int64_t slot);

/* Records that the sample `index` of `dataset`, which was meant for `slot`, is bad. Unless it is
 * replaced, the batch fails. */
void md_batch_add_bad(md_batch *batch, int64_t slot, md_dataset *dataset, int64_t index,
                      const char *cause, bool is_replaced);

/* Fails the batch. Of several failures, that of the lowest slot stands, whatever the timing. */
void md_batch_fail(md_batch *batch, int64_t slot, const md_error *error);

/* For one thread, when every slot is filled or has failed. */
void md_batch_seal(md_batch *batch);

/* Of a sealed one's values. */
uint64_t md_batch_bytes(const md_batch *batch);

#endif
