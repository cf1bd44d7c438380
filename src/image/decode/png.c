/* PNG, through libpng. As in Pillow's convert("RGB"), gamma is ignored, and alpha changes no
 * colour. The pixels of a regular 8-bit file come from our own decoder, which gives them sooner. */
#include "base/crc.h"
#include "base/numbers.h"
#include "image/png/own.h"

#include <png.h>

enum {
    NEARLY_BLACK = 1 << 12, /* what a 12-bit sensor stays below */
    FEW_BRIGHT = 100,       /* one value in so many, as of hot pixels, does not light an image */
};

/* From 16 bits to 8. */
typedef struct narrowing {
    md_pixel_mode mode;
    bool clips, is_deep;
    bool is_packed;       /* a mask's numbers, as they are stored */
    uint64_t dim, bright; /* of the values so far, other than zeros */
} narrowing;

static md_status fail(md_error *error, const char *cause) {
    return md_fail(error, MD_ERROR_SAMPLE, "bad PNG: %s", cause);
}

/* Decoding stops below the crop, so the chunks are checked here, to the end. */
static md_status read_header(md_decoding *decoding, md_error *error) {
    md_cursor file = md_cursor_over(decoding->data, decoding->size);
    md_cursor_take(&file, MD_PNG_SIGNATURE_SIZE);
    for (;;) {
        uint32_t checksum;
        md_cursor chunk = md_png_take_chunk(&file, &checksum);
        if (file.failed)
            return fail(error, "it is truncated");
        if (!(chunk.at[0] & MD_PNG_ANCILLARY_BIT) && md_crc32(0, chunk.at, chunk.left) != checksum)
            return fail(error, "a chunk has the wrong checksum");
        if (md_cursor_match(&chunk, "IHDR", MD_PNG_TYPE_SIZE) && !decoding->width) {
            int64_t width = (int64_t)md_cursor_be(&chunk, 4);
            MD_TRY(md_decoding_set_size(decoding, width, (int64_t)md_cursor_be(&chunk, 4), error));
            if (decoding->wants_size_alone && !decoding->exif_rotate) /* eXIf may come last */
                return MD_OK;
        } else if (!decoding->width) {
            return fail(error, "it does not start with a header");
        } else if (md_cursor_match(&chunk, "eXIf", MD_PNG_TYPE_SIZE)) {
            decoding->exif = chunk;
        } else if (md_cursor_match(&chunk, "IEND", MD_PNG_TYPE_SIZE)) {
            return MD_OK;
        }
    }
}

static void on_error(png_structp png, png_const_charp cause) {
    fail(png_get_error_ptr(png), cause);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp text) {
    (void)png;
    (void)text;
}

