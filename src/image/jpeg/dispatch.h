/* Which JPEGs go to our own decoder. libjpeg-turbo reads every file's header, so that the two paths
 * cannot disagree about one. */
#ifndef MD_IMAGE_JPEG_DISPATCH_H
#define MD_IMAGE_JPEG_DISPATCH_H

#include "image/cpu.h"
#include "image/jpeg/frame.h"

struct jpeg_decompress_struct;

typedef struct md_jpeg_dispatch {
    bool tries_own;
    md_cpu_flags cpu; /* that it may use */
} md_jpeg_dispatch;

/* What the CPU, MD_CPU and MD_JPEG choose. Fails if MD_JPEG names no path. Any thread. */
md_status md_jpeg_dispatch_get(const md_jpeg_dispatch **dispatch, md_error *error);

/* Describes the image whose header libjpeg has just read; false if it is not of a kind that our
 * decoder takes. The frame points into `info`. */
bool md_jpeg_describe(const struct jpeg_decompress_struct *info, md_frame *frame);

/* How many of the image's rows libjpeg may decode to give `rows`, and so would find damage in. */
int md_jpeg_rows_read(const struct jpeg_decompress_struct *info, md_span rows);

#endif
