/* Comparing every path with a plain decode of the whole image, which shares no code with them. */
#ifndef MD_TESTS_JPEG_WHOLE_H
#define MD_TESTS_JPEG_WHOLE_H

#include "maker.h"
#include "paths.h"

/* The caller frees its data. */
static inline md_picture decode_whole(jpeg_file file) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file.data, file.size);
    jpeg_read_header(&info, TRUE);
    info.out_color_space = JCS_EXT_RGBX;
    jpeg_start_decompress(&info);
    md_picture whole = {.width = (int)info.output_width, .height = (int)info.output_height};
    whole.stride = whole.width * MD_PIXEL_VALUES;
    whole.data = malloc((size_t)(whole.stride * whole.height));
    CHECK(whole.data);
    for (int y = 0; y < whole.height; y++)
        jpeg_read_scanlines(&info, &(JSAMPROW){md_picture_row(&whole, y)}, 1);
    jpeg_destroy_decompress(&info);
    return whole;
}

static inline void check_region(paths *all, jpeg_file file, md_picture whole,
                                const md_span region[MD_AXES], outcome expected) {
    CHECK(paths_compare(all, file.data, file.size, region) == expected);
    whole.data = md_picture_row(&whole, region[MD_Y].start);
    whole.height = region[MD_Y].size;
    md_picture_keep_columns(&whole, region[MD_X].start, region[MD_X].size);
    check_same_pixels(&all->reference.picture, &whole);
}

/* Checks the whole image, and that many random crops of it. */
static inline void check_crops(paths *all, jpeg_file file, int count, md_random *random,
                               outcome expected) {
    md_picture whole = decode_whole(file);
    check_region(all, file, whole, (md_span[]){{0, whole.width}, {0, whole.height}}, expected);
    for (int i = 0; i < count; i++) {
        md_span columns = draw_span(random, whole.width);
        check_region(all, file, whole, (md_span[]){columns, draw_span(random, whole.height)},
                     expected);
    }
    free(whole.data);
}

#endif
