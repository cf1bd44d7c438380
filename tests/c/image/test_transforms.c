/* Random lists of steps on small images. The Python tests compare the pixels with torchvision's. */
#include "base/numbers.h"
#include "base/type.h"
#include "image/image.h"
#include "random_step.h"

#include <math.h>

enum {
    ROUNDS = 3000,
    MOST_STEPS = 6,
};

static md_status run(const md_step *steps, size_t count, encoded file, uint64_t key,
                     bool channels_last, md_array *result) {
    md_transform *transform;
    md_status status = md_transform_new(steps, count, false, &transform, &check_error);
    if (status != MD_OK)
        return status;
    status = md_transform_apply(transform, file.data, file.size, key, channels_last, result,
                                &check_error);
    md_transform_release(transform);
    return status;
}

/* `whole` is CHW, and `middle` HWC. */
static void check_is_middle(const md_array *whole, const md_array *middle) {
    int64_t channels = whole->shape[0], height = whole->shape[1], width = whole->shape[2];
    int64_t top = lrint((double)(height - middle->shape[0]) / 2);
    int64_t left = lrint((double)(width - middle->shape[1]) / 2);
    size_t size = md_type_size(whole->type);
    const uint8_t *next = middle->data;
    CHECK(middle->type == whole->type && middle->shape[2] == channels);
    for (int64_t y = top; y < top + middle->shape[0]; y++)
        for (int64_t x = left; x < left + middle->shape[1]; x++)
            for (int64_t c = 0; c < channels; c++, next += size)
                CHECK(!memcmp(next, (uint8_t *)whole->data + ((c * height + y) * width + x) * size,
                              size));
}

/* Each step makes only what the later ones need, and the decoder only what the first needs. */
static bool a_final_crop_changes_no_pixel(md_random *random, encoded file) {
    md_step steps[MOST_STEPS + 1];
    size_t count = (size_t)draw_from(random, 0, MOST_STEPS);
    for (size_t i = 0; i < count; i++) {
        bool is_basic = draw_from(random, 0, 2) == 0;
        steps[i] = random_step(random, 0, is_basic ? MD_STEP_RANDOM_ERASING : MD_STEP_RANDOM_ORDER);
        steps[i].span = md_random_below(random, count - i);
    }
    uint64_t key = md_random_bits(random);
    md_array whole, middle;
    md_status status = run(steps, count, file, key, false, &whole);
    if (status != MD_OK) {
        CHECK(status == MD_ERROR_ARGUMENT || strstr(check_error.message, "too small for a blur") ||
              strstr(check_error.message, "is not inside an image") ||
              strstr(check_error.message, "each side must be"));
        return false;
    }
    steps[count] = (md_step){.kind = MD_STEP_CENTER_CROP};
    steps[count].height = draw_from(random, 1, (int)whole.shape[1]);
    steps[count].width = draw_from(random, 1, (int)whole.shape[2]);
    CHECK_OK(run(steps, count + 1, file, key, true, &middle));
    check_is_middle(&whole, &middle);
    md_buffer_release(whole.owner);
    md_buffer_release(middle.owner);
    return true;
}

static void wrong_steps_are_refused(void) {
    static const struct {
        md_step step;
        const char *cause;
    } cases[] = {
        {{.kind = (md_step_kind)99}, "unknown kind"},
        {{.kind = MD_STEP_RESIZE}, "height and width"},
        {{MD_STEP_RESIZE, .height = 4, .width = 4, .short_side = 4}, "not both"},
        {{MD_STEP_RESIZE, .short_side = 4, .max_size = 4}, "max_size"},
        {{MD_STEP_RESIZE, .short_side = 4, .interpolation = (md_interpolation)9}, "interpolation"},
        {{MD_STEP_CENTER_CROP, .height = MD_MAX_SIDE + 1, .width = 1}, "height and width"},
        {{MD_STEP_RANDOM_CROP, .height = 1, .width = 1, .padding = {-1}}, "padding"},
        {{MD_STEP_RANDOM_CROP, .height = 1, .width = 1, .fill = {256}}, "fill"},
        {{MD_STEP_RANDOM_RESIZED_CROP, .scale = {0, NAN}}, "scale"},
        {{MD_STEP_RANDOM_RESIZED_CROP, .scale = {0, 1}}, "ratio"},
        {{MD_STEP_RANDOM_VERTICAL_FLIP, .probability = NAN}, "probability"},
        {{MD_STEP_TO_DTYPE, .type = MD_TYPE_INT32}, "float32"},
        {{MD_STEP_NORMALIZE, .std = {1, 1, 1}}, "convert it first"},
        {{MD_STEP_ROTATE, .range = {0, INFINITY}}, "amounts"},
        {{MD_STEP_ROTATE, .amount_count = 1}, "amounts"},
        {{MD_STEP_ROTATE, .center = {NAN}}, "center"},
        {{.kind = MD_STEP_RANDOM_AFFINE}, "scale"},
        {{MD_STEP_HUE, .range = {0, 0.6}}, "hue"},
        {{MD_STEP_POSTERIZE, .range = {9, 9}}, "bits"},
        {{MD_STEP_CONTRAST, .range = {-1, 1}}, "factors"},
        {{MD_STEP_GAUSSIAN_BLUR, .height = 3, .width = 3}, "sigma"},
        {{MD_STEP_GAUSSIAN_BLUR, .height = 3, .width = 4, .range = {1, 1}}, "odd"},
        {{MD_STEP_GRAYSCALE, .channels = 2}, "channels"},
        {{.kind = MD_STEP_RANDOM_CHOICE}, "nothing to choose"},
        {{MD_STEP_RANDOM_ORDER, .span = 1}, "span"},
        {{MD_STEP_INVERT, .weight = -1}, "weight"},
    };
    md_transform *transform;
    for (size_t i = 0; i < MD_COUNT_OF(cases); i++)
        CHECK_FAILS(md_transform_new(&cases[i].step, 1, false, &transform, &check_error),
                    MD_ERROR_ARGUMENT, cases[i].cause);
    md_step nested[MD_MAX_GROUP_DEPTH + 2];
    for (size_t i = 0; i < MD_COUNT_OF(nested); i++)
        nested[i] = (md_step){MD_STEP_RANDOM_ORDER, .span = MD_COUNT_OF(nested) - 1 - i};
    CHECK_FAILS(md_transform_new(nested, MD_COUNT_OF(nested), false, &transform, &check_error),
                MD_ERROR_ARGUMENT, "too deeply");
}

