/* Masks through random steps. The Python tests compare them with torchvision's. */
#include "image/image.h"
#include "image/plan/plan.h"
#include "image/steps.h"
#include "random_step.h"

enum {
    ROUNDS = 2000,
    MOST_STEPS = 5,
    SIDE = 23,
};

/* Gives whether any of them is a warp, whose ties an image may break another way. */
static bool draw_steps(md_random *random, md_step *steps, size_t count) {
    bool warps = false;
    for (size_t i = 0; i < count; i++) {
        do
            steps[i] = random_step(random, MD_STEP_RESIZE, MD_STEP_TRANSLATE_Y);
        while (steps[i].kind >= MD_STEP_PIL_TO_TENSOR && steps[i].kind <= MD_STEP_NORMALIZE);
        steps[i].kind = steps[i].kind == MD_STEP_RANDOM_ERASING ? MD_STEP_PAD : steps[i].kind;
        steps[i].interpolation = MD_INTERPOLATION_NEAREST;
        steps[i].no_fill = false;
        steps[i].mask_fill *= steps[i].kind != MD_STEP_CENTER_CROP;
        steps[i].mask_fill *= steps[i].kind != MD_STEP_RESIZE_TO_BUCKET;
        warps |= md_step_family_of(steps[i].kind) == MD_FAMILY_WARP;
    }
    return warps;
}

/* Counts the pixels of the result, and those in which the mask differs from the tensor. */
static void compare(md_random *random, md_mask_map *map, size_t *pixels, size_t *differences) {
    uint8_t numbers[SIDE][SIDE] = {0};
    md_plane plane = {numbers[0], MD_TYPE_UINT8, {1, SIDE}, {SIDE, SIDE}, {{3, 9}, {5, 14}}};
    for (int y = 5; y < 19; y++)
        for (int x = 3; x < 12; x++)
            numbers[y][x] = (uint8_t)md_random_bits(random);
    md_step steps[MOST_STEPS];
    size_t count = (size_t)draw_from(random, 0, MOST_STEPS);
    bool warps = draw_steps(random, steps, count);
    uint64_t key = md_random_bits(random);
    md_array image = {MD_TYPE_UINT8, 3, {SIDE, SIDE, 1}, numbers, .size = sizeof numbers}, tensor;
    if (md_steps_apply(steps, count, &image, true, key, &tensor, &check_error) != MD_OK)
        return;

    md_transform *transform;
    md_plan plan = {0};
    md_typed_step form = {.type = MD_TYPE_UINT8, .channels = 1, .is_tensor = true};
    CHECK_OK(md_transform_make(steps, count, form, &transform, &check_error));
    CHECK_OK(md_plan_make(&plan, transform, SIDE, SIDE, 1, key, &check_error));
    md_route route = md_route_of(&plan.ops, plan.size, false);
    md_buffer *mask = md_buffer_new(tensor.size);
    CHECK(mask);
    CHECK_OK(md_mask_map_make(map, &route, MD_TYPE_UINT8, &check_error));
    md_mask_map_apply(map, &plane, mask->data);
    CHECK(warps || memcmp(mask->data, tensor.data, tensor.size) == 0);
    for (size_t i = 0; i < tensor.size; i++)
        *differences += mask->data[i] != ((uint8_t *)tensor.data)[i];
    *pixels += tensor.size;
    md_buffer_release(mask);
    md_buffer_release(tensor.owner);
    free(plan.ops.items);
    md_transform_release(transform);
}

int main(void) {
    md_random random = {.key = 18};
    md_mask_map map = {0};
    size_t pixels = 0, differences = 0;
    for (int round = 0; round < ROUNDS; round++)
        compare(&random, &map, &pixels, &differences);
    CHECK(pixels > (size_t)ROUNDS * SIDE * SIDE && differences < pixels / 200);
    md_mask_map_free(&map);
    return 0;
}
