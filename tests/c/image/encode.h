/* Encoded images for the tests, from the libraries' own encoders. */
#ifndef MD_TESTS_IMAGE_ENCODE_H
#define MD_TESTS_IMAGE_ENCODE_H

#include "../check.h"
#include "base/random.h"

#include <jpeglib.h>
#include <png.h>
#if MD_HAVE_WEBP
#include <webp/encode.h>
#endif

typedef enum encoding {
    ENCODING_PNG,
    ENCODING_JPEG,
    ENCODING_JPEG_PROGRESSIVE,
    ENCODING_JPEG_RESTARTS,
#if MD_HAVE_WEBP
    ENCODING_WEBP,
    ENCODING_WEBP_LOSSLESS,
#endif
    ENCODING_COUNT,
} encoding;

/* The caller frees `data`. */
typedef struct encoded {
    uint8_t *data;
    size_t size;
} encoded;

static inline int draw_from(md_random *random, int low, int high) {
    return low + (int)md_random_below(random, (uint64_t)(high - low) + 1);
}

static inline encoded encode_png(const uint8_t *rgb, int width, int height) {
    png_image image = {.version = PNG_IMAGE_VERSION, .width = width, .height = height};
    image.format = PNG_FORMAT_RGB;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *data = malloc(size);
    CHECK(data && png_image_write_to_memory(&image, data, &size, 0, rgb, 0, NULL));
    return (encoded){data, size};
}

static inline encoded encode_jpeg(uint8_t *rgb, int width, int height, encoding kind) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&info);
    uint8_t *data = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&info, &data, &size);
    info.image_width = width;
    info.image_height = height;
    info.input_components = 3;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    if (kind == ENCODING_JPEG_PROGRESSIVE)
        jpeg_simple_progression(&info);
    info.restart_interval = kind == ENCODING_JPEG_RESTARTS ? 2 : 0;
    jpeg_start_compress(&info, TRUE);
    for (JSAMPROW row = rgb; info.next_scanline < info.image_height; row += 3 * width)
        jpeg_write_scanlines(&info, &row, 1);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return (encoded){data, size};
}

/* Noise on a slope. */
static inline encoded encode_noise(md_random *random, int width, int height, encoding kind) {
    uint8_t *rgb = malloc((size_t)3 * width * height);
    CHECK(rgb);
    for (int i = 0; i < 3 * width * height; i++)
        rgb[i] = (uint8_t)(i / 3 % width * 3 + i / 3 / width * (i % 3) + draw_from(random, 0, 60));
    encoded file = {0};
    if (kind == ENCODING_PNG)
        file = encode_png(rgb, width, height);
    else if (kind <= ENCODING_JPEG_RESTARTS)
        file = encode_jpeg(rgb, width, height, kind);
#if MD_HAVE_WEBP
    else if (kind == ENCODING_WEBP)
        file.size = WebPEncodeRGB(rgb, width, height, 3 * width, 80, &file.data);
    else
        file.size = WebPEncodeLosslessRGB(rgb, width, height, 3 * width, &file.data);
#endif
    free(rgb);
    CHECK(file.data && file.size);
    return file;
}

#endif
