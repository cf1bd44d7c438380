/* Transforms, and single images. */
#include "binding.h"

static const ctype step_kind_type = {ENUM(
    [MD_STEP_RESIZE] = "resize", [MD_STEP_CENTER_CROP] = "center_crop",
    [MD_STEP_RANDOM_CROP] = "random_crop", [MD_STEP_RANDOM_RESIZED_CROP] = "random_resized_crop",
    [MD_STEP_RANDOM_HORIZONTAL_FLIP] = "random_horizontal_flip",
    [MD_STEP_RANDOM_VERTICAL_FLIP] = "random_vertical_flip", [MD_STEP_CROP] = "crop",
    [MD_STEP_RESIZE_TO_BUCKET] = "resize_to_bucket", [MD_STEP_ORIENT] = "orient",
    [MD_STEP_AFFINE] = "affine", [MD_STEP_PIL_TO_TENSOR] = "pil_to_tensor",
    [MD_STEP_TO_DTYPE] = "to_dtype", [MD_STEP_NORMALIZE] = "normalize", [MD_STEP_PAD] = "pad",
    [MD_STEP_RANDOM_ERASING] = "random_erasing", [MD_STEP_ROTATE] = "rotate",
    [MD_STEP_RANDOM_AFFINE] = "random_affine", [MD_STEP_SHEAR_X] = "shear_x",
    [MD_STEP_SHEAR_Y] = "shear_y", [MD_STEP_TRANSLATE_X] = "translate_x",
    [MD_STEP_TRANSLATE_Y] = "translate_y", [MD_STEP_BRIGHTNESS] = "brightness",
    [MD_STEP_CONTRAST] = "contrast", [MD_STEP_SATURATION] = "saturation",
    [MD_STEP_SHARPNESS] = "sharpness", [MD_STEP_HUE] = "hue", [MD_STEP_POSTERIZE] = "posterize",
    [MD_STEP_SOLARIZE] = "solarize", [MD_STEP_GAUSSIAN_BLUR] = "gaussian_blur",
    [MD_STEP_AUTOCONTRAST] = "autocontrast", [MD_STEP_EQUALIZE] = "equalize",
    [MD_STEP_INVERT] = "invert", [MD_STEP_GRAYSCALE] = "grayscale",
    [MD_STEP_RANDOM_APPLY] = "random_apply", [MD_STEP_RANDOM_CHOICE] = "random_choice",
    [MD_STEP_RANDOM_ORDER] = "random_order", [MD_STEP_RANDOM_RESIZE] = "random_resize",
    [MD_STEP_RANDOM_SHORTEST_SIZE] = "random_shortest_size",
    [MD_STEP_SCALE_JITTER] = "scale_jitter", [MD_STEP_RANDOM_ZOOM_OUT] = "random_zoom_out",
    [MD_STEP_RANDOM_IOU_CROP] = "random_iou_crop",
    [MD_STEP_RANDOM_PERSPECTIVE] = "random_perspective",
    [MD_STEP_PERMUTE_CHANNELS] = "permute_channels", [MD_STEP_SANITIZE_BOXES] = "sanitize_boxes",
    [MD_STEP_CLAMP_BOXES] = "clamp_boxes", [MD_STEP_CONVERT_BOXES] = "convert_boxes",
    [MD_STEP_VARIANT] = "variant")};
const ctype box_format_type = {
    ENUM([MD_BOXES_XYXY] = "xyxy", [MD_BOXES_XYWH] = "xywh", [MD_BOXES_CXCYWH] = "cxcywh")};
ctype interpolation_type = {
    ENUM([MD_INTERPOLATION_BILINEAR] = "bilinear", [MD_INTERPOLATION_NEAREST] = "nearest",
         [MD_INTERPOLATION_BICUBIC] = "bicubic", [MD_INTERPOLATION_LANCZOS] = "lanczos",
         [MD_INTERPOLATION_BOX] = "box", [MD_INTERPOLATION_HAMMING] = "hamming"),
    .name = IN_MODULE("INTERPOLATIONS")};
ctype padding_mode_type = {
    ENUM([MD_PADDING_CONSTANT] = "constant", [MD_PADDING_EDGE] = "edge",
         [MD_PADDING_REFLECT] = "reflect", [MD_PADDING_SYMMETRIC] = "symmetric"),
    .name = IN_MODULE("PADDING_MODES")};

