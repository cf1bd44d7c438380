#include "image/png/own.h"

#include "base/codec.h"
#include "image/cpu.h"
#include "image/png/unfilter.h"

/* The bits of a colour type (PNG, section 6.1). */
enum {
    HAS_PALETTE = 1,
    HAS_COLOUR = 2,
    HAS_ALPHA = 4,
    PALETTED = HAS_PALETTE | HAS_COLOUR,
};

/* Past this, an image is not inflated whole for the sake of a few rows. */
#define LARGE_IMAGE_BYTES ((size_t)32 << 20)
#define OPAQUE UINT32_C(0xff000000)

typedef struct png_file {
    int colour_type, channels;
    md_cursor palette;
    bool has_transparency;
    size_t packed_size; /* of the IDAT chunks, which are joined in the scratch's input */
} png_file;

static bool read_ihdr(md_cursor chunk, png_file *png) {
    static const uint8_t channels[] = {
        [0] = 1, [HAS_COLOUR] = 3, [PALETTED] = 1, [HAS_ALPHA] = 2, [HAS_COLOUR | HAS_ALPHA] = 4,
    };
    static const uint8_t plain_methods[3] = {0}; /* of compression, filtering and interlacing */
    md_cursor_take(&chunk, MD_PNG_TYPE_SIZE + 2 * sizeof(uint32_t));
    int depth = md_cursor_byte(&chunk);
    png->colour_type = md_cursor_byte(&chunk);
    png->channels = png->colour_type < (int)sizeof channels ? channels[png->colour_type] : 0;
    return depth == 8 && png->channels &&
           md_cursor_match(&chunk, plain_methods, sizeof plain_methods) && !chunk.left;
}

static bool is_ancillary(md_cursor chunk) {
    bool are_letters = true;
    for (int i = 0; i < MD_PNG_TYPE_SIZE; i++)
        are_letters &= (unsigned)((chunk.at[i] | MD_PNG_ANCILLARY_BIT) - 'a') <= 'z' - 'a';
    return are_letters && chunk.at[0] & MD_PNG_ANCILLARY_BIT;
}

/* Up to the end of the first run of IDAT chunks, which is all that libpng reads. */
static bool read_chunks(md_cursor file, uint8_t *packed, png_file *png) {
    uint32_t checksum;
    md_cursor_take(&file, MD_PNG_SIGNATURE_SIZE);
    if (!read_ihdr(md_png_take_chunk(&file, &checksum), png))
        return false;
    for (bool has_begun = false;;) {
        md_cursor chunk = md_png_take_chunk(&file, &checksum);
        if (file.failed)
            return false;
        if (md_cursor_match(&chunk, "IDAT", MD_PNG_TYPE_SIZE)) {
            has_begun = true;
            memcpy(packed + png->packed_size, chunk.at, chunk.left);
            png->packed_size += chunk.left;
        } else if (has_begun) {
            return png->colour_type != PALETTED || png->palette.left;
        } else if (!png->palette.at && md_cursor_match(&chunk, "PLTE", MD_PNG_TYPE_SIZE)) {
            png->palette = chunk;
            if (png->colour_type != PALETTED || chunk.left % MD_CHANNELS ||
                chunk.left > MD_LEVELS * MD_CHANNELS)
                return false;
        } else if (md_cursor_match(&chunk, "tRNS", MD_PNG_TYPE_SIZE)) {
            png->has_transparency = true;
        } else if (!is_ancillary(chunk)) {
            return false;
        }
    }
}

/* Filters treat each channel alike, so it does not matter that they are undone after this. Three
 * channels are read as four. */
MD_INLINE void widen_as(int channels, const uint8_t *restrict from, int width, uint32_t opaque,
                        uint32_t *restrict to) {
    const uint32_t grey = 0x010101;
    for (int x = 0; x < width; x++, from += channels) {
        uint32_t pixel;
        if (channels >= MD_CHANNELS)
            memcpy(&pixel, from, sizeof pixel);
        else
            pixel = from[0] * grey | (uint32_t)from[channels - 1] << 24;
        to[x] = pixel | opaque;
    }
}

static void widen(int channels, const uint8_t *from, int width, uint32_t *to) {
    if (channels == 1)
        widen_as(1, from, width, OPAQUE, to);
    else if (channels == 2)
        widen_as(2, from, width, 0, to);
    else if (channels == MD_CHANNELS)
        widen_as(MD_CHANNELS, from, width, OPAQUE, to);
    else
        widen_as(MD_PIXEL_VALUES, from, width, 0, to);
}

