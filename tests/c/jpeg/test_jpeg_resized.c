/* A large file is resampled across as it is decoded, with the result that its pixels would give. */
#include "whole.h"

#include "image/image.h"

enum {
    WIDTH = 701,
    HEIGHT = 531,
    SIDE = 45,
};

_Static_assert((WIDTH - 6) * (HEIGHT - 34) >= MD_UNCACHED_PIXELS, "the crop below is large");

static md_random draws = {.key = 19};

static void check_steps(jpeg_file file, const md_array *pixels, const md_step *steps,
                        size_t count) {
    uint8_t expected[MD_CHANNELS * SIDE * SIDE], actual[sizeof expected];
    md_array encoded = {MD_TYPE_BYTES, .data = file.data, .size = file.size};
    CHECK_OK(md_steps_render(steps, count, pixels, &(md_target){expected, .size = sizeof expected},
                             &check_error));
    CHECK_OK(md_steps_render(steps, count, &encoded, &(md_target){actual, .size = sizeof actual},
                             &check_error));
    CHECK(memcmp(expected, actual, sizeof actual) == 0);
}

static void check_recipe(recipe by) {
    jpeg_file file = make_jpeg(&by, &draws);
    md_picture whole = decode_whole(file);
    md_array pixels = {MD_TYPE_UINT8, 3, .shape = {HEIGHT, WIDTH, MD_PIXEL_VALUES}};
    pixels.size = HEIGHT * WIDTH * MD_PIXEL_VALUES + MD_PIXELS_MARGIN;
    pixels.data = realloc(whole.data, pixels.size);
    CHECK(pixels.data);
    const md_step flip = {MD_STEP_RANDOM_HORIZONTAL_FLIP, .probability = 1};
    const md_step resize = {MD_STEP_RESIZE, .height = SIDE, .width = SIDE,
                            .interpolation = MD_INTERPOLATION_BILINEAR};
    md_step wide = resize, crop = {MD_STEP_CENTER_CROP, .height = HEIGHT - 34, .width = WIDTH - 6};
    wide.width = 2 * SIDE;
    check_steps(file, &pixels, (md_step[]){crop, resize, flip}, 3);
    check_steps(file, &pixels, (md_step[]){wide, resize}, 2);
    check_steps(file, &pixels, (md_step[]){flip, resize}, 2);
    free(pixels.data);
    free(file.data);
}

int main(void) {
    setenv("MD_JPEG", "own", true);
    check_recipe((recipe){WIDTH, HEIGHT, false, 1, 1, 70, .noise = 60});
    check_recipe((recipe){WIDTH, HEIGHT, false, 2, 2, 70, .noise = 60});
    check_recipe((recipe){WIDTH, HEIGHT, false, 2, 1, 70, .noise = 60, .scans = SCANS_USUAL});
    check_recipe((recipe){WIDTH, HEIGHT, false, 1, 2, 70, .noise = 60}); /* which ours declines */
    return 0;
}
