/* Which JPEGs go to our own decoder. libjpeg-turbo reads every header, so that the two paths cannot
 * disagree about one. */
#ifndef MD_IMAGE_JPEG_ROUTE_H
#define MD_IMAGE_JPEG_ROUTE_H

#include "image/decode/decoder.h"
#include "image/jpeg/frame.h"
#include "image/kernels/kernels.h"

struct jpeg_decompress_struct;

typedef struct md_jpeg_route {
    bool tries_own;
    md_tier tier; /* the highest that it may use */
} md_jpeg_route;

/* The route that the CPU, MD_CPU and MD_JPEG choose. Fails if MD_JPEG names none. Any thread. */
md_status md_jpeg_route_get(md_jpeg_route *route, md_error *error);

/* Makes `decoding` take another from now on, for comparisons within one process. */
md_status md_jpeg_route_set(md_decoding *decoding, md_jpeg_route route, md_error *error);

/* Describes the image whose header libjpeg has just read; false if it is not of a kind that our
 * decoder takes. The frame points into `info`. */
bool md_jpeg_describe(const struct jpeg_decompress_struct *info, md_frame *frame);

/* How many of the image's rows libjpeg may decode to give `rows`, and so would find damage in. */
int md_jpeg_rows_read(const struct jpeg_decompress_struct *info, md_span rows);

#endif
