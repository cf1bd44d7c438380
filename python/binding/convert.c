/* Errors, text, lists and callbacks, between C and Python. */
#include "binding.h"

#include <string.h>

PyObject *text_to_python(const char *text, size_t size) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}

PyObject *error_to_python(const md_error *error) {
    PyObject *errors = PyImport_ImportModule("minimal_dataset._errors");
    if (!errors)
        return NULL;
    PyObject *exception = PyObject_CallMethod(
        errors, "from_core", "iNi", (int)error->status,
        text_to_python(error->message, strlen(error->message)), error->system_code);
    Py_DECREF(errors);
    return exception;
}

PyObject *raise_error(const md_error *error) {
    PyObject *exception = PyErr_Occurred() ? NULL : error_to_python(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

bool append_new(PyObject *list, PyObject *item) {
    bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

static void *new_pointer_array(PyObject *list) {
    if (!PyList_Check(list)) {
        PyErr_SetString(PyExc_TypeError, "expected a list");
        return NULL;
    }
    void *array = PyMem_Calloc((size_t)PyList_Size(list) + 1, sizeof(void *));
    return array ? array : PyErr_NoMemory();
}

bool strings_from_python(PyObject *list, string_list *strings) {
    *strings = (string_list){0};
    if (list == Py_None)
        return true;
    strings->items = new_pointer_array(list);
    if (!strings->items)
        return false;
    for (; strings->count < (size_t)PyList_Size(list); strings->count++) {
        char *text;
        if (PyBytes_AsStringAndSize(PyList_GetItem(list, (Py_ssize_t)strings->count), &text, NULL))
            return false;
        strings->items[strings->count] = text;
    }
    return true;
}

void *handles_from_python(PyObject *list, const char *capsule_name) {
    void **handles = new_pointer_array(list);
    for (Py_ssize_t i = 0; handles && i < PyList_Size(list); i++) {
        PyObject *item = PyList_GetItem(list, i);
        handles[i] = item == Py_None ? NULL : PyCapsule_GetPointer(item, capsule_name);
        if (PyErr_Occurred()) {
            PyMem_Free(handles);
            return NULL;
        }
    }
    return handles;
}

int to_integers(PyObject *object, void *list) {
    static const int64_t none_at_all[1];
    integer_list *integers = list;
    *integers = (integer_list){0};
    if (object == Py_None)
        return 1;
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
        return 0;
    integers->count = view.len / (Py_ssize_t)sizeof(int64_t);
    integers->items = integers->count ? view.buf : none_at_all;
    PyBuffer_Release(&view);
    return 1;
}

bool report_progress(void *context, const char *activity, uint64_t done, uint64_t total) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0)
        Py_XDECREF(PyObject_CallMethod(context, "update", "sKK", activity, (unsigned long long)done,
                                       (unsigned long long)total));
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(state);
    return goes_on;
}

void report_notice(void *context, const char *text) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallMethod(context, "notice", "N", text_to_python(text, strlen(text))));
    PyGILState_Release(state);
}
