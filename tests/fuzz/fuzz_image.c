/* Recognising an image, its EXIF, and our wrappers of libjpeg-turbo, libpng and libwebp. */
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static md_transform *transform;
    if (target_begin()) {
        md_step crop = {MD_STEP_RANDOM_RESIZED_CROP, .height = 9, .width = 11, .scale = {0.08, 1},
                        .ratio = {0.75, 1.33}};
        CHECK_OK(md_transform_new(&crop, 1, true, &transform, &check_error));
    }
    md_array image;
    md_status status = md_transform_apply(transform, data, size, size, false, &image, &check_error);
    check_that(status == MD_OK || status == MD_ERROR_SAMPLE, __FILE__, __LINE__,
               "it is decoded, or a bad sample", check_error.message);
    if (status == MD_OK) {
        CHECK(image.size == 3 * 9 * 11);
        md_buffer_release(image.owner);
    }
    int64_t shape[3];
    CHECK(!md_jpeg_is_regular(data, size, shape) || shape[2] == 1 || shape[2] == 3);
    return 0;
}
