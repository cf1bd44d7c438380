/* Telling kinds of file apart by their first bytes. What is returned is a literal. */
#ifndef MD_BASE_MAGIC_H
#define MD_BASE_MAGIC_H

#include <stdbool.h>
#include <stddef.h>

/* "JPEG", "PNG", "WebP", "BMP" and so on, or NULL. */
const char *md_image_kind(const void *data, size_t size);

/* Whether it is of a kind that values with no declared type are taken for images by. */
bool md_is_common_image(const void *data, size_t size);

/* What is often found under an image's name, as in "it looks like a PDF document"; or NULL. */
const char *md_other_kind(const void *data, size_t size);

#endif
