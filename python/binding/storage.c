/* Remote storage: its options, fresh credentials, and patterns. */
#include "binding.h"

#include <string.h>

/* Takes a number that stands for a dataset's way to get credentials. A number, unlike an object,
 * can be kept by a table that is freed on any thread. Under the GIL. */
static PyObject *credentials_source;

static bool copy_text(char *place, size_t room, const char *text) {
    if (strlen(text) < room)
        memcpy(place, text, strlen(text) + 1);
    else
        PyErr_SetString(PyExc_ValueError, "the S3 key, secret or token is too long");
    return strlen(text) < room;
}

static int to_credentials(PyObject *object, void *result) {
    md_credentials *credentials = result;
    const char *key, *secret, *token;
    long long expires;
    if (!PyArg_Parse(object, "(sssL)", &key, &secret, &token, &expires))
        return 0;
    credentials->expires = expires;
    return copy_text(credentials->key, sizeof credentials->key, key) &&
           copy_text(credentials->secret, sizeof credentials->secret, secret) &&
           copy_text(credentials->token, sizeof credentials->token, token);
}

static md_status refresh(void *context, md_credentials *credentials, md_error *error) {
    PyGILState_STATE gil;
    if (!enter_python(&gil))
        return set_error(error, MD_ERROR_CANCELLED, "Python is exiting");
    md_status status = MD_ERROR_CANCELLED;
    if (PyErr_Occurred()) {
        set_error(error, status, "interrupted");
    } else {
        PyObject *result =
            PyObject_CallFunction(credentials_source, "N", PyLong_FromVoidPtr(context));
        status = result && to_credentials(result, credentials)
                     ? MD_OK
                     : take_exception(error, MD_ERROR_STORAGE, "the credentials cannot be renewed");
        Py_XDECREF(result);
    }
    leave_python(gil);
    return status;
}

static bool take_headers(PyObject *headers, storage_options *storage) {
    Py_ssize_t count = PyTuple_Size(headers);
    if (count > MOST_HEADERS) {
        PyErr_Format(PyExc_ValueError, "there can be %d headers at most", MOST_HEADERS);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(headers, i), "s", &storage->headers[i]))
            return false;
    }
    storage->options.headers = storage->headers;
    storage->options.header_count = (size_t)count;
    return true;
}

int to_storage_options(PyObject *object, void *result) {
    storage_options *storage = result;
    md_storage_options *options = &storage->options;
    *options = (md_storage_options){.credentials = &storage->credentials};
    PyObject *headers, *renewal;
    int is_remote, addressing;
    Py_ssize_t ca_file_size;
    if (!PyArg_ParseTuple(object, "pO!z#diizziO&O!zz", &is_remote, &PyTuple_Type, &headers,
                          &options->ca_file, &ca_file_size, &options->timeout, &options->attempts,
                          &options->max_connections, &options->s3_endpoint, &options->s3_region,
                          &addressing, to_credentials, &storage->credentials, &PyLong_Type,
                          &renewal, &options->hub_endpoint, &options->hub_token))
        return 0;
    options->remote = is_remote;
    options->s3_addressing = (md_addressing)addressing;
    options->refresh_context = PyLong_AsVoidPtr(renewal);
    options->refresh = options->refresh_context && credentials_source ? refresh : NULL;
    return !PyErr_Occurred() && take_headers(headers, storage);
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