static void variants_are_checked_one_by_one(void) {
    md_step steps[] = {
        {.kind = MD_STEP_VARIANT},
        {MD_STEP_TO_DTYPE, .type = MD_TYPE_FLOAT32},
        {.kind = MD_STEP_VARIANT},
        {MD_STEP_NORMALIZE, .std = {1, 1, 1}},
    };
    md_array result;
    CHECK_FAILS(run(steps, 4, (encoded){0}, 0, false, &result), MD_ERROR_ARGUMENT, "step 3");
    CHECK_FAILS(run(steps, 3, (encoded){0}, 0, false, &result), MD_ERROR_ARGUMENT, "a dataset");
    steps[1] = (md_step){MD_STEP_RANDOM_ORDER, .span = 1};
    CHECK_FAILS(run(steps, 3, (encoded){0}, 0, false, &result), MD_ERROR_ARGUMENT, "in a group");
}

static void check_variant(md_image_worker *worker, size_t variant, const md_step *step,
                          encoded file) {
    md_array alone;
    CHECK_OK(run(step, 1, file, 0, false, &alone));
    md_array form = md_image_form(worker, variant, false);
    CHECK(form.shape[1] == alone.shape[1] && form.shape[2] == alone.shape[2]);
    void *pixels = malloc(alone.size);
    CHECK(pixels);
    CHECK_OK(md_image_render(worker, variant, &(md_target){.data = pixels}, &check_error));
    CHECK(memcmp(pixels, alone.data, alone.size) == 0);
    free(pixels);
    md_buffer_release(alone.owner);
}

/* With steps that draw nothing, since a variant has draws of its own. */
static void a_variant_is_what_its_steps_give_alone(md_random *random, md_image_worker *worker,
                                                   encoded file) {
    md_step steps[2 * MOST_STEPS];
    size_t count = (size_t)draw_from(random, 1, MOST_STEPS);
    for (size_t i = 0; i < count; i++) {
        steps[2 * i] = (md_step){.kind = MD_STEP_VARIANT};
        steps[2 * i + 1] = draw_from(random, 0, 3)
                               ? random_step(random, MD_STEP_RESIZE, MD_STEP_CENTER_CROP)
                               : random_step(random, MD_STEP_AUTOCONTRAST, MD_STEP_GRAYSCALE);
    }
    md_transform *transform;
    CHECK_OK(md_transform_new(steps, 2 * count, false, &transform, &check_error));
    CHECK(md_transform_variants(transform) == count);
    int64_t counters[MD_COUNTER_COUNT] = {0};
    CHECK_OK(
        md_image_decode(worker, transform, file.data, file.size, 0, false, counters, &check_error));
    for (size_t i = 0; i < count; i++)
        check_variant(worker, i, &steps[2 * i + 1], file);
    md_transform_release(transform);
}

int main(void) {
    md_image_worker *worker = md_image_worker_new();
    CHECK(worker);
    md_random random = {.key = 3};
    int checked = 0;
    for (int round = 0; round < ROUNDS; round += 10) {
        int width = draw_from(&random, 1, LARGEST_SIDE);
        int height = draw_from(&random, 1, LARGEST_SIDE);
        encoded file = encode_noise(&random, width, height, round / 10 % ENCODING_COUNT);
        for (int i = 0; i < 10; i++)
            checked += a_final_crop_changes_no_pixel(&random, file);
        a_variant_is_what_its_steps_give_alone(&random, worker, file);
        free(file.data);
    }
    CHECK(checked > ROUNDS / 2);
    wrong_steps_are_refused();
    variants_are_checked_one_by_one();
    md_image_worker_free(worker);
    return 0;
}
