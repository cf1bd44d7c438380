/* Encoded images into RGB pixels. A kind of image is one md_decoder, and a line in recognise.c. */
#ifndef MD_IMAGE_DECODE_DECODER_H
#define MD_IMAGE_DECODE_DECODER_H

#include "base/cursor.h"
#include "image/picture.h"

typedef struct md_decoder md_decoder;
typedef struct md_jpeg md_jpeg;

/* One thread's decoding of one image after another. It starts zeroed, but for `scratch`. */
typedef struct md_decoding {
    md_scratch *scratch;
    md_jpeg *jpeg; /* made on first use */
    bool clips_16_bits;

    bool exif_rotate;
    bool is_own_jpeg; /* the pixels came from our JPEG decoder, and not from libjpeg-turbo */
    const uint8_t *data;
    size_t size;
    const char *kind;
    const md_decoder *decoder;

    int width, height; /* as stored */
    md_cursor exif;    /* the EXIF block, if there is one; need not be found without exif_rotate */
    uint8_t *fallback_pixels;
} md_decoding;

struct md_decoder {
    /* Sets `width`, `height` and `exif`, and refuses a file that is cut short. */
    md_status (*read_header)(md_decoding *decoding, md_error *error);
    /* Gives exactly `region`, with the pixels that decoding the whole image would give there. */
    md_status (*read_pixels)(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error);
};

extern const md_decoder md_jpeg_decoder, md_png_decoder, md_webp_decoder, md_fallback_decoder;

/* Chooses a decoder by the content, and reads the header. `data` must last until the next call. */
md_status md_decoding_begin(md_decoding *decoding, const uint8_t *data, size_t size,
                            bool exif_rotate, md_error *error);

void md_decoding_free(md_decoding *decoding);

/* For a decoder that finds, in read_header, a variant that it lacks. `variant` describes it. */
md_status md_decoding_fall_back(md_decoding *decoding, const char *variant, md_error *error);

/* Sets `width` and `height`, unless they are past the limits. */
md_status md_decoding_set_size(md_decoding *decoding, int64_t width, int64_t height,
                               md_error *error);

/* The orientation tag of an EXIF block, 1 to 8; 1, upright, if it is absent or damaged. */
int md_exif_orientation(md_cursor exif);

void md_jpeg_free(md_jpeg *jpeg);

#endif
