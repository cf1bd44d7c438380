/* Telling kinds of image apart by their first bytes. */
#include "base/numbers.h"
#include "image/decode/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef struct signature {
    const char *pattern; /* '?' stands for any byte */
    size_t size;
    const char *name;
    const md_decoder *decoder;
} signature;

#define PATTERN(text) text, sizeof(text) - 1

/* The patterns are long enough that text does not match them. EPS is left out on purpose: Pillow
 * decodes it by running it in Ghostscript. */
static const signature images[] = {
    {PATTERN("\xff\xd8\xff"), "JPEG", &md_jpeg_decoder},
    {PATTERN("\x89PNG\r\n\x1a\n"), "PNG", &md_png_decoder},
    {PATTERN("RIFF????WEBP"), "WebP", &md_webp_decoder},
    {PATTERN("BM?????????????\0\0\0"), "BMP", &md_fallback_decoder},
    {PATTERN("GIF87a"), "GIF", &md_fallback_decoder},
    {PATTERN("GIF89a"), "GIF", &md_fallback_decoder},
    {PATTERN("II*\0"), "TIFF", &md_fallback_decoder},
    {PATTERN("MM\0*"), "TIFF", &md_fallback_decoder},
    {PATTERN("II+\0"), "TIFF", &md_fallback_decoder},
    {PATTERN("MM\0+"), "TIFF", &md_fallback_decoder},
    {PATTERN("\0\0\0\x0cjP  \r\n\x87\n"), "JPEG 2000", &md_fallback_decoder},
    {PATTERN("\xff\x4f\xff\x51"), "JPEG 2000", &md_fallback_decoder},
    {PATTERN("\0\0\0\x0cJXL \r\n\x87\n"), "JPEG XL", &md_fallback_decoder},
    {PATTERN("\0???ftypavi"), "AVIF", &md_fallback_decoder},
    {PATTERN("\0???ftyphei"), "HEIF", &md_fallback_decoder},
    {PATTERN("\0???ftypmif1"), "HEIF", &md_fallback_decoder},
    {PATTERN("qoif\0"), "QOI", &md_fallback_decoder},
    {PATTERN("8BPS\0\x01"), "PSD", &md_fallback_decoder},
};

static const signature netpbm = {.name = "PPM", .decoder = &md_fallback_decoder};

/* What is often found under an image's name. */
static const signature others[] = {
    {PATTERN("%PDF-"), "a PDF document", NULL},
    {PATTERN("%!PS"), "PostScript", NULL},
    {PATTERN("\xc5\xd0\xd3\xc6"), "PostScript", NULL},
    {PATTERN("PK\x03\x04"), "a zip archive", NULL},
    {PATTERN("\x1f\x8b"), "gzip data", NULL},
    {PATTERN("\x93NUMPY"), "a .npy array", NULL},
    {PATTERN("\0???ftyp"), "a video", NULL},
    {PATTERN("\0\x05\x16\x07"), "macOS metadata", NULL},
    {PATTERN("version https://git-lfs"), "a Git LFS pointer; run `git lfs pull`", NULL},
};

static const signature *find(const signature *list, size_t count, const uint8_t *data,
                             size_t size) {
    for (const signature *entry = list; entry < list + count; entry++) {
        size_t at = 0;
        while (at < MD_MIN(entry->size, size) &&
               (entry->pattern[at] == '?' || (uint8_t)entry->pattern[at] == data[at]))
            at++;
        if (at == entry->size)
            return entry;
    }
    return NULL;
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* "P1" to "P6", white space, and then a width or a comment. */
static bool is_netpbm(const uint8_t *data, size_t size) {
    if (size < 4 || data[0] != 'P' || data[1] < '1' || data[1] > '6' || !is_space(data[2]))
        return false;
    size_t at = 3;
    while (at < size - 1 && is_space(data[at]))
        at++;
    return data[at] == '#' || (data[at] >= '0' && data[at] <= '9');
}

static const signature *find_image(const uint8_t *data, size_t size) {
    const signature *found = find(images, MD_COUNT_OF(images), data, size);
    return !found && is_netpbm(data, size) ? &netpbm : found;
}

const char *md_image_recognise(const void *data, size_t size) {
    const signature *found = find_image(data, size);
    return found ? found->name : NULL;
}

/* NULL unless the data starts as text does. */
static const char *describe_text(const uint8_t *data, size_t size) {
    enum {
        LOOKED_AT = 256
    };
    char start[LOOKED_AT + 1] = {0};
    for (size_t i = 0; i < MD_MIN(size, LOOKED_AT); i++) {
        if (data[i] < ' ' && !is_space(data[i]))
            return NULL;
        start[i] = (char)data[i];
    }
    if (strcasestr(start, "<html") || strcasestr(start, "<!doctype html"))
        return "HTML, perhaps the error page of a failed download";
    if (strcasestr(start, "<svg"))
        return "SVG, which must be drawn to pixels first";
    return strstr(start, "<?xml") ? "XML, perhaps the error of a failed download" : "text";
}

static md_status refuse(const uint8_t *data, size_t size, md_error *error) {
    enum {
        SHOWN = 8
    };
    if (!size)
        return md_fail(error, MD_ERROR_SAMPLE, "not an image: it is empty");
    const signature *other = find(others, MD_COUNT_OF(others), data, size);
    const char *look = other ? other->name : describe_text(data, size);
    if (look)
        return md_fail(error, MD_ERROR_SAMPLE, "not an image: it looks like %s", look);
    char start[SHOWN * sizeof " ff"];
    for (size_t i = 0; i < MD_MIN(size, SHOWN); i++)
        snprintf(start + i * strlen(" ff"), sizeof " ff", " %02x", data[i]);
    return md_fail(error, MD_ERROR_SAMPLE, "not an image of a known kind: its %zu bytes begin%s",
                   size, start);
}

md_status md_decoding_begin(md_decoding *decoding, const uint8_t *data, size_t size,
                            bool exif_rotate, md_error *error) {
    const signature *found = find_image(data, size);
    if (!found)
        return refuse(data, size, error);
    free(decoding->fallback_pixels);
    *decoding = (md_decoding){
        .scratch = decoding->scratch,
        .jpeg = decoding->jpeg,
        .clips_16_bits = decoding->clips_16_bits,
        .data = data,
        .size = size,
        .exif_rotate = exif_rotate,
        .kind = found->name,
        .decoder = found->decoder,
    };
    return decoding->decoder->read_header(decoding, error);
}

md_status md_decoding_set_size(md_decoding *decoding, int64_t width, int64_t height,
                               md_error *error) {
    MD_TRY(md_picture_check_size(width, height, error));
    decoding->width = (int)width;
    decoding->height = (int)height;
    return MD_OK;
}

void md_decoding_free(md_decoding *decoding) {
    md_jpeg_free(decoding->jpeg);
    free(decoding->fallback_pixels);
}
