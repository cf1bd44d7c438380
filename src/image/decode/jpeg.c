/* JPEG, through libjpeg-turbo, with Pillow's settings: the accurate IDCT and fancy upsampling. The
 * pixels of a regular file come from our own decoder, which gives the same ones sooner. */
#include "base/numbers.h"
#include "image/decode/decoder.h"
#include "image/jpeg/dispatch.h"
#include "image/jpeg/own.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#ifndef JCS_EXTENSIONS
#error "libjpeg must be libjpeg-turbo"
#endif

/* After jpeglib.h: the numbers of the messages depend on the JPEG_LIB_VERSION that it sets. */
#include <jerror.h>

enum {
    /* Each scan costs a pass over the image, and takes a few bytes to ask for. Encoders write 10.
     */
    MAX_SCANS = 256,
    ROWS_AT_ONCE = 16,
    /* libjpeg-turbo leaves its fast Huffman decoder when fewer bytes than this may remain... */
    FAST_PATH_RESERVE = 512 * D_MAX_BLOCKS_IN_MCU,
    /* ...which for a file below this size is a loss that outweighs a copy. */
    SMALL_FILE = 64 << 10,
    /* Block smoothing estimates this many of the lowest coefficients, where they are inexact. */
    SMOOTHED_COEFFICIENTS = 10,
    /* Aligned rows would be written with non-temporal stores, past the cache that we read from. */
    ROW_MISALIGNMENT = 8,
    MARKER_EXIF = JPEG_APP0 + 1,
};

struct md_jpeg {
    struct jpeg_decompress_struct info; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    void *(*alloc_small)(j_common_ptr info, int pool, size_t size);
    jmp_buf escape;
    md_decoding *decoding;
    md_error *error;
    md_own_jpeg *own; /* made on first use */
};

static _Noreturn void give_up(md_jpeg *jpeg, const char *cause) {
    md_error_set(jpeg->error, MD_ERROR_SAMPLE, "bad JPEG: %s", cause);
    longjmp(jpeg->escape, 1);
}

static _Noreturn void on_error(j_common_ptr info) {
    md_jpeg *jpeg = (md_jpeg *)info;
    if (info->err->msg_code == JERR_OUT_OF_MEMORY) {
        (void)md_fail_memory(jpeg->error);
        longjmp(jpeg->escape, 1);
    }
    char cause[JMSG_LENGTH_MAX];
    info->err->format_message(info, cause);
    give_up(jpeg, cause);
}

/* Damage inside a scan gives Pillow's pixels. It cannot be refused evenly: JPEG has no checksum,
 * and libjpeg reports a bad code only on its slow path, which restart markers select. */
static bool is_inside_scan(const struct jpeg_decompress_struct *info) {
    const int restart_markers = 8;
    int code = info->err->msg_code, marker = info->unread_marker;
    return code == JWRN_HUFF_BAD_CODE ||
           (code == JWRN_HIT_MARKER && marker >= JPEG_RST0 && marker < JPEG_RST0 + restart_markers);
}

/* After any other warning but these, libjpeg fills what is missing with grey. */
static void on_message(j_common_ptr info, int level) {
    int code = info->err->msg_code;
    bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless && !is_inside_scan((j_decompress_ptr)info))
        on_error(info);
}

static void on_progress(j_common_ptr info) {
    md_jpeg *jpeg = (md_jpeg *)info;
    if (jpeg->info.input_scan_number > MAX_SCANS)
        give_up(jpeg, "it has too many scans");
}

static void do_nothing(j_decompress_ptr info) {
    (void)info;
}

static boolean on_end_of_data(j_decompress_ptr info) {
    give_up((md_jpeg *)info, "it is truncated");
}

static md_cursor unread(const md_jpeg *jpeg) {
    return md_cursor_over(jpeg->source.next_input_byte, jpeg->source.bytes_in_buffer);
}

static void skip(j_decompress_ptr info, long size) {
    md_cursor rest = unread((md_jpeg *)info);
    md_cursor_take(&rest, (uint64_t)MD_MAX(size, 0));
    info->src->next_input_byte = rest.at;
    info->src->bytes_in_buffer = rest.left;
}

static boolean on_exif_marker(j_decompress_ptr info) {
    md_jpeg *jpeg = (md_jpeg *)info;
    md_cursor rest = unread(jpeg);
    uint64_t length = md_cursor_be(&rest, 2);
    length = MD_MAX(length, 2);
    md_cursor segment = md_cursor_split(&rest, length - 2);
    if (!jpeg->decoding->exif.left && md_cursor_match(&segment, "Exif\0", sizeof "Exif\0"))
        jpeg->decoding->exif = segment;
    skip(info, (long)length);
    return TRUE;
}

/* libjpeg keeps tables for the images that follow, so that one which lacks its own would decode
 * with whichever came before. This makes them end with their image. */
