/* Pillow's work, on memory that Python owns. */
#include "binding.h"

static const ctype layout_type = {
    ENUM([MD_TARGET_CHW] = "chw", [MD_TARGET_HWC] = "hwc", [MD_TARGET_PIXELS] = "pixels")};
static const ctype edit_type = {ENUM([MD_EDIT_BLEND] = "blend", [MD_EDIT_BLUR] = "blur",
                                     [MD_EDIT_TO_HSV] = "to_hsv", [MD_EDIT_FROM_HSV] = "from_hsv")};

#define SCOPED_VIEW __attribute__((cleanup(PyBuffer_Release))) Py_buffer

static bool read_enum(PyObject *name, const ctype *type, void *value) {
    PyObject *keep = from_python(name, type, value);
    Py_XDECREF(keep);
    return keep != NULL;
}

/* With no width, it is an encoded image. */
static md_array image_in(const Py_buffer *view, int width, int height) {
    return (md_array){width ? MD_TYPE_UINT8 : MD_TYPE_BYTES,
                      3,
                      {height, width, 4},
                      .data = view->buf,
                      .size = (size_t)view->len};
}

static PyObject *regular_jpeg(PyObject *Py_UNUSED(module), PyObject *argument) {
    SCOPED_VIEW data = {0};
    int64_t shape[3];
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) < 0)
        return NULL;
    if (!WITHOUT_GIL(md_jpeg_is_regular(data.buf, (size_t)data.len, shape)))
        Py_RETURN_NONE;
    return Py_BuildValue("s(ii)", shape[2] == 1 ? "L" : "RGB", (int)shape[1], (int)shape[0]);
}

static PyObject *deferring_transform(PyObject *Py_UNUSED(module), PyObject *exif_rotate) {
    md_transform *transform;
    md_error error;
    md_status status = md_transform_new_deferring(exif_rotate == Py_True, &transform, &error);
    return finish_call(status, &error, &transform_type, &transform, NULL);
}

static PyObject *render(PyObject *Py_UNUSED(module), PyObject *arguments) {
    SCOPED_VIEW from = {0}, to = {0};
    PyObject *list, *layout, *keep;
    int width, height;
    md_target target = {0};
    md_step *steps;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "y*(ii)Ow*Ob", &from, &width, &height, &list, &to, &layout,
                          &target.fourth) ||
        !read_enum(layout, &layout_type, &target.layout) ||
        !(keep = list_from_python(list, &step_type, &steps, &count)))
        return NULL;
    md_array image = image_in(&from, width, height);
    target.data = to.buf;
    target.size = (size_t)to.len;
    md_error error;
    md_status status = WITHOUT_GIL(md_steps_render(steps, count, &image, &target, &error));
    return finish_call(status, &error, NULL, NULL, keep);
}

static PyObject *edit_pixels(PyObject *Py_UNUSED(module), PyObject *arguments) {
    SCOPED_VIEW first = {0}, second = {0};
    PyObject *name;
    int width, height;
    double amount = 0;
    md_edit edit;
    if (!PyArg_ParseTuple(arguments, "O(ii)w*|w*d", &name, &width, &height, &first, &second,
                          &amount) ||
        !read_enum(name, &edit_type, &edit))
        return NULL;
    md_array pixels = image_in(&first, width, height), other = image_in(&second, width, height);
    md_error error;
    md_status status = WITHOUT_GIL(md_pixels_edit(edit, &pixels, &other, amount, &error));
    return finish_call(status, &error, NULL, NULL, NULL);
}

static PyObject *convolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    SCOPED_VIEW input = {0}, kernel = {0}, output = {0};
    unsigned short width, step, kernel_width;
    if (!PyArg_ParseTuple(arguments, "y*HHy*Hw*", &input, &width, &step, &kernel, &kernel_width,
                          &output))
        return NULL;
    md_convolution job = {input.buf, kernel.buf,   output.buf,
                          width,     .step = step, .kernel_width = kernel_width};
    job.height = (size_t)input.len / sizeof(float) / Py_MAX(width, 1);
    job.kernel_height = (size_t)kernel.len / sizeof(float) / Py_MAX(kernel_width, 1);
    size_t made =
        (job.height - job.kernel_height + 1) * (job.width - (job.kernel_width - 1) * step);
    if (made * sizeof(float) != (size_t)output.len)
        return PyErr_Format(PyExc_ValueError, "the output has another size");
    md_error error;
    md_status status = WITHOUT_GIL(md_convolve(&job, &error));
    return finish_call(status, &error, NULL, NULL, NULL);
}

PyMethodDef pixel_functions[] = {METHOD(convolve, METH_VARARGS),      METHOD(regular_jpeg, METH_O),
                                 METHOD(deferring_transform, METH_O), METHOD(render, METH_VARARGS),
                                 METHOD(edit_pixels, METH_VARARGS),   {0}};
