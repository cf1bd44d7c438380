/* From a sample that has been read to its slots in a batch. */
#ifndef MD_LOADER_DECODE_H
#define MD_LOADER_DECODE_H

#include "loader/dataset.h"

/* As md_batch_fill, for the `width` columns from that of `first` on. */
md_status md_sample_decode(const md_sample *sample, md_sample_context *context, md_slot first,
                           size_t width, md_error *error);

#endif
