/* The outcome of a call, and its progress, as Python sees them. */
#include "binding.h"

static const ctype status_type = {
    ENUM([MD_OK] = "ok", [MD_ERROR_ARGUMENT] = "argument", [MD_ERROR_MEMORY] = "memory",
         [MD_ERROR_STORAGE] = "storage", [MD_ERROR_FORMAT] = "format", [MD_ERROR_SAMPLE] = "sample",
         [MD_ERROR_SHAPE] = "shape", [MD_ERROR_CANCELLED] = "cancelled")};

PyObject *error_to_python(const md_error *error) {
    PyObject *errors = PyImport_ImportModule("minimal_dataset._errors");
    if (!errors)
        return NULL;
    PyObject *exception = PyObject_CallMethod(
        errors, "from_core", "NNi", to_python(&status_type, &error->status),
        to_python(&text_type, &(const char *){error->message}), error->system_code);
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

PyObject *finish_call(md_status status, const md_error *error, const ctype *type, const void *value,
                      PyObject *keep) {
    PyObject *result = status != MD_OK ? raise_error(error)
                       : type          ? to_python(type, value)
                                       : Py_NewRef(Py_None);
    Py_XDECREF(keep);
    if (PyErr_Occurred()) /* a callback may have left one, although the call went on */
        Py_CLEAR(result);
    return result;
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
        Py_XDECREF(PyObject_CallMethod(context, "notice", "N", to_python(&text_type, &text)));
    PyGILState_Release(state);
}
