/* Selections. */
#include "binding.h"

typedef struct selection_arguments {
    int64_t limit;
    const int64_t *indices;
    const uint8_t *mask;
    size_t count, mask_size;
} selection_arguments;

#define OWNER selection_arguments
static const ctype arguments_type = {MEMBERS(SCALAR(limit), COUNTED(indices, &int64_type, count),
                                             COUNTED(mask, &flag_type, mask_size))};

static PyObject *new_selection(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(arguments),
                               PyObject *keywords) {
    selection_arguments given = {0};
    PyObject *keep = from_python(keywords, &arguments_type, &given);
    if (!keep)
        return NULL;
    int64_t limit = given.indices ? given.limit : (int64_t)given.mask_size;
    md_selection *selection;
    md_error error;
    md_status status = WITHOUT_GIL(md_selection_new(given.indices, (int64_t)given.count, given.mask,
                                                    limit, &selection, &error));
    return finish_call(status, &error, &selection_type, &selection, keep);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("LK", (long long)md_selection_length(handle_of(self)),
                         (unsigned long long)md_selection_identity(handle_of(self)));
}

static PyObject *indices(PyObject *self, PyObject *arguments) {
    long long first, count;
    if (!PyArg_ParseTuple(arguments, "LL", &first, &count))
        return NULL;
    if (first < 0 || count < 0 || first > md_selection_length(handle_of(self)) - count)
        return PyErr_Format(PyExc_IndexError, "position %lld is out of range", first);
    PyObject *result = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(int64_t));
    if (result)
        md_selection_read(handle_of(self), first, count, (void *)PyByteArray_AsString(result));
    return result;
}

ctype selection_type = {HANDLE(new_selection, md_selection_release, METHOD(describe, METH_NOARGS),
                               METHOD(indices, METH_VARARGS)),
                        .name = IN_MODULE("Selection")};
