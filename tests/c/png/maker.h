/* PNG files around any filtered lines, and a comparison of our decoder with libpng. */
#ifndef MD_TESTS_PNG_MAKER_H
#define MD_TESTS_PNG_MAKER_H

#include "../jpeg/maker.h"
#include "../jpeg/paths.h"
#include "base/byte_writer.h"
#include "image/png/unfilter.h"

#include <zlib.h>

enum {
    GREY = 0,
    RGB = 2,
    PALETTED = 3,
    GREY_ALPHA = 4,
    RGBA = 6,
};

typedef struct png_recipe {
    int width, height, colour_type;
    int filter;        /* of every line; from 5 to 8, a random one for each */
    int levels;        /* how many the filtered values take: with few, Paeth's distances tie */
    const char *extra; /* the type of one more chunk before the pixels, or NULL */
    bool understates_window;
} png_recipe;

static inline png_recipe draw_png_recipe(md_random *random, int longest_side) {
    static const int types[] = {GREY, RGB, PALETTED, GREY_ALPHA, RGBA};
    png_recipe made = {.width = draw(random, 1, longest_side)};
    made.height = draw(random, 1, longest_side);
    made.colour_type = types[draw(random, 0, MD_COUNT_OF(types) - 1)];
    made.filter = draw(random, 0, 2 * MD_FILTER_PAETH);
    made.levels = 1 << draw(random, 1, 8);
    return made;
}

static inline void store_be32(uint8_t *to, uint32_t number) {
    memcpy(to, &(uint32_t){__builtin_bswap32(number)}, sizeof number);
}

static inline void put_chunk(md_byte_writer *file, const char *type, const void *data,
                             size_t size) {
    uint8_t number[4];
    store_be32(number, (uint32_t)size);
    md_put_bytes(file, number, sizeof number);
    md_put_bytes(file, type, 4);
    md_put_bytes(file, data, size);
    store_be32(number, (uint32_t)crc32_z(crc32_z(0, (const Bytef *)type, 4), data, size));
    md_put_bytes(file, number, sizeof number);
}

/* The caller frees its items. A palette may lack colours that are used. */
static inline md_byte_writer make_png(const png_recipe *by, md_random *random) {
    static const size_t channels[] = {1, [RGB] = 3, [PALETTED] = 1, [GREY_ALPHA] = 2, [RGBA] = 4};
    size_t line_size = 1 + by->width * channels[by->colour_type], size = line_size * by->height;
    uLongf packed_size = compressBound(size);
    uint8_t *lines = calloc(1, size + packed_size), palette[MD_LEVELS * MD_CHANNELS];
    CHECK(lines);
    bool is_mixed = by->filter > MD_FILTER_PAETH && by->filter <= 2 * MD_FILTER_PAETH;
    for (size_t i = 0; by->levels > 1 && i < size; i++)
        lines[i] = (uint8_t)(draw(random, 0, by->levels - 1) - by->levels / 2);
    for (size_t i = 0; i < size; i += line_size)
        lines[i] = (uint8_t)(is_mixed ? draw(random, 0, MD_FILTER_PAETH) : by->filter);
    CHECK(compress2(lines + size, &packed_size, lines, size, draw(random, 0, 2)) == Z_OK);
    if (by->understates_window)
        memcpy(lines + size, (uint8_t[]){0x08, 0x1d}, 2); /* 256 bytes (RFC 1950) */
    for (size_t i = 0; i < sizeof palette; i++)
        palette[i] = (uint8_t)md_random_bits(random);

    md_byte_writer file = {0};
    uint8_t header[13] = {[8] = 8, (uint8_t)by->colour_type};
    store_be32(header, (uint32_t)by->width);
    store_be32(header + 4, (uint32_t)by->height);
    md_put_bytes(&file, "\x89PNG\r\n\x1a\n", 8);
    put_chunk(&file, "IHDR", header, sizeof header);
    if (by->colour_type == PALETTED)
        put_chunk(&file, "PLTE", palette, MD_CHANNELS * (size_t)draw(random, 6, MD_LEVELS));
    if (by->extra)
        put_chunk(&file, by->extra, (uint8_t[6]){0}, by->colour_type == GREY ? 2 : 6);
    for (size_t done = 0, piece; done < packed_size; done += piece) {
        piece = (size_t)draw(random, 0, (int)(packed_size - done));
        put_chunk(&file, "IDAT", lines + size + done, piece);
    }
    put_chunk(&file, "IEND", "", 0);
    free(lines);
    CHECK_OK(md_byte_writer_status(&file, &check_error));
    return file;
}

static inline const uint8_t *values_at(const path *one, int x, int y, int first_column) {
    const md_decoding *decoding = &one->decoding;
    /* Packed numbers are read whole, and a region's start is then counted in pixels of four. */
    bool is_packed = decoding->mask_bytes && !decoding->is_in_mode;
    CHECK(!is_packed || first_column == 0);
    return md_picture_row(&one->picture, y) +
           x * (is_packed ? decoding->mask_bytes : MD_PIXEL_VALUES);
}

/* Both paths must fail, or give the same values in all that the mode uses. */
static inline outcome compare_with_libpng(const uint8_t *data, size_t size, md_pixel_mode mode,
                                          const md_span region[MD_AXES]) {
    path own, reference;
    path_open(&own, (md_jpeg_dispatch){0});
    path_open(&reference, (md_jpeg_dispatch){0});
    own.decoding.mode = reference.decoding.mode = mode;
    reference.decoding.uses_only_libpng = true;
    path_decode(&own, data, size, region);
    path_decode(&reference, data, size, region);
    CHECK(!reference.decoding.is_own);
    /* libdeflate overlooks a few flaws that zlib names, where the stream's checksum still holds. */
    bool is_zlibs_refusal = strstr(reference.error.message, "IDAT: invalid ") ||
                            strstr(reference.error.message, "IDAT: too many length");
    CHECK(own.status == reference.status || (own.decoding.is_own && is_zlibs_refusal));
    int mask_bytes = reference.decoding.mask_bytes;
    int used =
        mask_bytes ? mask_bytes : MD_CHANNELS + (mode == MD_MODE_RGBA || mode == MD_MODE_MASK);
    for (int y = 0; reference.status == MD_OK && y < region[MD_Y].size; y++) {
        CHECK(own.decoding.mask_bytes == mask_bytes);
        for (int x = 0; x < region[MD_X].size; x++)
            CHECK(memcmp(values_at(&own, x, y, region[MD_X].start),
                         values_at(&reference, x, y, region[MD_X].start), (size_t)used) == 0);
    }
    outcome result = own.status != MD_OK   ? OUTCOME_REFUSED
                     : own.decoding.is_own ? OUTCOME_OWN
                                           : OUTCOME_LIBRARY;
    path_close(&own);
    path_close(&reference);
    return result;
}

#endif
