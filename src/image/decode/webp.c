/* Still WebP, through libwebp where the build found it. */
#include "image/decode/decoder.h"

#if MD_HAVE_WEBP

#include <webp/decode.h>

enum {
    TAG_SIZE = 4,
    /* Chroma, at half the resolution, is interpolated from its neighbours. */
    CROP_MARGIN = 2,
};

static md_status fail(VP8StatusCode code, md_error *error) {
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return md_fail_memory(error);
    return md_fail(error, MD_ERROR_SAMPLE, "bad WebP: it is %s",
                   code == VP8_STATUS_NOT_ENOUGH_DATA ? "truncated" : "damaged");
}

/* The container is RIFF: see RFC 9649, section 2. */
static md_status read_header(md_decoding *decoding, md_error *error) {
    md_cursor file = md_cursor_over(decoding->data, decoding->size);
    md_cursor_take(&file, TAG_SIZE);
    md_cursor chunks = md_cursor_split(&file, md_cursor_le(&file, 4));
    bool has_enough = decoding->wants_size_alone && !decoding->exif_rotate;
    if (file.failed && !has_enough)
        return fail(VP8_STATUS_NOT_ENOUGH_DATA, error);
    WebPBitstreamFeatures features;
    VP8StatusCode code = WebPGetFeatures(decoding->data, decoding->size, &features);
    if (code != VP8_STATUS_OK)
        return fail(code, error);
    MD_TRY(md_decoding_set_size(decoding, features.width, features.height, error));
    if (has_enough)
        return MD_OK;
    if (features.has_animation)
        return md_decoding_fall_back(decoding, "animated WebP", error);
    md_cursor_take(&chunks, TAG_SIZE);
    while (chunks.left) {
        md_cursor tag = md_cursor_split(&chunks, TAG_SIZE);
        md_cursor payload = md_cursor_split(&chunks, md_cursor_le(&chunks, 4));
        md_cursor_take(&chunks, payload.left % 2);
        if (md_cursor_match(&tag, "EXIF", TAG_SIZE))
            decoding->exif = payload;
    }
    return MD_OK;
}

/* libwebp starts a crop on an even pixel. */
static md_span with_margin(md_span wanted, int limit) {
    md_span wide = md_span_widen(wanted, CROP_MARGIN, limit);
    return (md_span){wide.start - wide.start % 2, wide.size + wide.start % 2};
}

static md_status read_pixels(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error) {
    md_span columns = with_margin(region[MD_X], decoding->width);
    md_span rows = with_margin(region[MD_Y], decoding->height);
    MD_TRY(md_scratch_picture(decoding->scratch, columns.size, rows.size, false, picture, error));
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return md_fail(error, MD_ERROR_ARGUMENT, "libwebp does not match its headers; build again");
    config.options.use_cropping = 1;
    config.options.crop_left = columns.start;
    config.options.crop_top = rows.start;
    config.options.crop_width = columns.size;
    config.options.crop_height = rows.size;
    config.output.colorspace = MODE_RGBA;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){.rgba = picture->data,
                                            .stride = (int)picture->stride,
                                            .size = (size_t)(picture->stride * rows.size)};
    decoding->is_in_mode = decoding->mode == MD_MODE_RGBA;
    VP8StatusCode code = WebPDecode(decoding->data, decoding->size, &config);
    if (code != VP8_STATUS_OK)
        return fail(code, error);
    md_picture_keep(picture, md_span_within(region[MD_X], columns),
                    md_span_within(region[MD_Y], rows));
    return MD_OK;
}

const md_image_decoder md_webp_decoder = {"WebP", read_header, read_pixels};

#else

static md_status read_header(md_decoding *decoding, md_error *error) {
    return md_decoding_fall_back(
        decoding,
        "this build lacks libwebp (install libwebp-dev or libwebp-devel, and build again)", error);
}

const md_image_decoder md_webp_decoder = {"WebP", .read_header = read_header};

#endif
