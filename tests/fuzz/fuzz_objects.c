/* The decoders of annotations. An input's first byte chooses one and the type of its field, and the
 * second the draws of the image's transform. The rest is the value. */
#include "field/registry.h"
#include "image/plan/plan.h"
#include "target.h"

static md_transform *make_transform(void) {
    static const double overlaps[] = {0, 0.3, 1};
    static const md_step steps[] = {
        {MD_STEP_RANDOM_ZOOM_OUT, .scale = {1, 2}, .mask_fill = 7},
        {MD_STEP_RANDOM_IOU_CROP, .scale = {0.3, 1}, .ratio = {0.5, 2}, .amounts = overlaps,
         .amount_count = MD_COUNT_OF(overlaps), .tries = 3},
        {MD_STEP_RANDOM_APPLY, .probability = 0.5, .span = 1},
        {MD_STEP_RANDOM_PERSPECTIVE, .range = {0, 1}},
        {MD_STEP_RESIZE, .height = 9, .width = 11},
        {MD_STEP_SANITIZE_BOXES, .min_size = 1},
    };
    md_transform *transform;
    CHECK_OK(md_transform_new(steps, MD_COUNT_OF(steps), true, &transform, &check_error));
    return transform;
}

static md_status decode(const md_decoder *decoder, md_sample_context *sample, md_plan *plan,
                        md_value value, md_slot slot) {
    md_scene *scene = sample->scene;
    if (decoder->kind->prepare) {
        sample->prepared = decoder;
        MD_TRY(decoder->kind->prepare(decoder, sample, &value, &check_error));
    }
    int orientation = 1 + (int)sample->key % 8;
    plan->boxes = &scene->boxes;
    MD_TRY(md_plan_make(plan, sample->transform, 32, 32, orientation, sample->key, &check_error));
    MD_TRY(md_scene_set(scene, &plan->ops, plan->size, orientation, &check_error));
    md_scene_move_boxes(scene);
    return decoder->kind->decode(decoder, sample, &value, slot, &check_error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const kinds[] = {"boxes", "keypoints", "instances", "mask"};
    static const char *const modes[] = {"unchecked", "visibility", NULL, "channel"};
    static const md_type types[] = {MD_TYPE_TEXT, MD_TYPE_NESTED, MD_TYPE_NPY, MD_TYPE_FLOAT32};
    static md_transform *transform;
    if (target_begin())
        transform = make_transform();
    md_cursor input = md_cursor_over(data, size);
    unsigned choice = md_cursor_byte(&input), kind = choice % 4;
    md_field field = {"x", .type = kind == 3 ? MD_TYPE_BYTES : types[choice / 4 % 4]};
    field.is_list = field.type == MD_TYPE_FLOAT32;
    md_output output = {kinds[kind], .mode = choice & 16 ? modes[kind] : NULL,
                        .stored = {choice / 32 % 3, choice >= 192}};

    md_scene scene = {.annotated = MD_ANNOTATED_STORED};
    md_worker_context worker = {0};
    md_sample_context sample = {&worker, transform, md_cursor_byte(&input), .scene = &scene};
    md_decoder decoder;
    md_column column = {.info.collation = MD_COLLATE_LIST, .length = 1};
    md_plan plan = {0};
    CHECK(md_column_init(&column));
    CHECK_OK(md_decoder_open(&decoder, &field, &output, &scene.arena, &check_error));
    md_status status = decode(&decoder, &sample, &plan, md_value_bytes(input.at, input.left),
                              (md_slot){&column, 0});
    check_that(status == MD_OK || status == MD_ERROR_SAMPLE, __FILE__, __LINE__,
               "it is decoded, or a bad sample", check_error.message);
    if (status == MD_OK)
        md_key_hash(0, column.items->data, column.items->size);
    free(plan.ops.items);
    md_column_free(&column);
    md_worker_context_free(&worker);
    md_scene_free(&scene);
    return 0;
}