#define OWNER md_step
const ctype step_type = {MEMBERS(
    TYPED(kind, &step_kind_type), SCALAR(v1), SCALAR(no_antialias), SCALAR(across_first),
    SCALAR(pad_if_needed), SCALAR(rescale), SCALAR(expand), SCALAR(has_center), SCALAR(is_central),
    SCALAR(is_relative), SCALAR(is_unseen), SCALAR(exact_masks), SCALAR(mask_fill), SCALAR(tries),
    TYPED(box_format, &box_format_type), SCALAR(min_size), SCALAR(min_area), SCALAR(no_fill),
    SCALAR(height), SCALAR(width), SCALAR(short_side), SCALAR(max_size),
    TYPED(interpolation, &interpolation_type), COUNTED(sizes, &int_type, size_count), ARRAY(corner),
    SCALAR(orientation), ARRAY(padding), TYPED(padding_mode, &padding_mode_type), SCALAR(channels),
    TYPED(type, &element_type), ARRAY(fill), ARRAY(mean), ARRAY(std), ARRAY(scale), ARRAY(ratio),
    COUNTED(amounts, &double_type, amount_count), ARRAY(range), ARRAY(center), ARRAY(translate),
    ARRAY(shear), ARRAY(matrix), SCALAR(probability), SCALAR(weight), SCALAR(span))};

static PyObject *new_transform(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                               PyObject *Py_UNUSED(keywords)) {
    PyObject *list, *keep;
    int exif_rotate;
    md_step *steps;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "Op", &list, &exif_rotate) ||
        !(keep = list_from_python(list, &step_type, &steps, &count)))
        return NULL;
    md_transform *transform;
    md_error error;
    md_status status = md_transform_new(steps, count, exif_rotate, &transform, &error);
    return finish_call(status, &error, &transform_type, &transform, keep);
}

static PyObject *apply(PyObject *self, PyObject *arguments) {
    const char *data;
    Py_ssize_t size;
    unsigned long long key;
    int channels_last;
    if (!PyArg_ParseTuple(arguments, "y#Kp", &data, &size, &key, &channels_last))
        return NULL;
    md_array result;
    md_error error;
    md_status status = WITHOUT_GIL(md_transform_apply(handle_of(self), data, (size_t)size, key,
                                                      channels_last, &result, &error));
    return status == MD_OK ? result_to_python(&result) : raise_error(&error);
}

static PyObject *measure(PyObject *self, PyObject *arguments) {
    int height, width;
    if (!PyArg_ParseTuple(arguments, "ii", &height, &width))
        return NULL;
    md_array form;
    md_error error;
    if (md_transform_measure(handle_of(self), height, width, &form, &error) != MD_OK)
        return raise_error(&error);
    return Py_BuildValue("siii", md_type_name(form.type), (int)form.shape[0], (int)form.shape[1],
                         (int)form.shape[2]);
}

ctype transform_type = {HANDLE(new_transform, md_transform_release, METHOD(apply, METH_VARARGS),
                               METHOD(measure, METH_VARARGS)),
                        .name = IN_MODULE("Transform")};

static PyObject *apply_steps(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *list;
    Py_buffer pixels;
    md_array image = {.dims = 3}, result;
    int is_float, is_tensor;
    unsigned long long key;
    if (!PyArg_ParseTuple(arguments, "Oy*p(LLL)pK", &list, &pixels, &is_float, image.shape,
                          image.shape + 1, image.shape + 2, &is_tensor, &key))
        return NULL;
    image.type = is_float ? MD_TYPE_FLOAT32 : MD_TYPE_UINT8;
    image.data = pixels.buf;
    image.size = (size_t)pixels.len;
    md_step *steps;
    size_t count;
    md_error error = {0};
    PyObject *keep = list_from_python(list, &step_type, &steps, &count);
    md_status status =
        keep ? WITHOUT_GIL(md_steps_apply(steps, count, &image, is_tensor, key, &result, &error))
             : MD_ERROR_ARGUMENT;
    Py_XDECREF(keep);
    PyBuffer_Release(&pixels);
    /* With no dataset, there is no sample to blame. */
    error.status = status == MD_ERROR_SAMPLE ? MD_ERROR_ARGUMENT : status;
    return status == MD_OK ? result_to_python(&result) : raise_error(&error);
}

static PyObject *image_kind(PyObject *Py_UNUSED(module), PyObject *argument) {
    Py_buffer data;
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) < 0)
        return NULL;
    const char *kind = md_image_recognise(data.buf, (size_t)data.len);
    PyBuffer_Release(&data);
    return to_python(&text_type, &kind);
}

PyMethodDef transform_functions[] = {
    METHOD(apply_steps, METH_VARARGS), METHOD(image_kind, METH_O), {0}};
