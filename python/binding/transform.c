/* Transforms, and single images. */
#include "binding.h"

#include <string.h>

static const char *const kinds[] = {
    [MD_STEP_RESIZE] = "resize",
    [MD_STEP_CENTER_CROP] = "center_crop",
    [MD_STEP_RANDOM_CROP] = "random_crop",
    [MD_STEP_RANDOM_RESIZED_CROP] = "random_resized_crop",
    [MD_STEP_RANDOM_HORIZONTAL_FLIP] = "random_horizontal_flip",
    [MD_STEP_RANDOM_VERTICAL_FLIP] = "random_vertical_flip",
    [MD_STEP_PIL_TO_TENSOR] = "pil_to_tensor",
    [MD_STEP_TO_DTYPE] = "to_dtype",
    [MD_STEP_NORMALIZE] = "normalize",
    NULL,
};

static const char *const interpolations[] = {
    [MD_INTERPOLATION_BILINEAR] = "bilinear",
    [MD_INTERPOLATION_NEAREST] = "nearest",
    [MD_INTERPOLATION_BICUBIC] = "bicubic",
    NULL,
};

static const char *const padding_modes[] = {
    [MD_PADDING_CONSTANT] = "constant",
    [MD_PADDING_EDGE] = "edge",
    [MD_PADDING_REFLECT] = "reflect",
    [MD_PADDING_SYMMETRIC] = "symmetric",
    NULL,
};

/* An unknown name gives the value after the last, which md_transform_new refuses. */
static int value_named(const char *const *names, const char *name) {
    int value = 0;
    while (names[value] && strcmp(names[value], name) != 0)
        value++;
    return value;
}

static md_type float_type_named(const char *name) {
    for (md_type type = MD_TYPE_FLOAT16; type <= MD_TYPE_FLOAT64; type++)
        if (strcmp(md_type_name(type), name) == 0)
            return type;
    return MD_TYPE_UNSUPPORTED;
}

/* `object` is a _steps.Step. */
static bool step_from_python(PyObject *object, md_step *step) {
    const char *kind, *interpolation, *padding_mode, *type;
    int v1, no_antialias, pad_if_needed, rescale;
    if (!PyArg_Parse(object, "(sp(ii)iisp(dd)(dd)(iiii)ps(ddd)dsp(ddd)(ddd))", &kind, &v1,
                     &step->height, &step->width, &step->short_side, &step->max_size,
                     &interpolation, &no_antialias, &step->scale[0], &step->scale[1],
                     &step->ratio[0], &step->ratio[1], &step->padding[0], &step->padding[1],
                     &step->padding[2], &step->padding[3], &pad_if_needed, &padding_mode,
                     &step->fill[0], &step->fill[1], &step->fill[2], &step->probability, &type,
                     &rescale, &step->mean[0], &step->mean[1], &step->mean[2], &step->std[0],
                     &step->std[1], &step->std[2]))
        return false;
    step->kind = (md_step_kind)value_named(kinds, kind);
    step->interpolation = (md_interpolation)value_named(interpolations, interpolation);
    step->padding_mode = (md_padding_mode)value_named(padding_modes, padding_mode);
    step->type = float_type_named(type);
    step->v1 = v1;
    step->no_antialias = no_antialias;
    step->pad_if_needed = pad_if_needed;
    step->rescale = rescale;
    return true;
}

static void release_transform(PyObject *capsule) {
    md_transform_release(PyCapsule_GetPointer(capsule, TRANSFORM_CAPSULE));
}

static PyObject *make_transform(const md_step *steps, size_t count, bool exif_rotate) {
    md_transform *transform;
    md_error error;
    if (md_transform_new(steps, count, exif_rotate, &transform, &error) != MD_OK)
        return raise_error(&error);
    PyObject *capsule = PyCapsule_New(transform, TRANSFORM_CAPSULE, release_transform);
    if (!capsule)
        md_transform_release(transform);
    return capsule;
}

static PyObject *transform_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *objects;
    int exif_rotate;
    if (!PyArg_ParseTuple(arguments, "O!p", &PyTuple_Type, &objects, &exif_rotate))
        return NULL;
    Py_ssize_t count = PyTuple_Size(objects), parsed = 0;
    md_step *steps = PyMem_Calloc((size_t)count, sizeof *steps);
    if (!steps)
        return PyErr_NoMemory();
    while (parsed < count && step_from_python(PyTuple_GetItem(objects, parsed), &steps[parsed]))
        parsed++;
    PyObject *capsule = parsed == count ? make_transform(steps, (size_t)count, exif_rotate) : NULL;
    PyMem_Free(steps);
    return capsule;
}

static PyObject *transform_apply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    const char *data;
    Py_ssize_t size;
    unsigned long long key;
    int channels_last;
    if (!PyArg_ParseTuple(arguments, "Oy#Kp", &capsule, &data, &size, &key, &channels_last))
        return NULL;
    const md_transform *transform = PyCapsule_GetPointer(capsule, TRANSFORM_CAPSULE);
    if (!transform)
        return NULL;
    md_array image;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_transform_apply(transform, data, (size_t)size, key, channels_last,
                                            &image, &error));
    if (status != MD_OK)
        return raise_error(&error);
    PyObject *elements = PyByteArray_FromStringAndSize(image.data, (Py_ssize_t)image.size);
    md_buffer_release(image.owner);
    return Py_BuildValue("Ns(LLL)", elements, md_type_name(image.type), (long long)image.shape[0],
                         (long long)image.shape[1], (long long)image.shape[2]);
}

static PyObject *is_image(PyObject *Py_UNUSED(module), PyObject *argument) {
    Py_buffer data;
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) < 0)
        return NULL;
    bool recognised = md_image_recognise(data.buf, (size_t)data.len);
    PyBuffer_Release(&data);
    return PyBool_FromLong(recognised);
}

int add_transform_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"transform_new", transform_new, METH_VARARGS, NULL},
        {"transform_apply", transform_apply, METH_VARARGS, NULL},
        {"is_image", is_image, METH_O, NULL},
        {0},
    };
    if (PyModule_AddIntConstant(module, "MAX_SIDE", MD_MAX_SIDE) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
