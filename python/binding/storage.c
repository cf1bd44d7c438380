/* Remote storage: its options, fresh credentials, and patterns. */
#include "binding.h"

#define OWNER md_option
static const ctype option_type = {MEMBERS(SCALAR(key), SCALAR(value))};
#undef OWNER
#define OWNER md_storage_options
ctype storage_type = {MEMBERS(LIST(pairs, &option_type), TYPED(renew_context, &uint64_type),
                              SCALAR(remote), TYPED(driver_context, &uint64_type))};

/* Takes a number that stands for a dataset's way to get credentials. A number, unlike an object,
 * can be kept by a table that is freed on any thread. Under the GIL. */
static PyObject *credentials_source;

static md_status renew(void *context, md_options_fn *take, void *taker, md_error *error) {
    PyGILState_STATE gil;
    if (!enter_python_unless_interrupted(&gil, error))
        return MD_ERROR_CANCELLED;
    PyObject *result = PyObject_CallFunction(credentials_source, "N", PyLong_FromVoidPtr(context));
    md_option *pairs;
    PyObject *keep = result ? list_from_python(result, &option_type, &pairs, &(size_t){0}) : NULL;
    md_status status =
        keep ? take(taker, pairs, error)
             : take_exception(error, MD_ERROR_STORAGE, "the credentials cannot be renewed");
    Py_XDECREF(keep);
    Py_XDECREF(result);
    leave_python(gil);
    return status;
}

void set_callbacks(md_storage_options *options) {
    options->renew = options->renew_context && credentials_source ? renew : NULL;
    options->driver = options->driver_context ? driver_if_set() : NULL;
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

PyObject *parse_storage_call(PyObject *arguments, const char **url, md_open_options *options) {
    *options = (md_open_options){.progress = report_progress};
    PyObject *first = PyTuple_GetSlice(arguments, 0, 3), *storage, *keep = NULL;
    if (first && PyArg_ParseTuple(first, "yOO", url, &storage, &options->context))
        keep = from_python(storage, &storage_type, &options->storage);
    Py_XDECREF(first);
    set_callbacks(&options->storage);
    return keep;
}

static PyObject *glob(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *pattern;
    md_open_options options;
    PyObject *keep = parse_storage_call(arguments, &pattern, &options);
    PyObject *matches = keep ? PyList_New(0) : NULL;
    uint64_t version = 0;
    md_error error;
    if (matches &&
        WITHOUT_GIL(md_glob(pattern, &options, take_matches, matches, &version, &error)) != MD_OK) {
        Py_CLEAR(matches);
        raise_error(&error);
    }
    Py_XDECREF(keep);
    return Py_BuildValue("NK", matches, (unsigned long long)version);
}

static PyObject *read_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *url;
    md_open_options options;
    PyObject *keep = parse_storage_call(arguments, &url, &options);
    if (!keep)
        return NULL;
    md_array contents;
    md_error error;
    md_status status = WITHOUT_GIL(md_file_read(url, &options, &contents, &error));
    Py_DECREF(keep);
    return status == MD_OK ? result_to_python(&contents) : raise_error(&error);
}

static PyObject *list_files(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *folder, *ending;
    md_open_options options;
    PyObject *unused, *keep;
    if (!PyArg_ParseTuple(arguments, "OOOy", &unused, &unused, &unused, &ending) ||
        !(keep = parse_storage_call(arguments, &folder, &options)))
        return NULL;
    PyObject *names = PyList_New(0);
    uint64_t version = 0;
    md_error error;
    if (names && WITHOUT_GIL(md_file_list(folder, ending, &options, take_matches, names, &version,
                                          &error)) != MD_OK) {
        Py_CLEAR(names);
        raise_error(&error);
    }
    Py_DECREF(keep);
    return Py_BuildValue("NK", names, (unsigned long long)version);
}

static PyObject *map_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    md_array contents;
    md_error error;
    md_status status = WITHOUT_GIL(md_file_map(path, &contents, &error));
    return status == MD_OK ? result_to_python(&contents) : raise_error(&error);
}

static PyObject *file_version(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *url;
    md_open_options options;
    PyObject *keep = parse_storage_call(arguments, &url, &options);
    if (!keep)
        return NULL;
    uint64_t version;
    md_error error;
    md_status status = WITHOUT_GIL(md_file_version(url, &options, &version, &error));
    return finish_call(status, &error, &uint64_type, &version, keep);
}

PyMethodDef storage_functions[] = {METHOD(glob, METH_VARARGS),
                                   METHOD(read_file, METH_VARARGS),
                                   METHOD(list_files, METH_VARARGS),
                                   METHOD(map_file, METH_VARARGS),
                                   METHOD(file_version, METH_VARARGS),
                                   METHOD(set_credentials_source, METH_O),
                                   {0}};
