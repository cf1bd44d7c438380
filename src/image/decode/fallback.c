/* Images that the program's own decoder reads. It gives the size only with the pixels. */
#include "image/decode/decoder.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(md_fallback_decoder_fn *) hook;

void md_fallback_decoder_set(md_fallback_decoder_fn *decoder) {
    atomic_store(&hook, decoder);
}

static md_status read_header(md_decoding *decoding, md_error *error) {
    md_fallback_decoder_fn *decode = atomic_load(&hook);
    if (!decode)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "no decoder for this %s image; convert it to JPEG or PNG, or set a fallback "
                       "decoder",
                       decoding->kind);
    md_rgb_image image = {.clips_16_bits = decoding->mode == MD_MODE_CLIPPED};
    static const char *const modes[] = {
        [MD_MODE_RGBA] = "RGBA", [MD_MODE_L16] = "L16", [MD_MODE_MASK] = "mask"};
    image.mode = modes[decoding->mode];
    decoding->is_in_mode = image.mode;
    MD_TRY(decode(decoding->kind, decoding->data, decoding->size, decoding->exif_rotate, &image,
                  error));
    decoding->fallback_pixels = image.pixels;
    decoding->fallback_orientation = image.orientation;
    decoding->mask_bytes = 1 + image.is_deep;
    return md_decoding_set_size(decoding, image.width, image.height, error);
}

static md_status read_pixels(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error) {
    MD_TRY(md_scratch_copy(decoding->scratch, decoding->fallback_pixels, decoding->width,
                           decoding->is_in_mode ? MD_PIXEL_VALUES : MD_CHANNELS, false, region,
                           picture, error));
    free(decoding->fallback_pixels);
    decoding->fallback_pixels = NULL;
    return MD_OK;
}

const md_image_decoder md_fallback_decoder = {NULL, read_header, read_pixels};

md_status md_decoding_fall_back(md_decoding *decoding, const char *reason, md_error *error) {
    decoding->decoder = &md_fallback_decoder;
    decoding->exif = (md_cursor){0};
    md_status status = read_header(decoding, error);
    if (status != MD_OK)
        md_error_locate(error, "%s", reason);
    return status;
}
