/* From a sample's stored values to its slot in a batch. */
#ifndef MD_LOADER_SAMPLE_H
#define MD_LOADER_SAMPLE_H

#include "image/image.h"
#include "loader/batch.h"

typedef struct md_sample {
    md_dataset *dataset;
    const md_transform *transform;
    int64_t index; /* in the dataset */
    uint64_t key;
    bool is_valid;
    md_found values;
} md_sample;

/* One thread's means of filling slots. Zero it first, and end it with md_filler_free. */
typedef struct md_filler {
    md_image_worker *images;
    md_buffer *chunk; /* that short text and bytes share, in place of an allocation each */
    size_t chunk_used;
    int64_t decode_time, transform_time; /* of the last sample */
} md_filler;

/* A bad sample is an MD_ERROR_SAMPLE whose message is the cause alone, and may leave the slot
 * partly filled. */
md_status md_filler_fill(md_filler *filler, const md_sample *sample, md_batch *batch, int64_t slot,
                         md_error *error);

void md_filler_free(md_filler *filler);

#endif
