/* From an encoded image to a tensor's bytes: all that the loader needs of this layer. */
#ifndef MD_IMAGE_IMAGE_H
#define MD_IMAGE_IMAGE_H

#include "base/error.h"

/* One thread's decoders and scratch memory, reused from image to image. */
typedef struct md_image_worker md_image_worker;

typedef struct md_image_shape {
    md_type type;
    int channels, height, width;
} md_image_shape;

/* NULL when memory runs out. */
md_image_worker *md_image_worker_new(void);
void md_image_worker_free(md_image_worker *worker);

/* Sets md_output's `clips_16_bits` for the images to come. */
void md_image_worker_clip(md_image_worker *worker, bool clips_16_bits);

/* The JPEG images that it has decoded since the last such call. */
md_jpeg_counts md_image_worker_take_counts(md_image_worker *worker);

md_transform *md_transform_retain(md_transform *transform);

/* 0 if it has none, or is NULL. */
size_t md_transform_variants(const md_transform *transform);

/* An image takes the calls below, in order; `transform` and `data` must last through them.
 * After a failure, or at any step, the worker may begin another. A bad image is an MD_ERROR_SAMPLE
 * whose message is the cause alone. The result depends on nothing but the arguments. */

/* Reads the header, and draws the random choices from `key`. A NULL transform gives uint8. */
md_status md_image_plan(md_image_worker *worker, const md_transform *transform, const uint8_t *data,
                        size_t size, uint64_t key, md_error *error);

/* Decodes the region that the plan needs. */
md_status md_image_decode(md_image_worker *worker, md_error *error);

/* The last two are for each of the transform's variants in turn, or else for variant 0. */

md_image_shape md_image_shape_of(const md_image_worker *worker, size_t variant);

/* Transforms it, and writes CHW or HWC to `destination`, which is aligned to one element. */
md_status md_image_render(md_image_worker *worker, size_t variant, void *destination,
                          bool channels_last, md_error *error);

#endif
