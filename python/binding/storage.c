/* Remote storage: its options, fresh credentials, and patterns. */
#include "binding.h"

/* Takes a number that stands for a dataset's way to get credentials. A number, unlike an object,
 * can be kept by a table that is freed on any thread. Under the GIL. */
static PyObject *credentials_source;

/* From a tuple of (str, bytes), which they point into. */
static int to_pairs(PyObject *tuple, void *result) {
    md_option *pairs = result;
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MOST_OPTIONS)
        PyErr_Format(PyExc_ValueError, "there can be %d headers and other options at most",
                     MOST_OPTIONS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++, pairs++)
        PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sy", &pairs->key, &pairs->value);
    *pairs = (md_option){0};
    return !PyErr_Occurred();
}

static md_status renew(void *context, md_options_fn *take, void *taker, md_error *error) {
    PyGILState_STATE gil;
    if (!enter_python(&gil))
        return set_error(error, MD_ERROR_CANCELLED, "Python is exiting");
    md_status status = MD_ERROR_CANCELLED;
    if (PyErr_Occurred()) {
        set_error(error, status, "interrupted");
    } else {
        PyObject *result =
            PyObject_CallFunction(credentials_source, "N", PyLong_FromVoidPtr(context));
        md_option pairs[MOST_OPTIONS + 1];
        status = result && to_pairs(result, pairs)
                     ? take(taker, pairs, error)
                     : take_exception(error, MD_ERROR_STORAGE, "the credentials cannot be renewed");
        Py_XDECREF(result);
    }
    leave_python(gil);
    return status;
}

int to_storage_options(PyObject *object, void *result) {
    storage_options *storage = result;
    PyObject *renewal;
    int is_remote;
    if (!PyArg_ParseTuple(object, "O&O!p", to_pairs, storage->pairs, &PyLong_Type, &renewal,
                          &is_remote))
        return 0;
    void *number = PyLong_AsVoidPtr(renewal);
    storage->options = (md_storage_options){
        storage->pairs, number && credentials_source ? renew : NULL, number, is_remote};
    return !PyErr_Occurred();
}

static PyObject *set_credentials_source(PyObject *Py_UNUSED(module), PyObject *source) {
    credentials_source = Py_NewRef(source); /* a call may be using an earlier one */
    Py_RETURN_NONE;
}

static bool take_matches(void *list, const char *const *urls, size_t count) {
    PyGILState_STATE gil = PyGILState_Ensure();
    bool goes_on = !PyErr_Occurred();
    for (size_t i = 0; goes_on && i < count; i++)
        goes_on = append_new(list, PyBytes_FromString(urls[i]));
    PyGILState_Release(gil);
    return goes_on;
}

static PyObject *find_matches(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *pattern;
    storage_options storage;
    md_open_options options = {.progress = report_progress};
    if (!PyArg_ParseTuple(arguments, "yO&O", &pattern, to_storage_options, &storage,
                          &options.context))
        return NULL;
    options.storage = storage.options;
    PyObject *matches = PyList_New(0);
    if (!matches)
        return NULL;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_glob(pattern, &options, take_matches, matches, &error));
    if (status == MD_OK)
        return matches;
    Py_DECREF(matches);
    return raise_error(&error);
}

int add_storage_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"glob", find_matches, METH_VARARGS, NULL},
        {"set_credentials_source", set_credentials_source, METH_O, NULL},
        {0},
    };
    PyObject *half = PyLong_FromUnsignedLongLong(MD_CACHE_HALF_OF_FREE_SPACE);
    int result = PyModule_AddObjectRef(module, "HALF_OF_FREE_SPACE", half);
    Py_XDECREF(half);
    return result < 0 ? -1 : PyModule_AddFunctions(module, functions);
}
