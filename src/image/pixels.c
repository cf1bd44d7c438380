/* Steps on pixels that the caller already has. */
#include "base/type.h"
#include "image/render.h"

#include <stdlib.h>

static md_status check_image(const md_array *image, bool is_tensor, md_error *error) {
    if (image->type != MD_TYPE_UINT8 && !(is_tensor && image->type == MD_TYPE_FLOAT32))
        return md_fail(error, MD_ERROR_ARGUMENT, "pixels must be uint8, or a float32 tensor");
    if (image->dims != 3 || (image->shape[2] != 1 && image->shape[2] != MD_CHANNELS))
        return md_fail(error, MD_ERROR_ARGUMENT, "pixels must be HWC, with 1 or 3 channels");
    MD_TRY(md_picture_check_size(image->shape[1], image->shape[0], error));
    size_t count = (size_t)(image->shape[0] * image->shape[1] * image->shape[2]);
    if (image->size != count * md_type_size(image->type))
        return md_fail(error, MD_ERROR_ARGUMENT, "the pixels' size does not match their shape");
    return MD_OK;
}

md_status md_steps_apply(const md_step *steps, size_t count, const md_array *image, bool is_tensor,
                         uint64_t key, md_array *result, md_error *error) {
    MD_TRY(check_image(image, is_tensor, error));
    for (size_t i = 0; i < count; i++)
        if (steps[i].kind == MD_STEP_VARIANT)
            return md_fail(error, MD_ERROR_ARGUMENT, "variants need a dataset");
    md_typed_step form = {
        .type = image->type, .channels = (int)image->shape[2], .is_tensor = is_tensor};
    md_transform *transform;
    MD_TRY(md_transform_make(steps, count, form, &transform, error));
    md_plan plan = {0};
    md_scratch scratch = {0};
    md_picture picture;
    md_status status =
        md_plan_make(&plan, transform, (int)image->shape[1], (int)image->shape[0], 1, key, error);
    if (status == MD_OK)
        status = md_scratch_copy(&scratch, image->data, (size_t)image->shape[1],
                                 md_type_size(form.type) * form.channels,
                                 form.type == MD_TYPE_FLOAT32, plan.region, &picture, error);
    if (status == MD_OK)
        status = md_render_array(&plan, &scratch, picture, false, result, error);
    md_scratch_trim(&scratch, 0);
    free(plan.ops.items);
    md_transform_release(transform);
    return status;
}
