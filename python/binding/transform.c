/* Transforms, and single images. */
#include "binding.h"

#include <stddef.h>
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
    [MD_STEP_PAD] = "pad",
    [MD_STEP_RANDOM_ERASING] = "random_erasing",
    [MD_STEP_ROTATE] = "rotate",
    [MD_STEP_RANDOM_AFFINE] = "random_affine",
    [MD_STEP_SHEAR_X] = "shear_x",
    [MD_STEP_SHEAR_Y] = "shear_y",
    [MD_STEP_TRANSLATE_X] = "translate_x",
    [MD_STEP_TRANSLATE_Y] = "translate_y",
    [MD_STEP_BRIGHTNESS] = "brightness",
    [MD_STEP_CONTRAST] = "contrast",
    [MD_STEP_SATURATION] = "saturation",
    [MD_STEP_SHARPNESS] = "sharpness",
    [MD_STEP_HUE] = "hue",
    [MD_STEP_POSTERIZE] = "posterize",
    [MD_STEP_SOLARIZE] = "solarize",
    [MD_STEP_GAUSSIAN_BLUR] = "gaussian_blur",
    [MD_STEP_AUTOCONTRAST] = "autocontrast",
    [MD_STEP_EQUALIZE] = "equalize",
    [MD_STEP_INVERT] = "invert",
    [MD_STEP_GRAYSCALE] = "grayscale",
    [MD_STEP_RANDOM_APPLY] = "random_apply",
    [MD_STEP_RANDOM_CHOICE] = "random_choice",
    [MD_STEP_RANDOM_ORDER] = "random_order",
    [MD_STEP_VARIANT] = "view",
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

static md_type type_named(const char *name) {
    for (md_type type = MD_TYPE_BOOL; type <= MD_TYPE_FLOAT64; type++)
        if (strcmp(md_type_name(type), name) == 0)
            return type;
    return MD_TYPE_UNSUPPORTED;
}

/* A member of md_step. Python sets them by name, and has no list of its own. */
typedef struct member {
    const char *name;
    size_t offset;
    const char *format;       /* for PyArg_Parse */
    const char *const *names; /* of an enum's values; md_type_name has those of a type */
} member;

#define MEMBER(name) #name, offsetof(md_step, name)

static const member members[] = {
    {MEMBER(kind), "s", kinds},        {MEMBER(v1), "b", NULL},
    {MEMBER(no_antialias), "b", NULL}, {MEMBER(pad_if_needed), "b", NULL},
    {MEMBER(rescale), "b", NULL},      {MEMBER(expand), "b", NULL},
    {MEMBER(has_center), "b", NULL},   {MEMBER(is_relative), "b", NULL},
    {MEMBER(no_fill), "b", NULL},      {MEMBER(height), "i", NULL},
    {MEMBER(width), "i", NULL},        {MEMBER(short_side), "i", NULL},
    {MEMBER(max_size), "i", NULL},     {MEMBER(interpolation), "s", interpolations},
    {MEMBER(padding), "(iiii)", NULL}, {MEMBER(padding_mode), "s", padding_modes},
    {MEMBER(channels), "i", NULL},     {MEMBER(type), "s", NULL},
    {MEMBER(fill), "(ddd)", NULL},     {MEMBER(mean), "(ddd)", NULL},
    {MEMBER(std), "(ddd)", NULL},      {MEMBER(scale), "(dd)", NULL},
    {MEMBER(ratio), "(dd)", NULL},     {MEMBER(amounts), "y#", NULL},
    {MEMBER(range), "(dd)", NULL},     {MEMBER(center), "(dd)", NULL},
    {MEMBER(translate), "(dd)", NULL}, {MEMBER(shear), "(dddd)", NULL},
    {MEMBER(probability), "d", NULL},  {MEMBER(weight), "d", NULL},
    {MEMBER(span), "n", NULL},         {0},
};

/* A step borrows its amounts, which come as the bytes of doubles. */
static bool set_member(md_step *step, const member *which, PyObject *value) {
    char *to = (char *)step + which->offset;
    const char *format = which->format, *text;
    Py_ssize_t size;
    switch (format[0]) {
    case 's':
        if (!PyArg_Parse(value, format, &text))
            return false;
        *(int *)to = which->names ? value_named(which->names, text) : (int)type_named(text);
        return true;
    case 'y':
        if (!PyArg_Parse(value, format, &step->amounts, &size))
            return false;
        step->amount_count = (size_t)size / sizeof *step->amounts;
        return true;
    case '(':
        size = format[1] == 'i' ? sizeof(int) : sizeof(double);
        return PyArg_Parse(value, format, to, to + size, to + 2 * size, to + 3 * size);
    default:
        return PyArg_Parse(value, format, to);
    }
}