static void *alloc_for_image(j_common_ptr info, int pool, size_t size) {
    (void)pool;
    return ((md_jpeg *)info)->alloc_small(info, JPOOL_IMAGE, size);
}

static void forget_image(md_jpeg *jpeg) {
    jpeg_abort_decompress(&jpeg->info);
    memset(jpeg->info.quant_tbl_ptrs, 0, sizeof jpeg->info.quant_tbl_ptrs);
    memset(jpeg->info.dc_huff_tbl_ptrs, 0, sizeof jpeg->info.dc_huff_tbl_ptrs);
    memset(jpeg->info.ac_huff_tbl_ptrs, 0, sizeof jpeg->info.ac_huff_tbl_ptrs);
}

static void create(md_jpeg *jpeg) {
    jpeg->info.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    jpeg_create_decompress(&jpeg->info);
    jpeg_set_marker_processor(&jpeg->info, MARKER_EXIF, on_exif_marker);
    jpeg->source = (struct jpeg_source_mgr){
        .init_source = do_nothing,
        .fill_input_buffer = on_end_of_data,
        .skip_input_data = skip,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    jpeg->info.src = &jpeg->source;
    jpeg->progress.progress_monitor = on_progress;
    jpeg->info.progress = &jpeg->progress;
    jpeg->alloc_small = jpeg->info.mem->alloc_small;
    jpeg->info.mem->alloc_small = alloc_for_image;
}

void md_jpeg_free(md_jpeg *jpeg) {
    if (!jpeg)
        return;
    jpeg_destroy_decompress(&jpeg->info);
    md_own_jpeg_free(jpeg->own);
    free(jpeg);
}

/* Decoding stops below the crop, so by itself it would miss that the file is cut short. */
static bool has_end_marker(md_cursor scans) {
    static const uint8_t end[] = {0xff, JPEG_EOI};
    if (scans.left < sizeof end)
        return false;
    return memcmp(scans.at + scans.left - sizeof end, end, sizeof end) == 0 ||
           memmem(scans.at, scans.left, end, sizeof end);
}

static md_status parse_header(md_jpeg *jpeg) {
    if (setjmp(jpeg->escape))
        return jpeg->error->status;
    if (!jpeg->alloc_small) {
        jpeg_destroy_decompress(&jpeg->info); /* an earlier try may have run out of memory */
        create(jpeg);
    }
    forget_image(jpeg);
    jpeg->source.next_input_byte = jpeg->decoding->data;
    jpeg->source.bytes_in_buffer = jpeg->decoding->size;
    jpeg_read_header(&jpeg->info, TRUE);
    return MD_OK;
}

static md_status read_header(md_decoding *decoding, md_error *error) {
    if (!decoding->jpeg_dispatch)
        MD_TRY(md_jpeg_dispatch_get(&decoding->jpeg_dispatch, error));
    if (!decoding->jpeg)
        decoding->jpeg = calloc(1, sizeof *decoding->jpeg);
    md_jpeg *jpeg = decoding->jpeg;
    if (!jpeg)
        return md_fail_memory(error);
    jpeg->decoding = decoding;
    jpeg->error = error;
    MD_TRY(parse_header(jpeg));
    MD_TRY(md_decoding_set_size(decoding, jpeg->info.image_width, jpeg->info.image_height, error));
    if (!decoding->wants_size_alone && !has_end_marker(unread(jpeg)))
        return md_fail(error, MD_ERROR_SAMPLE, "bad JPEG: it is truncated, with no end marker");
    return MD_OK;
}

static md_status pad_small_file(md_jpeg *jpeg) {
    md_cursor scans = unread(jpeg);
    if (scans.left > SMALL_FILE)
        return MD_OK;
    md_buffer **copy = &jpeg->decoding->scratch->input;
    MD_TRY(md_scratch_reserve(copy, scans.left + FAST_PATH_RESERVE, jpeg->error));
    memcpy((*copy)->data, scans.at, scans.left);
    memset((*copy)->data + scans.left, 0, FAST_PATH_RESERVE);
    jpeg->source.next_input_byte = (*copy)->data;
    jpeg->source.bytes_in_buffer = scans.left + FAST_PATH_RESERVE;
    return MD_OK;
}

/* A file of several scans may end before it has had one for each component. */
static void check_components(md_jpeg *jpeg) {
    for (int i = 0; i < jpeg->info.num_components; i++)
        if (!jpeg->info.comp_info[i].quant_table)
            give_up(jpeg, "a colour component has no scan");
}

static bool is_smoothed(const struct jpeg_decompress_struct *info) {
    for (int i = 0; info->coef_bits && i < info->num_components; i++)
        for (int k = 0; k < SMOOTHED_COEFFICIENTS; k++)
            if (info->coef_bits[i][k] != 0)
                return true;
    return false;
}

/* Limits decoding to columns that include `wanted`, and returns the first. libjpeg treats the edges
 * of a crop as those of an image, so whatever looks at its neighbours needs a margin. */
static int crop_columns(struct jpeg_decompress_struct *info, md_span wanted) {
    if (is_smoothed(info))
        return 0;
    int margin = 0;
    for (int i = 0; i < info->num_components; i++)
        if (info->comp_info[i].h_samp_factor != info->max_h_samp_factor)
            margin = info->max_h_samp_factor;
    md_span wide = md_span_widen(wanted, margin, (int)info->output_width);
    /* A very narrow crop would be given the plain upsampler. */
    if (wide.size <= 2 * margin)
        return 0;
    JDIMENSION start = (JDIMENSION)wide.start, size = (JDIMENSION)wide.size;
    jpeg_crop_scanline(info, &start, &size);
    return (int)start;
}

/* Like Pillow, takes the inks to be inverted, as Adobe's programs write them. */
static void cmyk_to_rgb(const md_picture *picture) {
    for (int y = 0; y < picture->height; y++) {
        uint8_t *pixel = md_picture_row(picture, y);
        for (int x = 0; x < picture->width; x++, pixel += MD_PIXEL_VALUES) {
            int light = pixel[MD_CHANNELS];
            for (int c = 0; c < MD_CHANNELS; c++)
                pixel[c] = (uint8_t)((pixel[c] * light + UINT8_MAX / 2) / UINT8_MAX);
        }
    }
}

static md_status decompress(md_jpeg *jpeg, const md_span region[MD_AXES], md_picture *picture) {
    struct jpeg_decompress_struct *info = &jpeg->info;
    bool is_cmyk = info->jpeg_color_space == JCS_CMYK || info->jpeg_color_space == JCS_YCCK;
    info->out_color_space = is_cmyk ? JCS_CMYK : JCS_EXT_RGBX;
    MD_TRY(pad_small_file(jpeg));
    jpeg_start_decompress(info);
    check_components(jpeg);
    int first_column = crop_columns(info, region[MD_X]);
    MD_TRY(md_scratch_picture(jpeg->decoding->scratch, (int)info->output_width, region[MD_Y].size,
                              false, picture, jpeg->error));
    picture->data += ROW_MISALIGNMENT;
    if (region[MD_Y].start)
        jpeg_skip_scanlines(info, (JDIMENSION)region[MD_Y].start);
    for (int y = 0; y < picture->height;) {
        JSAMPROW rows[ROWS_AT_ONCE];
        int count = MD_MIN(ROWS_AT_ONCE, picture->height - y);
        for (int i = 0; i < count; i++)
            rows[i] = md_picture_row(picture, y + i);
        y += (int)jpeg_read_scanlines(info, rows, (JDIMENSION)count);
    }
    md_picture_keep_columns(picture, region[MD_X].start - first_column, region[MD_X].size);
    if (is_cmyk)
        cmyk_to_rgb(picture);
    return MD_OK;
}

static md_status try_decompress(md_jpeg *jpeg, const md_span region[MD_AXES], md_picture *picture) {
    if (setjmp(jpeg->escape))
        return jpeg->error->status;
    return decompress(jpeg, region, picture);
}

static bool prepare_own(md_jpeg *jpeg, md_frame *frame) {
    if (!md_jpeg_describe(&jpeg->info, frame))
        return false;
    if (!jpeg->own)
        jpeg->own = md_own_jpeg_new(jpeg->decoding->jpeg_dispatch->cpu);
    return jpeg->own != NULL;
}

int md_jpeg_channels_if_regular(md_decoding *decoding) {
    md_frame frame;
    bool is_regular = decoding->decoder == &md_jpeg_decoder &&
                      prepare_own(decoding->jpeg, &frame) &&
                      md_own_jpeg_is_regular(decoding->jpeg->own, &frame);
    return is_regular ? frame.component_count : 0;
}

static bool try_own_decoder(md_jpeg *jpeg, const md_span region[MD_AXES], md_picture *picture) {
    md_frame frame;
    return jpeg->decoding->jpeg_dispatch->tries_own && prepare_own(jpeg, &frame) &&
           md_own_jpeg_decode(jpeg->own, &frame, region,
                              md_jpeg_rows_read(&jpeg->info, region[MD_Y]), &jpeg->decoding->across,
                              jpeg->decoding->scratch, picture);
}

static md_status read_pixels(md_decoding *decoding, const md_span region[MD_AXES],
                             md_picture *picture, md_error *error) {
    decoding->jpeg->error = error;
    decoding->is_own = try_own_decoder(decoding->jpeg, region, picture);
    md_status status = decoding->is_own ? MD_OK : try_decompress(decoding->jpeg, region, picture);
    forget_image(decoding->jpeg); /* a progressive image holds all its coefficients */
    return status;
}

const md_image_decoder md_jpeg_decoder = {"JPEG", read_header, read_pixels};
