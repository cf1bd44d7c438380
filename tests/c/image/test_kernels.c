/* Each tier of kernels that this CPU has gives the bytes of the plain C one, on random input. */
#include "base/numbers.h"
#include "base/type.h"
#include "image/render.h"
#include "image/resample.h"
#include "random_step.h"

enum {
    ROUNDS = 300,
    GUARD = 0xa5, /* fills what a kernel must not write */
};

static md_kernels plain;

/* Random bytes, with many extremes, in memory with no more slack than md_picture promises. */
static md_picture random_picture(md_random *random, int width, int height, uint8_t **memory) {
    size_t offset = (size_t)draw_from(random, 0, 15) * MD_PIXEL_VALUES;
    ptrdiff_t stride = (width + draw_from(random, 0, 3)) * MD_PIXEL_VALUES;
    size_t size = offset + (height - 1) * stride + width * MD_PIXEL_VALUES + MD_ROW_ALIGNMENT;
    *memory = malloc(size);
    CHECK(*memory);
    bool is_harsh = draw_from(random, 0, 2) == 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)md_random_bits(random);
        (*memory)[i] = is_harsh ? (byte & 1) * UINT8_MAX : byte;
    }
    md_picture picture = {*memory + offset, stride, width, height,
                          .mirrored = draw_from(random, 0, 1)};
    if (draw_from(random, 0, 1)) {
        picture.data = md_picture_row(&picture, height - 1);
        picture.stride = -stride;
    }
    return picture;
}

static void check_same_pixels(const md_picture *a, const md_picture *b) {
    CHECK(a->width == b->width && a->height == b->height && a->mirrored == b->mirrored);
    for (int y = 0; y < a->height; y++)
        for (int at = 0; at < a->width * MD_PIXEL_VALUES; at += MD_PIXEL_VALUES)
            CHECK(memcmp(md_picture_row(a, y) + at, md_picture_row(b, y) + at, MD_CHANNELS) == 0);
}

static md_axis random_axis(md_random *random) {
    int input = draw_from(random, 1, 90);
    int output = draw_from(random, 1, draw_from(random, 0, 3) ? 90 : 6);
    return (md_axis){input, output, .wanted = {0, output}, .source = {0, input}};
}

static void resampling_is_the_same(const md_kernels *tier, md_random *random) {
    md_typed_step stage = {.type = MD_TYPE_UINT8, .is_tensor = draw_from(random, 0, 1)};
    stage.step.no_antialias = draw_from(random, 0, 1);
    stage.step.interpolation =
        draw_from(random, 0, 1) ? MD_INTERPOLATION_BILINEAR : MD_INTERPOLATION_BICUBIC;
    md_op op = {.kind = MD_OP_RESAMPLE, .stage = &stage};
    for (int along = 0; along < MD_AXES; along++)
        op.axes[along] = random_axis(random);
    uint8_t *memory;
    md_picture expected = random_picture(random, op.axes[MD_X].input, op.axes[MD_Y].input, &memory);
    md_picture actual = expected;
    md_scratch scratches[2] = {0};
    CHECK_OK(md_resample(&op, &plain, &scratches[0], &expected, &check_error));
    CHECK_OK(md_resample(&op, tier, &scratches[1], &actual, &check_error));
    check_same_pixels(&expected, &actual);
    md_scratch_trim(&scratches[0], 0);
    md_scratch_trim(&scratches[1], 0);
    free(memory);
}

static md_transform *random_conversion(md_random *random) {
    static const md_type types[] = {MD_TYPE_FLOAT32, MD_TYPE_FLOAT16, MD_TYPE_BFLOAT16};
    md_step steps[] = {
        {MD_STEP_TO_DTYPE, .v1 = draw_from(random, 0, 1), .type = types[draw_from(random, 0, 2)],
         .rescale = draw_from(random, 0, 3)},
        {.kind = MD_STEP_NORMALIZE},
    };
    for (int c = 0; c < MD_CHANNELS; c++) {
        steps[1].mean[c] = md_random_unit(random);
        steps[1].std[c] = 0.1 + md_random_unit(random);
    }
    md_transform *transform;
    size_t count = (size_t)draw_from(random, 0, MD_COUNT_OF(steps));
    CHECK_OK(md_transform_new(steps, count, false, &transform, &check_error));
    return transform;
}

