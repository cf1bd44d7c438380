/* Raw pixels as an image file, so that they take the same way as any other image. */
#ifndef MD_FORMAT_VALUE_PIXELS_H
#define MD_FORMAT_VALUE_PIXELS_H

#include "base/arena.h"

/* An uncompressed PNG in `arena`, or NULL when memory runs out. `planes` holds one plane of grey,
 * or three in the order that Caffe takes from OpenCV: blue, green, red. */
uint8_t *md_pixels_to_png(const uint8_t *planes, size_t channels, size_t height, size_t width,
                          md_arena *arena, size_t *size);

#endif
