/* Transforms, and single images. */
#include "binding.h"

#include <string.h>

/* The addresses of an array's elements, for PyArg_ParseTuple. */
#define TWO(array) (array), (array) + 1
#define THREE(array) TWO(array), (array) + 2
#define FOUR(array) THREE(array), (array) + 3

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
    [MD_STEP_VARIANT] = "variant",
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

static bool amounts_from_python(PyObject *tuple, md_step *step) {
    step->amount_count = (size_t)PyTuple_Size(tuple);
    double *amounts = PyMem_Calloc(step->amount_count, sizeof *amounts);
    step->amounts = amounts;
    if (!amounts) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < step->amount_count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "d", &amounts[i]))
            return false;
    return true;
}

/* `object` is a Step, whose members are in the order of md_step's. */
static bool step_from_python(PyObject *object, md_step *step) {
    const char *kind, *interpolation, *padding_mode, *type;
    bool *flags[] = {&step->v1,     &step->no_antialias, &step->pad_if_needed, &step->rescale,
                     &step->expand, &step->has_center,   &step->is_relative,   &step->no_fill};
    int is[sizeof flags / sizeof *flags];
    PyObject *amounts;
    Py_ssize_t span;
    if (!PyArg_ParseTuple(
            object, "sppppppppiiiis(iiii)sis(ddd)(ddd)(ddd)(dd)(dd)O!(dd)(dd)(dd)(dddd)ddn", &kind,
            FOUR(is), FOUR(is + 4), &step->height, &step->width, &step->short_side, &step->max_size,
            &interpolation, FOUR(step->padding), &padding_mode, &step->channels, &type,
            THREE(step->fill), THREE(step->mean), THREE(step->std), TWO(step->scale),
            TWO(step->ratio), &PyTuple_Type, &amounts, TWO(step->range), TWO(step->center),
            TWO(step->translate), FOUR(step->shear), &step->probability, &step->weight, &span))
        return false;
    for (size_t i = 0; i < sizeof is / sizeof *is; i++)
        *flags[i] = is[i];
    step->kind = (md_step_kind)value_named(kinds, kind);
    step->interpolation = (md_interpolation)value_named(interpolations, interpolation);
    step->padding_mode = (md_padding_mode)value_named(padding_modes, padding_mode);
    step->type = type_named(type);
    step->span = (size_t)span;
    return amounts_from_python(amounts, step);
}

typedef struct step_list {
    md_step *items;
    size_t count;
} step_list;

static void free_steps(const step_list *steps) {
    for (size_t i = 0; i < steps->count; i++)
        PyMem_Free((void *)steps->items[i].amounts);
    PyMem_Free(steps->items);
}

/* After a success, the caller calls free_steps. */
static bool steps_from_python(PyObject *tuple, step_list *steps) {
    steps->count = (size_t)PyTuple_Size(tuple);
    steps->items = PyMem_Calloc(steps->count, sizeof *steps->items);
    if (!steps->items) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < steps->count; i++) {
        if (!step_from_python(PyTuple_GetItem(tuple, (Py_ssize_t)i), &steps->items[i])) {
            free_steps(steps);
            return false;
        }
    }
    return true;
}

static void release_transform(PyObject *capsule) {
    md_transform_release(PyCapsule_GetPointer(capsule, TRANSFORM_CAPSULE));
}

static PyObject *transform_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple;
    int exif_rotate;
    step_list steps;
    if (!PyArg_ParseTuple(arguments, "O!p", &PyTuple_Type, &tuple, &exif_rotate) ||
        !steps_from_python(tuple, &steps))
        return NULL;
    md_transform *transform;
    md_error error;
    md_status status = md_transform_new(steps.items, steps.count, exif_rotate, &transform, &error);
    free_steps(&steps);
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
    Py_buffer pixels;
    const char *type;
    long long shape[3];
    int is_tensor;
    unsigned long long key;
    if (!PyArg_ParseTuple(arguments, "O!y*s(LLL)pK", &PyTuple_Type, &tuple, &pixels, &type,
                          THREE(shape), &is_tensor, &key))
        return NULL;
    PyObject *outcome = NULL;
    step_list steps;
    if (steps_from_python(tuple, &steps)) {
        md_array result,
            image = {type_named(type),   3,   {shape[0], shape[1], shape[2]}, pixels.buf,
                     (size_t)pixels.len, NULL};
        md_error error;
        md_status status;
        WITHOUT_GIL(status = md_steps_apply(steps.items, steps.count, &image, is_tensor, key,
                                            &result, &error));
        free_steps(&steps);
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

int add_transform_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"transform_new", transform_new, METH_VARARGS, NULL},
        {"transform_apply", transform_apply, METH_VARARGS, NULL},
        {"steps_apply", steps_apply, METH_VARARGS, NULL},
        {"is_image", is_image, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
