/* For instructions.py: apply_recipe RECIPE FILE... takes each file through that recipe, once. */
#include "base/buffer.h"
#include "base/numbers.h"
#include "image/image.h"

#include "check.h"

#include <stdio.h>
#include <stdlib.h>

#define CROP_FIELDS                                                                                \
    .kind = MD_STEP_RANDOM_RESIZED_CROP, .height = 224, .width = 224, .scale = {0.08, 1},          \
    .ratio = {0.75, 4.0 / 3}

static const md_step to_float[] = {
    {MD_STEP_TO_DTYPE, .v1 = true, .rescale = true, .type = MD_TYPE_FLOAT32},
    {MD_STEP_NORMALIZE, .mean = {0.485, 0.456, 0.406}, .std = {0.229, 0.224, 0.225}},
};

static const struct recipe {
    const char *name;
    size_t count;
    md_step steps[8]; /* with room for those of to_float */
} recipes[] = {
    {"train", 1, {{CROP_FIELDS}}},
    {"eval",
     2,
     {{MD_STEP_RESIZE, .short_side = 256}, {MD_STEP_CENTER_CROP, .height = 224, .width = 224}}},
    {"effects",
     6,
     {{CROP_FIELDS},
      {MD_STEP_BRIGHTNESS, .range = {0.2, 1.8}},
      {MD_STEP_CONTRAST, .range = {0.2, 1.8}},
      {MD_STEP_SATURATION, .range = {0.2, 1.8}},
      {MD_STEP_HUE, .range = {-0.2, 0.2}},
      {MD_STEP_GAUSSIAN_BLUR, .height = 23, .width = 23, .range = {0.1, 2}}}},
};

static void apply(md_image_worker *worker, const md_transform *transform, const char *path,
                  uint64_t key) {
    static _Alignas(64) float result[3 * 224 * 224];
    md_array file;
    check(md_file_read(path, NULL, &file, &error));
    int64_t counters[MD_COUNTER_COUNT] = {0};
    check(md_image_decode(worker, transform, file.data, file.size, key, MD_MODE_RGB, counters,
                          &error));
    check(md_image_render(worker, 0, &(md_target){result, .size = sizeof result}, &error));
    md_buffer_release(file.owner);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < MD_COUNT_OF(recipes); i++) {
        if (strcmp(recipes[i].name, argv[1]) != 0)
            continue;
        struct recipe recipe = recipes[i];
        memcpy(recipe.steps + recipe.count, to_float, sizeof to_float);
        md_transform *transform;
        check(md_transform_new(recipe.steps, recipe.count + MD_COUNT_OF(to_float), false,
                               &transform, &error));
        md_image_worker *worker = md_image_worker_new();
        check(worker ? MD_OK : md_fail_memory(&error));
        for (int file = 2; file < argc; file++)
            apply(worker, transform, argv[file], (uint64_t)file);
        md_image_worker_free(worker);
        md_transform_release(transform);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: apply_recipe train|eval|effects FILE...\n");
    return EXIT_FAILURE;
}