static void on_read(png_structp png, png_bytep destination, size_t size) {
    const uint8_t *bytes = md_cursor_take(png_get_io_ptr(png), size);
    if (!bytes)
        png_error(png, "it is truncated");
    memcpy(destination, bytes, size);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpng's signature */
static void narrow_row(png_structp png, png_row_infop row, png_bytep values) {
    narrowing *state = png_get_user_transform_ptr(png);
    for (size_t i = 0; i < (size_t)row->width * MD_PIXEL_VALUES; i++) {
        unsigned value = values[2 * i] << 8 | values[2 * i + 1];
        if (i % MD_PIXEL_VALUES < MD_CHANNELS && value > 0)
            *(value < NEARLY_BLACK ? &state->dim : &state->bright) += 1;
        values[i] = (uint8_t)(state->clips ? MD_MIN(value, UINT8_MAX) : value >> 8);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libpng's signature */
static void keep_grey(png_structp png, png_row_infop row, png_bytep values) {
    (void)png;
    for (size_t i = 0; i < row->width; i++) {
        const uint8_t *pixel = values + 2 * i * MD_PIXEL_VALUES;
        uint32_t grey =
            md_luma(pixel[0] << 8 | pixel[1], pixel[2] << 8 | pixel[3], pixel[4] << 8 | pixel[5]);
        memcpy(values + i * MD_PIXEL_VALUES, &grey, sizeof grey);
    }
}

/* Gives whether its darkness is to be judged. */
static bool expand(png_structp png, png_infop info, narrowing *state) {
    png_set_expand(png);
    /* Darkness is judged by the whole image, whatever the crop. */
    bool is_judged = state->is_deep && (state->mode == MD_MODE_RGB || state->mode == MD_MODE_RGBA);
    /* As Pillow does. */
    state->clips =
        state->mode == MD_MODE_CLIPPED && png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY;
    if (state->is_deep) {
        png_set_read_user_transform_fn(png, state->mode == MD_MODE_L16 ? keep_grey : narrow_row);
        png_set_user_transform_info(png, state, 8, MD_PIXEL_VALUES);
    }
    png_set_gray_to_rgb(png);
    png_set_filler(png, UINT16_MAX, PNG_FILLER_AFTER);
    return is_judged;
}

static void decompress(png_structp png, png_infop info, int height, md_span rows,
                       const md_picture *picture, narrowing *state) {
    png_set_user_limits(png, MD_MAX_SIDE, MD_MAX_SIDE);
    /* As in Pillow, and in libdeflate, the window that the stream's header claims is ignored. */
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    /* Skips every chunk that the pixels do not depend on: some hold compressed data of any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    state->is_deep = png_get_bit_depth(png, info) == 16;
    state->is_packed = state->mode == MD_MODE_MASK && png_get_channels(png, info) == 1;
    if (state->is_packed) {
        png_set_packing(png);
        png_set_swap(png);
    } else if (state->mode == MD_MODE_MASK && state->is_deep) {
        png_error(png, "a mask of 16 bits must have one channel");
    }
    bool is_judged = !state->is_packed && expand(png, info, state);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!state->is_packed &&
        png_get_rowbytes(png, info) != (size_t)picture->width * MD_PIXEL_VALUES)
        png_error(png, "its pixels cannot be made RGB");
    int end = rows.start + rows.size;
    uint64_t values = (uint64_t)picture->width * (uint64_t)height * MD_CHANNELS;
    for (int pass = 1; pass <= passes; pass++) {
        for (int y = 0; y < height; y++) {
            if (pass == passes && y >= end && !(is_judged && state->bright * FEW_BRIGHT < values))
                break;
            bool wanted = y >= rows.start && y < end;
            png_read_row(png, wanted ? md_picture_row(picture, y - rows.start) : NULL, NULL);
        }
    }
    if (!is_judged)
        state->dim = 0;
}

static md_status try_decompress(png_structp png, png_infop info, int height, md_span rows,
                                const md_picture *picture, narrowing *state) {
    if (setjmp(png_jmpbuf(png)))
        return MD_ERROR_SAMPLE;
    decompress(png, info, height, rows, picture, state);
    return MD_OK;
}

static md_status read_pixels(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error) {
    decoding->is_own = !decoding->uses_only_libpng && md_own_png_decode(decoding, region, picture);
    if (decoding->is_own)
        return MD_OK;
    MD_TRY(md_scratch_picture(decoding->scratch, decoding->width, region[MD_Y].size, false, picture,
                              error));
    md_cursor file = md_cursor_over(decoding->data, decoding->size);
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, on_read);
    narrowing state = {.mode = decoding->mode};
    md_status status =
        info ? try_decompress(png, info, decoding->height, region[MD_Y], picture, &state)
             : md_fail_memory(error);
    png_destroy_read_struct(&png, &info, NULL);
    decoding->is_in_mode = decoding->mode == MD_MODE_RGBA || (state.is_deep && !state.is_packed);
    decoding->mask_bytes = state.is_packed ? 1 + state.is_deep : 0;
    md_picture_keep_columns(picture, region[MD_X].start, region[MD_X].size);
    if (status == MD_OK && state.bright * FEW_BRIGHT < state.dim)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "its 16-bit values are so low that in 8 bits it would be nearly black; "
                       "scale it up, or read it with md.Image(name, \"L16\")");
    return status;
}

const md_image_decoder md_png_decoder = {"PNG", read_header, read_pixels};
