/* The calls for a recorder of Pillow's work, on memory of exactly the stated size. The Python tests
 * compare their values with Pillow's. */
#include "image/effects/strip.h"
#include "random_step.h"

#include <math.h>

static md_array random_pixels(md_random *random, int width, int height) {
    size_t size = (size_t)width * height * MD_PIXEL_VALUES + MD_PIXELS_MARGIN;
    uint8_t *data = malloc(size);
    CHECK(data);
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)md_random_bits(random);
    return (md_array){MD_TYPE_UINT8, 3, {height, width, MD_PIXEL_VALUES}, data, .size = size};
}

static md_status render(const md_step *steps, size_t count, const md_array *image, md_array to) {
    md_target target = {to.data, to.size - MD_PIXELS_MARGIN, MD_TARGET_PIXELS, .fourth = 7};
    return md_steps_render(steps, count, image, &target, &check_error);
}

static void pixels_give_what_their_file_does(md_random *random) {
    int width = draw_from(random, 9, 90), height = draw_from(random, 9, 90);
    encoded file = encode_noise(random, width, height, ENCODING_JPEG_RESTARTS);
    md_array stored = {MD_TYPE_BYTES, .data = file.data, .size = file.size};
    md_array whole = random_pixels(random, width, height);
    CHECK_OK(render(NULL, 0, &stored, whole));
    md_step steps[] = {
        {MD_STEP_RANDOM_HORIZONTAL_FLIP, .probability = draw_from(random, 0, 1)},
        {MD_STEP_ORIENT, .orientation = draw_from(random, 1, 8)},
        {MD_STEP_CROP, .corner = {1, 2}, .width = 8, .height = 7},
        random_step(random, MD_STEP_RESIZE, MD_STEP_RESIZE),
    };
    steps[3].interpolation = draw_from(random, 0, MD_INTERPOLATION_HAMMING);
    md_array first = random_pixels(random, steps[3].width, steps[3].height);
    md_array second = random_pixels(random, steps[3].width, steps[3].height);
    CHECK_OK(render(steps, MD_COUNT_OF(steps), &stored, first));
    CHECK_OK(render(steps, MD_COUNT_OF(steps), &whole, second));
    CHECK(memcmp(first.data, second.data, first.size - MD_PIXELS_MARGIN) == 0);
    CHECK(((uint8_t *)first.data)[3] == 7);

    first.size--;
    CHECK(render(steps, MD_COUNT_OF(steps), &whole, first) == MD_ERROR_ARGUMENT);
    steps[2].corner[MD_X] = 90;
    CHECK(render(steps, MD_COUNT_OF(steps), &whole, second) == MD_ERROR_SAMPLE);
    whole.size--;
    CHECK(render(NULL, 0, &whole, second) == MD_ERROR_ARGUMENT);
    void *used[] = {file.data, whole.data, first.data, second.data};
    for (size_t i = 0; i < MD_COUNT_OF(used); i++)
        free(used[i]);
}

static void an_edit_is_the_same_in_plain_c(md_random *random) {
    static md_effect_fn *(*const functions[])(md_cpu_flags) = {md_mix_for, md_box_blur_for,
                                                               md_to_hsv_for, md_from_hsv_for};
    int width = draw_from(random, 1, 50), height = draw_from(random, 1, 20);
    md_edit edit = draw_from(random, 0, MD_EDIT_FROM_HSV);
    md_op op = {.amount = pow(md_random_unit(random), 3) * MD_MAX_BLUR_SIGMA};
    md_array arrays[4];
    md_random copy = *random;
    for (int i = 0; i < 4; i++)
        arrays[i] = random_pixels(i < 2 ? random : &copy, width, height);
    CHECK_OK(md_pixels_edit(edit, &arrays[0], &arrays[1], op.amount, &check_error));
    uint8_t line[1024] = {0};
    functions[edit](0)(&(md_effect){&op, .output = md_picture_of(&arrays[2]),
                                    .input = md_picture_of(&arrays[3]), .workspace = line});
    CHECK(memcmp(arrays[0].data, arrays[2].data, arrays[0].size - MD_PIXELS_MARGIN) == 0);
    CHECK(md_pixels_edit(MD_EDIT_BLUR, &arrays[0], &arrays[1], MD_MAX_BLUR_SIGMA + 1,
                         &check_error) == MD_ERROR_ARGUMENT);
    CHECK(md_pixels_edit(MD_EDIT_BLEND, &arrays[0], NULL, 0, &check_error) == MD_ERROR_ARGUMENT);
    for (int i = 0; i < 4; i++)
        free(arrays[i].data);
}

static void a_kernel_with_one_weight_shifts(md_random *random) {
    size_t across = (size_t)draw_from(random, 1, 5), down = (size_t)draw_from(random, 1, 5);
    size_t step = (size_t)draw_from(random, 1, 3), rows = (size_t)draw_from(random, 1, 3);
    size_t columns = MD_NARROWEST_CONVOLUTION + (size_t)draw_from(random, 0, 120);
    size_t width = columns + (across - 1) * step, height = rows + down - 1;
    float kernel[25] = {0}, *input = malloc(width * height * sizeof(float));
    float *output = malloc(columns * rows * sizeof(float));
    CHECK(input && output);
    kernel[across * down - 1] = 2;
    for (size_t i = 0; i < width * height; i++)
        input[i] = (float)i;
    md_convolution job = {input, kernel, output, width, height, step, across, down};
    CHECK_OK(md_convolve(&job, &check_error));
    for (size_t i = 0; i < columns * rows; i++)
        CHECK(output[i] ==
              2 * input[(i / columns + down - 1) * width + i % columns + width - columns]);
    job.width = MD_NARROWEST_CONVOLUTION - 1;
    CHECK(md_convolve(&job, &check_error) == MD_ERROR_ARGUMENT);
    free(input);
    free(output);
}

static void only_a_whole_baseline_jpeg_is_regular(md_random *random) {
    for (encoding kind = 0; kind < ENCODING_COUNT; kind++) {
        encoded file = encode_noise(random, 70, 50, kind);
        int64_t shape[3] = {0};
        bool is_baseline = kind == ENCODING_JPEG || kind == ENCODING_JPEG_RESTARTS;
        CHECK(md_jpeg_is_regular(file.data, file.size, shape) == is_baseline);
        CHECK(!is_baseline || (shape[0] == 50 && shape[1] == 70 && shape[2] == 3));
        for (size_t size = 0; size < file.size; size += 1 + size / 50)
            CHECK(!md_jpeg_is_regular(file.data, size, shape));
        memcpy(file.data + file.size - 9, (uint8_t[]){0, 0xff, 0xd7}, 3);
        CHECK(!md_jpeg_is_regular(file.data, file.size, shape));
        free(file.data);
    }
}

int main(void) {
    md_random random = {.key = 5};
    only_a_whole_baseline_jpeg_is_regular(&random);
    for (int round = 0; round < 300; round++) {
        pixels_give_what_their_file_does(&random);
        an_edit_is_the_same_in_plain_c(&random);
        a_kernel_with_one_weight_shifts(&random);
    }
    return 0;
}
