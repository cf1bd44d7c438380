/* Our decoder takes every regular 8-bit file, and gives libpng's pixels. */
#include "maker.h"

static md_random draws = {.key = 17};

static outcome decode_whole(png_recipe by, md_pixel_mode mode) {
    md_byte_writer file = make_png(&by, &draws);
    outcome result = compare_with_libpng(file.bytes.items, file.bytes.count, mode,
                                         (md_span[]){{0, by.width}, {0, by.height}});
    free(file.bytes.items);
    return result;
}

static void test_random_files_and_crops(int count, int longest_side) {
    for (int i = 0; i < count; i++) {
        png_recipe by = draw_png_recipe(&draws, longest_side);
        CHECK(decode_whole(by, draw(&draws, MD_MODE_RGB, MD_MODE_MASK)) == OUTCOME_OWN);
        md_byte_writer file = make_png(&by, &draws);
        md_span region[MD_AXES] = {draw_span(&draws, by.width)};
        region[MD_Y] = draw_span(&draws, by.height);
        CHECK(compare_with_libpng(file.bytes.items, file.bytes.count, MD_MODE_RGB, region) ==
              OUTCOME_OWN);
        free(file.bytes.items);
    }
}

static void test_transparent_colours_go_to_libpng_where_they_show(void) {
    png_recipe by = {9, 9, RGB, MD_FILTER_NONE, .levels = 2, .extra = "tRNS"};
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_OWN);
    CHECK(decode_whole(by, MD_MODE_RGBA) == OUTCOME_LIBRARY);
    CHECK(decode_whole(by, MD_MODE_MASK) == OUTCOME_LIBRARY);
    by.colour_type = PALETTED;
    CHECK(decode_whole(by, MD_MODE_RGBA) == OUTCOME_LIBRARY);
    CHECK(decode_whole(by, MD_MODE_MASK) == OUTCOME_OWN);
}

static void test_irregular_files_get_libpngs_answer(void) {
    png_recipe by = {9, 9, RGB, MD_FILTER_PAETH, .levels = 256, .extra = "gaMe"};
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_OWN);
    by.extra = "PLTE";
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_LIBRARY);
    by.extra = "ga1e";
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_REFUSED);
    by.extra = "IDAT";
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_REFUSED);
    by.extra = NULL;
    by.filter = UINT8_MAX;
    CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_REFUSED);
}

static void test_a_window_that_is_claimed_too_small_is_ignored(void) {
    png_recipe by = {200, 20, RGB, MD_FILTER_UP, .levels = 2, .understates_window = true};
    for (int i = 0; i < 8; i++) /* some are stored without compression */
        CHECK(decode_whole(by, MD_MODE_RGB) == OUTCOME_OWN);
}

static void test_a_few_rows_of_a_large_image_go_to_libpng(void) {
    png_recipe by = {2900, 2900, RGBA, MD_FILTER_NONE, .levels = 1};
    md_byte_writer file = make_png(&by, &draws);
    CHECK(compare_with_libpng(file.bytes.items, file.bytes.count, MD_MODE_RGB,
                              (md_span[]){{5, 9}, {5, 9}}) == OUTCOME_LIBRARY);
    free(file.bytes.items);
}

int main(void) {
    test_a_window_that_is_claimed_too_small_is_ignored();
    test_a_few_rows_of_a_large_image_go_to_libpng();
    test_random_files_and_crops(300, 12);
    test_random_files_and_crops(60, 100);
    test_transparent_colours_go_to_libpng_where_they_show();
    test_irregular_files_get_libpngs_answer();
    return 0;
}
