/* Raw pixels as an image file, so that they take the same way as any other image. */
#ifndef MD_FORMAT_VALUE_PIXELS_H
#define MD_FORMAT_VALUE_PIXELS_H

#include "format/rows.h"

/* An uncompressed PNG in `arena`. `planes` has one plane of grey, or three in the order that Caffe
 * takes from OpenCV: blue, green, red. */
md_status md_pixels_to_png(const md_array *planes, md_arena *arena, md_value *file,
                           md_error *error);

#endif