/* Each of `count` lines is a filter's number and then its values. They fill `picture` from its
 * second row, and it has rows to complete the last band. */
static bool unfilter(const png_file *png, const uint8_t *lines, size_t line_size, int count,
                     const md_picture *picture) {
    memset(picture->data, 0, (size_t)picture->width * MD_PIXEL_VALUES);
    for (int top = 0; top < count; top += MD_BAND_ROWS) {
        md_png_filter filters[MD_BAND_ROWS] = {0};
        bool is_filtered = false;
        for (int i = 0; i < MD_MIN(MD_BAND_ROWS, count - top); i++, lines += line_size) {
            if (lines[0] > MD_FILTER_PAETH)
                return false;
            filters[i] = lines[0];
            is_filtered |= filters[i] != MD_FILTER_NONE;
            uint32_t *row = (uint32_t *)md_picture_row(picture, 1 + top + i);
            memset(row - MD_BAND_MARGIN, 0, MD_BAND_MARGIN * sizeof *row);
            widen(png->channels, lines + 1, picture->width, row);
        }
        if (is_filtered)
            md_unfilter_band(picture, 1 + top, filters, png->colour_type & HAS_ALPHA ? 0 : OPAQUE);
    }
    return true;
}

/* An index past the palette is black. */
static void apply_palette(md_cursor palette, const md_picture *picture) {
    uint32_t colours[MD_LEVELS] = {0};
    for (int i = 0; palette.left; i++)
        colours[i] = (uint32_t)md_cursor_le(&palette, MD_CHANNELS);
    for (int y = 0; y < picture->height; y++) {
        uint32_t *row = (uint32_t *)md_picture_row(picture, y);
        for (int x = 0, width = picture->width; x < width; x++)
            row[x] = colours[(uint8_t)row[x]] | OPAQUE;
    }
}

bool md_own_png_decode(md_decoding *decoding, const md_span region[MD_AXES], md_picture *picture) {
    md_scratch *scratch = decoding->scratch;
    md_error ignored;
    png_file png = {0};
    if (md_scratch_reserve(&scratch->input, decoding->size, &ignored) != MD_OK ||
        !read_chunks(md_cursor_over(decoding->data, decoding->size), scratch->input->data, &png))
        return false;
    bool is_numbers = decoding->mode == MD_MODE_MASK && png.channels == 1;
    bool uses_alpha = decoding->mode == MD_MODE_RGBA || decoding->mode == MD_MODE_MASK;
    size_t line_size = 1 + (size_t)decoding->width * (size_t)png.channels;
    size_t size = line_size * (size_t)decoding->height;
    if ((png.has_transparency && uses_alpha && !is_numbers) ||
        (size > LARGE_IMAGE_BYTES && region[MD_Y].size < decoding->height / 2) ||
        png.packed_size > INT32_MAX ||
        size > MD_MIN(md_codec_bound(MD_CODEC_ZLIB, (uint32_t)png.packed_size), INT32_MAX) ||
        md_scratch_reserve(&scratch->tables, size + 1, &ignored) != MD_OK ||
        md_decompress(MD_CODEC_ZLIB, md_cursor_over(scratch->input->data, png.packed_size),
                      scratch->tables->data, size, &ignored) != MD_OK)
        return false;

    /* Nothing to the right of the region matters, nor above a line that does not look up. */
    const uint8_t *lines = scratch->tables->data;
    int width = region[MD_X].start + region[MD_X].size, top = region[MD_Y].start;
    while (top > 0 && lines[top * line_size] > MD_FILTER_SUB)
        top--;
    for (int y = 0; y < top; y++)
        if (lines[y * line_size] > MD_FILTER_PAETH)
            return false;
    int count = region[MD_Y].start + region[MD_Y].size - top;
    if (md_scratch_picture(scratch, width + 2 * MD_BAND_MARGIN, count + MD_BAND_ROWS, false,
                           picture, &ignored) != MD_OK)
        return false;
    md_picture_keep_columns(picture, MD_BAND_MARGIN, width);
    if (!unfilter(&png, lines + top * line_size, line_size, count, picture))
        return false;
    md_picture_keep(picture, region[MD_X],
                    (md_span){1 + region[MD_Y].start - top, region[MD_Y].size});
    if (png.colour_type == PALETTED && !is_numbers)
        apply_palette(png.palette, picture);
    decoding->is_in_mode = decoding->mode == MD_MODE_RGBA || is_numbers;
    decoding->mask_bytes = is_numbers;
    return true;
}
