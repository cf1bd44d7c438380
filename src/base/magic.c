#include "base/magic.h"

#include "base/numbers.h"

#include <string.h>

typedef struct signature {
    const char *pattern; /* '?' stands for any byte */
    size_t size;
    const char *name;
    bool is_common;
} signature;

#define PATTERN(text) text, sizeof(text) - 1

/* The patterns are long enough that text does not match them. EPS is left out on purpose: Pillow
 * decodes it by running it in Ghostscript. */
static const signature images[] = {
    {PATTERN("\xff\xd8\xff"), "JPEG", true},
    {PATTERN("\x89PNG\r\n\x1a\n"), "PNG", true},
    {PATTERN("RIFF????WEBP"), "WebP", true},
    {PATTERN("BM?????????????\0\0\0"), "BMP", true},
    {PATTERN("GIF87a"), "GIF", true},
    {PATTERN("GIF89a"), "GIF", true},
    {PATTERN("II*\0"), "TIFF", true},
    {PATTERN("MM\0*"), "TIFF", true},
    {PATTERN("II+\0"), "TIFF", false},
    {PATTERN("MM\0+"), "TIFF", false},
    {PATTERN("\0\0\0\x0cjP  \r\n\x87\n"), "JPEG 2000", true},
    {PATTERN("\xff\x4f\xff\x51"), "JPEG 2000", false},
    {PATTERN("\0\0\0\x0cJXL \r\n\x87\n"), "JPEG XL", false},
    {PATTERN("\0???ftypavi"), "AVIF", true},
    {PATTERN("\0???ftyphei"), "HEIF", false},
    {PATTERN("\0???ftypmif1"), "HEIF", false},
    {PATTERN("qoif\0"), "QOI", false},
    {PATTERN("8BPS\0\x01"), "PSD", false},
};

static const signature others[] = {
    {PATTERN("%PDF-"), "a PDF document", false},
    {PATTERN("%!PS"), "PostScript", false},
    {PATTERN("\xc5\xd0\xd3\xc6"), "PostScript", false},
    {PATTERN("PK\x03\x04"), "a zip archive", false},
    {PATTERN("\x1f\x8b"), "gzip data", false},
    {PATTERN("\x93NUMPY"), "a .npy array", false},
    {PATTERN("\0???ftyp"), "a video", false},
    {PATTERN("\0\x05\x16\x07"), "macOS metadata", false},
    {PATTERN("version https://git-lfs"), "a Git LFS pointer; run `git lfs pull`", false},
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

const char *md_image_kind(const void *data, size_t size) {
    const signature *found = find(images, MD_COUNT_OF(images), data, size);
    return found ? found->name : is_netpbm(data, size) ? "PPM" : NULL;
}

bool md_is_common_image(const void *data, size_t size) {
    const signature *found = find(images, MD_COUNT_OF(images), data, size);
    return found && found->is_common;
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

const char *md_other_kind(const void *data, size_t size) {
    const signature *found = find(others, MD_COUNT_OF(others), data, size);
    return found ? found->name : describe_text(data, size);
}