/* `settings` is a tuple of (name, value). */
static bool step_from_python(PyObject *settings, md_step *step) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(settings); i++) {
        const char *name;
        PyObject *value;
        if (!PyArg_ParseTuple(PyTuple_GetItem(settings, i), "sO", &name, &value))
            return false;
        const member *which = members;
        while (which->name && strcmp(which->name, name) != 0)
            which++;
        if (!which->name)
            return PyErr_Format(PyExc_KeyError, "a step has no member %s", name);
        if (!set_member(step, which, value))
            return false;
    }
    return !PyErr_Occurred();
}

/* An array that lasts no longer than the tuple, for PyMem_Free. */
static md_step *steps_from_python(PyObject *tuple) {
    md_step *steps = PyMem_Calloc((size_t)PyTuple_Size(tuple), sizeof *steps);
    for (Py_ssize_t i = 0; steps && i < PyTuple_Size(tuple); i++) {
        if (!step_from_python(PyTuple_GetItem(tuple, i), &steps[i])) {
            PyMem_Free(steps);
            return NULL;
        }
    }
    return steps ? steps : (void *)PyErr_NoMemory();
}

static void release_transform(PyObject *capsule) {
    md_transform_release(PyCapsule_GetPointer(capsule, TRANSFORM_CAPSULE));
}

static PyObject *transform_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple;
    int exif_rotate;
    md_step *steps;
    if (!PyArg_ParseTuple(arguments, "O!p", &PyTuple_Type, &tuple, &exif_rotate) ||
        !(steps = steps_from_python(tuple)))
        return NULL;
    md_transform *transform;
    md_error error;
    md_status status =
        md_transform_new(steps, (size_t)PyTuple_Size(tuple), exif_rotate, &transform, &error);
    PyMem_Free(steps);
    if (status != MD_OK)
        return raise_error(&error);
    PyObject *capsule = PyCapsule_New(transform, TRANSFORM_CAPSULE, release_transform);
    if (!capsule)
        md_transform_release(transform);
    return capsule;
}

/* Releases the image. */
static PyObject *image_to_python(const md_array *image) {
    PyObject *elements = PyByteArray_FromStringAndSize(image->data, (Py_ssize_t)image->size);
    md_buffer_release(image->owner);
    return Py_BuildValue("Ns(LLL)", elements, md_type_name(image->type), (long long)image->shape[0],
                         (long long)image->shape[1], (long long)image->shape[2]);
}

static PyObject *steps_apply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple;
    const char *type;
    long long shape[3];
    Py_buffer pixels;
    int is_tensor;
    unsigned long long key;
    if (!PyArg_ParseTuple(arguments, "O!y*s(LLL)pK", &PyTuple_Type, &tuple, &pixels, &type, shape,
                          shape + 1, shape + 2, &is_tensor, &key))
        return NULL;
    PyObject *outcome = NULL;
    size_t count = (size_t)PyTuple_Size(tuple);
    md_step *steps = steps_from_python(tuple);
    if (steps) {
        md_array result,
            image = {type_named(type),   3,   {shape[0], shape[1], shape[2]}, pixels.buf,
                     (size_t)pixels.len, NULL};
        md_error error;
        md_status status;
        WITHOUT_GIL(status = md_steps_apply(steps, count, &image, is_tensor, key, &result, &error));
        PyMem_Free(steps);
        /* With no dataset, there is no sample to blame. */
        error.status = status == MD_ERROR_SAMPLE ? MD_ERROR_ARGUMENT : status;
        outcome = status == MD_OK ? image_to_python(&result) : raise_error(&error);
    }
    PyBuffer_Release(&pixels);
    return outcome;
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
    return status == MD_OK ? image_to_python(&image) : raise_error(&error);
}

static PyObject *is_image(PyObject *Py_UNUSED(module), PyObject *argument) {
    Py_buffer data;
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) < 0)
        return NULL;
    bool recognised = md_image_recognise(data.buf, (size_t)data.len);
    PyBuffer_Release(&data);
    return PyBool_FromLong(recognised);
}

static bool add_names(PyObject *module, const char *name, const char *const *names) {
    PyObject *list = PyList_New(0);
    while (list && *names && append_new(list, PyUnicode_FromString(*names)))
        names++;
    bool is_added = !*names && PyModule_AddObjectRef(module, name, list) == 0;
    Py_XDECREF(list);
    return is_added;
}

int add_transform_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"transform_new", transform_new, METH_VARARGS, NULL},
        {"transform_apply", transform_apply, METH_VARARGS, NULL},
        {"steps_apply", steps_apply, METH_VARARGS, NULL},
        {"is_image", is_image, METH_O, NULL},
        {0},
    };
    if (!add_names(module, "INTERPOLATIONS", interpolations) ||
        !add_names(module, "PADDING_MODES", padding_modes))
        return -1;
    return PyModule_AddFunctions(module, functions);
}