/* Returns whether the tier could be used for the conversion. */
static bool storing_is_the_same(const md_kernels *tier, md_random *random) {
    md_transform *transform = random_conversion(random);
    md_conversion conversion = transform->conversion;
    md_transform_release(transform);
    if (!conversion.has_formula)
        return false;
    int width = MD_NARROWEST_STORE * draw_from(random, 1, 3);
    width += draw_from(random, 0, 1) ? draw_from(random, 1, 15) : 0;
    uint8_t *memory;
    md_picture picture = random_picture(random, width, draw_from(random, 1, 5), &memory);
    md_target target = {.layout = draw_from(random, MD_TARGET_CHW, MD_TARGET_HWC)};
    target.streams = draw_from(random, 0, 1);
    size_t element_size = md_type_size(conversion.type);
    size_t offset = MD_ROW_ALIGNMENT + element_size * draw_from(random, 0, 1);
    _Alignas(MD_ROW_ALIGNMENT) uint8_t expected[4096], actual[4096];
    memset(expected, GUARD, sizeof expected);
    memset(actual, GUARD, sizeof actual);
    target.data = expected + offset;
    plain.store(&picture, &conversion, &target);
    target.data = actual + offset;
    tier->store(&picture, &conversion, &target);
    CHECK(memcmp(expected, actual, sizeof actual) == 0);
    free(memory);
    return true;
}

static md_buffer *render(const md_plan *plan, md_picture picture) {
    const md_transform *transform = plan->transform;
    md_buffer *result =
        md_buffer_new(md_type_size(transform->conversion.type) * transform->conversion.channels *
                      plan->size[MD_X] * plan->size[MD_Y]);
    CHECK(result);
    md_scratch scratch = {0};
    md_picture_keep(&picture, plan->region[MD_X], plan->region[MD_Y]);
    CHECK_OK(md_render(plan, &scratch, picture, &(md_target){.data = result->data}, &check_error));
    md_scratch_trim(&scratch, 0);
    return result;
}

/* On a Pillow image, a uint8 tensor or a float32 one. */
static void an_effect_is_the_same(const md_kernels *tier, md_random *random) {
    md_step steps[] = {{.kind = MD_STEP_PIL_TO_TENSOR},
                       {MD_STEP_TO_DTYPE, .type = MD_TYPE_FLOAT32, .rescale = true},
                       {0}};
    size_t last = (size_t)draw_from(random, 0, 2);
    steps[last] = random_step(random, MD_STEP_ROTATE, MD_STEP_GRAYSCALE);
    if (last && steps[last].interpolation == MD_INTERPOLATION_BICUBIC)
        steps[last].interpolation = MD_INTERPOLATION_BILINEAR;
    md_transform *transform;
    CHECK_OK(md_transform_new(steps, last + 1, false, &transform, &check_error));
    int width = draw_from(random, 7, LARGEST_SIDE), height = draw_from(random, 7, 20);
    md_plan plan = {0};
    CHECK_OK(
        md_plan_make(&plan, transform, width, height, 1, md_random_bits(random), &check_error));
    uint8_t *memory;
    md_picture picture = random_picture(random, width, height, &memory);
    transform->kernels = plain;
    md_buffer *expected = render(&plan, picture);
    transform->kernels = *tier;
    md_buffer *actual = render(&plan, picture);
    CHECK(expected->size == actual->size &&
          memcmp(expected->data, actual->data, actual->size) == 0);
    md_buffer_release(expected);
    md_buffer_release(actual);
    free(memory);
    free(plan.ops.items);
    md_transform_release(transform);
}

static void check_tier(const md_kernels *tier) {
    md_random random = {.key = 2};
    int stored = 0;
    for (int round = 0; round < ROUNDS; round++) {
        resampling_is_the_same(tier, &random);
        for (int i = 0; i < 3; i++)
            an_effect_is_the_same(tier, &random);
        stored += storing_is_the_same(tier, &random);
    }
    CHECK(stored > ROUNDS * 9 / 10);
}

int main(void) {
    unsetenv("MD_CPU"); /* conversions are prepared for the best tier */
    plain = md_kernels_for(0);
    md_cpu_flags checked = 0;
    for (md_tier tier = MD_TIER_C + 1; tier < MD_TIER_COUNT; tier++) {
        md_kernels kernels = md_kernels_for(md_cpu_flags_up_to(tier));
        if (!kernels.cpu || kernels.cpu == checked)
            continue;
        printf("checking %s\n", md_cpu_flags_name(checked = kernels.cpu));
        check_tier(&kernels);
    }
    const int skipped = 77; /* to Meson */
    return checked ? 0 : skipped;
}
