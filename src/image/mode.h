/* What is wanted of an image's values. md_output has the names. */
#ifndef MD_IMAGE_MODE_H
#define MD_IMAGE_MODE_H

typedef enum md_pixel_mode {
    MD_MODE_RGB,
    MD_MODE_CLIPPED,
    MD_MODE_RGBA, /* these two are for md_image_copy_planes */
    MD_MODE_L16,
    MD_MODE_MASK, /* for md_image_read_mask */
} md_pixel_mode;

#endif
