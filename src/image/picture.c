#include "image/picture.h"

#include <inttypes.h>

md_status md_picture_check_size(int64_t width, int64_t height, md_error *error) {
    if (width < 1 || height < 1 || width > MD_MAX_SIDE || height > MD_MAX_SIDE)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "an image of %" PRId64 "x%" PRId64 " pixels: each side must be 1 to %d",
                       width, height, MD_MAX_SIDE);
    uint64_t limit = md_limit_get(MD_LIMIT_PIXELS);
    if ((uint64_t)(width * height) > limit)
        return md_fail(error, MD_ERROR_SAMPLE,
                       "an image of %" PRId64 "x%" PRId64 " pixels is over the limit of %" PRIu64
                       " pixels; raise the pixels limit if that size is real",
                       width, height, limit);
    return MD_OK;
}

_Static_assert((int)MD_PIXELS_MARGIN == MD_ROW_ALIGNMENT, "kernels read so far past a row");

md_status md_picture_check_pixels(const md_array *pixels, md_error *error) {
    if (pixels->type != MD_TYPE_UINT8 || pixels->dims != 3 || pixels->shape[2] != MD_PIXEL_VALUES ||
        (uintptr_t)pixels->data % MD_PIXEL_VALUES)
        return md_fail(error, MD_ERROR_ARGUMENT, "pixels must be uint8, HWC, and aligned fours");
    MD_TRY(md_picture_check_size(pixels->shape[1], pixels->shape[0], error));
    size_t size = (size_t)(pixels->shape[0] * pixels->shape[1]) * MD_PIXEL_VALUES;
    if (pixels->size < size + MD_PIXELS_MARGIN)
        return md_fail(error, MD_ERROR_ARGUMENT,
                       "the pixels' size lacks their shape's or a margin");
    return MD_OK;
}

md_status md_scratch_reserve(md_buffer **buffer, size_t size, md_error *error) {
    if (*buffer && (*buffer)->size >= size)
        return MD_OK;
    md_buffer_release(*buffer);
    /* With some to spare, images of varied sizes soon stop causing allocations. */
    *buffer = md_buffer_new(size + size / 4);
    return *buffer ? MD_OK : md_fail_memory(error);
}

md_status md_scratch_picture(md_scratch *scratch, int width, int height, bool is_float,
                             md_picture *picture, md_error *error) {
    MD_TRY(md_picture_check_size(width, height, error));
    *picture = (md_picture){.width = width, .height = height, .is_float = is_float};
    int64_t row_size = width * (int64_t)md_pixel_size(picture);
    picture->stride = md_divide_up(row_size, MD_ROW_ALIGNMENT) * MD_ROW_ALIGNMENT;
    md_buffer **buffer = &scratch->pictures[scratch->turn];
    /* A decoder may shift its rows by up to one more MD_ROW_ALIGNMENT. */
    MD_TRY(md_scratch_reserve(buffer, (size_t)(picture->stride * height) + 2 * MD_ROW_ALIGNMENT,
                              error));
    picture->data = (*buffer)->data;
    scratch->turn = !scratch->turn;
    return MD_OK;
}

void md_scratch_trim(md_scratch *scratch, size_t size) {
    md_buffer **buffers[] = {&scratch->pictures[0], &scratch->pictures[1], &scratch->tables,
                             &scratch->early_tables, &scratch->input};
    for (size_t i = 0; i < MD_COUNT_OF(buffers); i++) {
        if (*buffers[i] && (*buffers[i])->size > size) {
            md_buffer_release(*buffers[i]);
            *buffers[i] = NULL;
        }
    }
    scratch->turn = 0;
}
