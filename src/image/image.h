/* From an encoded image to a tensor's bytes: all that the loader needs of this layer. */
#ifndef MD_IMAGE_IMAGE_H
#define MD_IMAGE_IMAGE_H

#include "base/error.h"
#include "image/annotations/mask.h"
#include "image/annotations/scene.h"
#include "image/mode.h"

enum {
    /* So many would not stay in a core's own cache, and are resampled as they are decoded. */
    MD_UNCACHED_PIXELS = 1 << 18
};

/* One thread's decoders and scratch memory, reused from image to image. */
typedef struct md_image_worker md_image_worker;

/* NULL when memory runs out. */
md_image_worker *md_image_worker_new(void);
void md_image_worker_free(md_image_worker *worker);

/* For the plans that follow: the boxes that an IoU crop goes by, or NULL. */
void md_image_worker_use(md_image_worker *worker, md_boxes *boxes);

/* Decodes a mask, which lasts until the worker's next call, and gives its EXIF orientation. */
md_status md_image_read_mask(md_image_worker *worker, const uint8_t *data, size_t size,
                             md_plane *plane, int *orientation, md_error *error);

/* As md_jpeg_is_regular. */
bool md_image_is_regular_jpeg(md_image_worker *worker, const uint8_t *data, size_t size,
                              int64_t shape[3]);

/* 0 if it has none, or is NULL. */
size_t md_transform_variants(const md_transform *transform);

/* Its height and width, once it is turned as the transform turns it. `data` may be cut short, which
 * fails unless that leaves all that they depend on. */
md_status md_image_read_size(md_image_worker *worker, const md_transform *transform,
                             const uint8_t *data, size_t size, int64_t sides[2], md_error *error);

/* After that: the top, left, height and width of what the result for `key` shows of it. */
md_status md_image_find_crop(md_image_worker *worker, const md_transform *transform, uint64_t key,
                             int64_t crop[4], md_error *error);

/* An image takes the calls below, in order; `transform` must last through them.
 * After a failure, or at any step, the worker may begin another. A bad image is an MD_ERROR_SAMPLE
 * whose message is the cause alone. The result depends on nothing but the arguments. */

/* Reads the header, draws the random choices from `key`, and decodes the region that they need. A
 * NULL transform gives uint8. It adds to `counters`. */
md_status md_image_decode(md_image_worker *worker, const md_transform *transform,
                          const uint8_t *data, size_t size, uint64_t key, md_pixel_mode mode,
                          int64_t counters[MD_COUNTER_COUNT], md_error *error);

/* After that, where annotations lie on the image. */
md_status md_image_set_scene(const md_image_worker *worker, md_scene *scene, md_error *error);

/* In place of decoding, for HWC pixels and a transform without variants. Those of 4 bytes are not
 * copied.
 */
md_status md_image_take(md_image_worker *worker, const md_transform *transform,
                        const md_array *image, uint64_t key, md_error *error);

/* The last two are for each of the transform's variants in turn, or else for variant 0. */

/* The type, shape and size of the result. */
md_array md_image_form(const md_image_worker *worker, size_t variant, bool channels_last);

/* Transforms it. The target's data is aligned to one element or pixel, and has room. */
md_status md_image_render(md_image_worker *worker, size_t variant, const md_target *target,
                          md_error *error);

/* In place of the last two, in the modes RGBA and L16. Of a transform, those only turn. */
md_array md_image_planes_form(const md_image_worker *worker, bool channels_last);
void md_image_copy_planes(md_image_worker *worker, bool channels_last, void *target);

#endif
