/* One image at a time, on the calling thread, which keeps a worker for that until it ends. */
#include "base/type.h"
#include "image/image.h"
#include "image/transform.h"

#include <pthread.h>

static pthread_once_t key_made = PTHREAD_ONCE_INIT;
static pthread_key_t kept_worker;
static bool has_key;

static void free_worker(void *worker) {
    md_image_worker_free(worker);
}

static void make_key(void) {
    has_key = pthread_key_create(&kept_worker, free_worker) == 0;
}

/* The thread keeps none meanwhile, since the fallback decoder may come back here. */
static md_status borrow_worker(md_image_worker **worker, md_error *error) {
    pthread_once(&key_made, make_key);
    *worker = has_key ? pthread_getspecific(kept_worker) : NULL;
    if (*worker)
        pthread_setspecific(kept_worker, NULL);
    else
        *worker = md_image_worker_new();
    return *worker ? MD_OK : md_fail_memory(error);
}

static void return_worker(md_image_worker **worker) {
    if (!has_key || pthread_getspecific(kept_worker) || pthread_setspecific(kept_worker, *worker))
        md_image_worker_free(*worker);
}

static void release_transform(md_transform **transform) {
    md_transform_release(*transform);
}

#define SCOPED_WORKER MD_SCOPED_BY(return_worker) md_image_worker
#define SCOPED_TRANSFORM MD_SCOPED_BY(release_transform) md_transform

static md_status refuse_variants(md_error *error) {
    return md_fail(error, MD_ERROR_ARGUMENT, "variants need a dataset");
}

static md_status make_transform(const md_step *steps, size_t count, md_typed_step form,
                                md_transform **transform, md_error *error) {
    for (size_t i = 0; i < count; i++)
        if (steps[i].kind == MD_STEP_VARIANT)
            return refuse_variants(error);
    return md_transform_make(steps, count, form, transform, error);
}

static md_status decode(md_image_worker *worker, const md_transform *transform, const void *data,
                        size_t size, uint64_t key, md_error *error) {
    int64_t unread[MD_COUNTER_COUNT] = {0};
    return md_image_decode(worker, transform, data, size, key, false, unread, error);
}

static md_status render_array(md_image_worker *worker, bool channels_last, md_array *result,
                              md_error *error) {
    md_array array = md_image_form(worker, 0, channels_last);
    MD_SCOPED_BUFFER *buffer = md_buffer_new(array.size);
    if (!buffer)
        return md_fail_memory(error);
    md_target target = {buffer->data, array.size,
                        .layout = channels_last ? MD_TARGET_HWC : MD_TARGET_CHW};
    MD_TRY(md_image_render(worker, 0, &target, error));
    *result = array;
    result->owner = md_buffer_retain(buffer);
    result->data = buffer->data;
    return MD_OK;
}

md_status md_transform_apply(const md_transform *transform, const void *data, size_t size,
                             uint64_t key, bool channels_last, md_array *result, md_error *error) {
    if (md_transform_variants(transform))
        return refuse_variants(error);
    SCOPED_WORKER *worker = NULL;
    MD_TRY(borrow_worker(&worker, error));
    MD_TRY(decode(worker, transform, data, size, key, error));
    return render_array(worker, channels_last, result, error);
}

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
    md_typed_step form = {
        .type = image->type, .channels = (int)image->shape[2], .is_tensor = is_tensor};
    SCOPED_TRANSFORM *transform = NULL;
    SCOPED_WORKER *worker = NULL;
    MD_TRY(make_transform(steps, count, form, &transform, error));
    MD_TRY(borrow_worker(&worker, error));
    MD_TRY(md_image_take(worker, transform, image, key, error));
    return render_array(worker, false, result, error);
}

static md_status check_target(const md_target *target, md_array form, md_error *error) {
    bool is_pixels = target->layout == MD_TARGET_PIXELS;
    if ((unsigned)target->layout > MD_TARGET_PIXELS || (is_pixels && form.type != MD_TYPE_UINT8))
        return md_fail(error, MD_ERROR_ARGUMENT, "the result cannot have that layout");
    size_t unit = is_pixels ? MD_PIXEL_VALUES : md_type_size(form.type);
    size_t size = is_pixels ? (size_t)(form.shape[1] * form.shape[2]) * unit : form.size;
    if (target->size < size || (uintptr_t)target->data % unit)
        return md_fail(error, MD_ERROR_ARGUMENT, "the target is too small, or is not aligned");
    return MD_OK;
}

md_status md_steps_render(const md_step *steps, size_t count, const md_array *image,
                          const md_target *target, md_error *error) {
    md_typed_step form = {.type = MD_TYPE_UINT8, .channels = MD_CHANNELS};
    SCOPED_TRANSFORM *transform = NULL;
    SCOPED_WORKER *worker = NULL;
    MD_TRY(make_transform(steps, count, form, &transform, error));
    MD_TRY(borrow_worker(&worker, error));
    if (image->type == MD_TYPE_BYTES) {
        MD_TRY(decode(worker, transform, image->data, image->size, 0, error));
    } else {
        MD_TRY(md_picture_check_pixels(image, error));
        MD_TRY(md_image_take(worker, transform, image, 0, error));
    }
    MD_TRY(check_target(target, md_image_form(worker, 0, false), error));
    return md_image_render(worker, 0, target, error);
}

bool md_jpeg_is_regular(const void *data, size_t size, int64_t shape[3]) {
    SCOPED_WORKER *worker = NULL;
    md_error ignored;
    return borrow_worker(&worker, &ignored) == MD_OK &&
           md_image_is_regular_jpeg(worker, data, size, shape);
}
