/* Encoded images into RGB pixels. A kind of image is one md_image_decoder, and a line in
 * registry.c. */
#ifndef MD_IMAGE_DECODE_DECODER_H
#define MD_IMAGE_DECODE_DECODER_H

#include "base/cursor.h"
#include "image/kernels/kernels.h"
#include "image/mode.h"

typedef struct md_image_decoder md_image_decoder;
typedef struct md_jpeg md_jpeg;
typedef struct md_jpeg_dispatch md_jpeg_dispatch;

/* One thread's decoding of one image after another. It starts zeroed, but for `scratch`. */
typedef struct md_decoding {
    md_scratch *scratch;
    const md_jpeg_dispatch *jpeg_dispatch; /* if left NULL, the one that the settings choose */
    md_jpeg *jpeg;                         /* made on first use */
    md_pixel_mode mode;
    bool uses_only_libpng; /* as the reference for our own decoder */
    bool wants_size_alone; /* and the orientation: the file need not go on after those */

    bool exif_rotate;
    bool is_in_mode; /* a pixel is RGBA, or for L16 a uint32_t; otherwise it is RGB */
    int mask_bytes;  /* of a number, where a mask's were not made RGB; they may be packed */
    bool is_own;     /* the pixels came from our own decoder, and not from a library */
    /* The caller may set this after the header. Our own JPEG decoder then makes that pass too. */
    md_across_pass across;
    const uint8_t *data;
    size_t size;
    const char *kind;
    const md_image_decoder *decoder;

    int width, height; /* as stored */
    md_cursor exif;    /* the EXIF block, if there is one; need not be found without exif_rotate */
    uint8_t *fallback_pixels;
    int fallback_orientation;
} md_decoding;

struct md_image_decoder {
    const char *kind; /* as md_image_kind names it */
    /* Sets `width`, `height` and `exif`, and refuses a file that is cut short. */
    md_status (*read_header)(md_decoding *decoding, md_error *error);
    /* Gives exactly `region`, with the pixels that decoding the whole image would give there. */
    md_status (*read_pixels)(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error);
};

extern const md_image_decoder md_jpeg_decoder, md_png_decoder, md_webp_decoder, md_fallback_decoder;

/* Chooses a decoder by the content, and reads the header. `data` must last until the next call. */
md_status md_decoding_begin(md_decoding *decoding, const uint8_t *data, size_t size,
                            bool exif_rotate, md_error *error);

void md_decoding_free(md_decoding *decoding);

/* For a decoder that finds, in read_header, a feature that it lacks. */
md_status md_decoding_fall_back(md_decoding *decoding, const char *reason, md_error *error);

/* Sets `width` and `height`, unless they are past the limits. */
static inline md_status md_decoding_set_size(md_decoding *decoding, int64_t width, int64_t height,
                                             md_error *error) {
    MD_TRY(md_picture_check_size(width, height, error));
    decoding->width = (int)width;
    decoding->height = (int)height;
    return MD_OK;
}

/* Pillow's grey, of 8- or 16-bit values. */
static inline uint32_t md_luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16;
}

/* The orientation tag of an EXIF block, 1 to 8; 1, upright, if it is absent or damaged. */
int md_exif_orientation(md_cursor exif);

/* That of the image, after its header. */
int md_decoding_orientation(const md_decoding *decoding);

/* After the header: 1 or 3 if md_jpeg_is_regular would take the image, and else 0. */
int md_jpeg_channels_if_regular(md_decoding *decoding);

void md_jpeg_free(md_jpeg *jpeg);

#endif
