/* Steps on pixels that the caller already has. */
#include "base/type.h"
#include "image/render.h"

#include <stdlib.h>
#include <string.h>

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

static md_status copy_region(const md_array *image, const md_span region[MD_AXES],
                             md_scratch *scratch, md_picture *picture, md_error *error) {
    MD_TRY(md_scratch_picture(scratch, region[MD_X].size, region[MD_Y].size,
                              image->type == MD_TYPE_FLOAT32, picture, error));
    size_t size = md_type_size(image->type) * (size_t)image->shape[2];
    for (int y = 0; y < picture->height; y++) {
        size_t first = (size_t)((region[MD_Y].start + y) * image->shape[1] + region[MD_X].start);
        const uint8_t *from = (const uint8_t *)image->data + first * size;
        uint8_t *to = memset(md_picture_row(picture, y), 0, (size_t)picture->stride);
        for (int x = 0; x < picture->width; x++)
            memcpy(to + x * md_pixel_size(picture), from + x * size, size);
    }
    return MD_OK;
}

md_status md_steps_apply(const md_step *steps, size_t count, const md_array *image, bool is_tensor,
                         uint64_t key, md_array *result, md_error *error) {
    const md_kernels *kernels;
    MD_TRY(md_kernels_get(&kernels, error));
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
        status = copy_region(image, plan.region, &scratch, &picture, error);
    if (status == MD_OK)
        status = md_render_array(&plan, kernels, &scratch, picture, false, result, error);
    md_scratch_trim(&scratch, 0);
    free(plan.moves.items);
    md_transform_release(transform);
    return status;
}
