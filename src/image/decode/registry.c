/* Choosing an image's decoder by its first bytes. */
#include "base/magic.h"
#include "base/numbers.h"
#include "image/decode/decoder.h"

#include <stdio.h>
#include <stdlib.h>

static const md_image_decoder *const decoders[] = {
    &md_jpeg_decoder,
    &md_png_decoder,
    &md_webp_decoder,
};

static const md_image_decoder *decoder_for(const char *kind) {
    for (size_t i = 0; i < MD_COUNT_OF(decoders); i++)
        if (strcmp(decoders[i]->kind, kind) == 0)
            return decoders[i];
    return &md_fallback_decoder;
}

const char *md_image_recognise(const void *data, size_t size) {
    return md_image_kind(data, size);
}

static md_status refuse(const uint8_t *data, size_t size, md_error *error) {
    enum {
        SHOWN = 8
    };
    if (!size)
        return md_fail(error, MD_ERROR_SAMPLE, "not an image: it is empty");
    const char *kind = md_other_kind(data, size);
    if (kind)
        return md_fail(error, MD_ERROR_SAMPLE, "not an image: it looks like %s", kind);
    char start[SHOWN * sizeof " ff"];
    for (size_t i = 0; i < MD_MIN(size, SHOWN); i++)
        snprintf(start + i * strlen(" ff"), sizeof " ff", " %02x", data[i]);
    return md_fail(error, MD_ERROR_SAMPLE, "not an image of a known kind: its %zu bytes begin%s",
                   size, start);
}

md_status md_decoding_begin(md_decoding *decoding, const uint8_t *data, size_t size,
                            bool exif_rotate, md_error *error) {
    const char *kind = md_image_kind(data, size);
    if (!kind)
        return refuse(data, size, error);
    free(decoding->fallback_pixels);
    *decoding = (md_decoding){
        .scratch = decoding->scratch,
        .jpeg_dispatch = decoding->jpeg_dispatch,
        .jpeg = decoding->jpeg,
        .uses_only_libpng = decoding->uses_only_libpng,
        .mode = decoding->mode,
        .wants_size_alone = decoding->wants_size_alone,
        .data = data,
        .size = size,
        .exif_rotate = exif_rotate,
        .kind = kind,
        .decoder = decoder_for(kind),
    };
    return decoding->decoder->read_header(decoding, error);
}

int md_decoding_orientation(const md_decoding *decoding) {
    int found = decoding->fallback_orientation;
    return found >= 1 && found <= 8 ? found : md_exif_orientation(decoding->exif);
}

void md_decoding_free(md_decoding *decoding) {
    md_jpeg_free(decoding->jpeg);
    free(decoding->fallback_pixels);
}
