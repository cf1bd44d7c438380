/* Loaders and their passes. */
#include "binding.h"

DEFINE_HANDLE(loader, "minimal_dataset.loader", md_loader_release)
DEFINE_HANDLE(pass, "minimal_dataset.pass", md_pass_free)

static PyObject *loader_new(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_view *view;
    if (!to_view(argument, &view))
        return NULL;
    md_loader *loader;
    md_error error;
    return md_loader_new(view, &loader, &error) == MD_OK ? wrap_loader(loader)
                                                         : raise_error(&error);
}

static PyObject *loader_forget(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_loader *loader;
    if (!to_loader(argument, &loader))
        return NULL;
    md_loader_forget(loader);
    Py_RETURN_NONE;
}

static PyObject *loader_copy(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_loader *loader;
    md_copy_options options = {.progress = report_progress};
    unsigned long long budget;
    if (!PyArg_ParseTuple(arguments, "O&yKO", to_loader, &loader, &options.folder, &budget,
                          &options.context))
        return NULL;
    options.memory_budget = budget;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_loader_copy(loader, &options, &error));
    return status == MD_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

/* `transforms` has an item for each part of the view, and `unstacked` a byte for each column. */
static PyObject *pass_start(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"loader",     "order",         "metrics",       "start",
                            "batch_size", "drop_last",     "batch_ends",    "transforms",
                            "unstacked",  "channels_last", "replace",       "is_early",
                            "workers",    "prefetch",      "memory_budget", NULL};
    md_loader *loader;
    md_pass_options options = {0};
    long long start, batch_size;
    int drop_last, channels_last, replace, is_early;
    integer_list ends;
    PyObject *list;
    Py_ssize_t columns, workers, prefetch;
    unsigned long long budget;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&O&O&LLpO&Oy#pppnnK", names, to_loader,
                                     &loader, to_order, &options.order, to_metrics,
                                     &options.metrics, &start, &batch_size, &drop_last, to_integers,
                                     &ends, &list, &options.unstacked, &columns, &channels_last,
                                     &replace, &is_early, &workers, &prefetch, &budget))
        return NULL;
    md_transform **transforms = handles_from_python(list, TRANSFORM_CAPSULE);
    if (!transforms)
        return NULL;
    options.start = start;
    options.batch_size = batch_size;
    options.drop_last = drop_last;
    options.batch_ends = ends.items;
    options.batch_count = ends.count;
    options.transforms = transforms;
    options.channels_last = channels_last;
    options.replace_bad_samples = replace;
    options.is_early = is_early;
    options.workers = (size_t)workers;
    options.prefetch = (size_t)prefetch;
    options.memory_budget = budget;
    md_pass *pass;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_pass_start(loader, &options, &pass, &error));
    PyMem_Free(transforms);
    return status == MD_OK ? wrap_pass(pass) : raise_error(&error);
}

static PyObject *pass_remaining(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_pass *pass;
    return to_pass(argument, &pass) ? PyLong_FromLongLong(md_pass_remaining(pass)) : NULL;
}

static PyObject *pass_prefetch(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_pass *pass;
    return to_pass(argument, &pass) ? PyLong_FromLongLong(md_pass_prefetch(pass)) : NULL;
}

static PyObject *pass_is_idle(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_pass *pass;
    if (!to_pass(argument, &pass))
        return NULL;
    bool is_idle;
    WITHOUT_GIL(is_idle = md_pass_is_idle(pass));
    return PyBool_FromLong(is_idle);
}

static PyObject *pass_next(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_pass *pass;
    long long timeout;
    if (!PyArg_ParseTuple(arguments, "O&L", to_pass, &pass, &timeout))
        return NULL;
    md_batch *batch;
    WITHOUT_GIL(batch = md_pass_next(pass, timeout));
    if (!batch)
        Py_RETURN_NONE;
    Py_ssize_t size = md_batch_length(batch) * (Py_ssize_t)sizeof(int64_t);
    PyObject *indices = PyBytes_FromStringAndSize((const char *)md_batch_indices(batch), size);
    PyObject *keys = PyBytes_FromStringAndSize((const char *)md_batch_keys(batch), size);
    return Py_BuildValue("NNN", batch_to_python(batch), indices, keys);
}

static PyObject *pass_lend(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_pass *pass;
    PyObject *number;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&On", to_pass, &pass, &number, &size))
        return NULL;
    void *address = PyLong_AsVoidPtr(number);
    md_error error;
    if (PyErr_Occurred() || md_pass_lend(pass, address, (size_t)size, &error) != MD_OK)
        return raise_error(&error);
    Py_RETURN_NONE;
}

static PyObject *pass_stop(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_pass *pass;
    long long timeout;
    if (!PyArg_ParseTuple(arguments, "O&L", to_pass, &pass, &timeout))
        return NULL;
    bool has_ended;
    WITHOUT_GIL(has_ended = md_pass_stop(pass, timeout));
    return PyBool_FromLong(has_ended);
}

int add_pass_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"loader_new", loader_new, METH_O, NULL},
        {"loader_forget", loader_forget, METH_O, NULL},
        {"loader_copy", loader_copy, METH_VARARGS, NULL},
        {"pass_start", (PyCFunction)(void (*)(void))pass_start, METH_VARARGS | METH_KEYWORDS, NULL},
        {"pass_remaining", pass_remaining, METH_O, NULL},
        {"pass_prefetch", pass_prefetch, METH_O, NULL},
        {"pass_is_idle", pass_is_idle, METH_O, NULL},
        {"pass_next", pass_next, METH_VARARGS, NULL},
        {"pass_lend", pass_lend, METH_VARARGS, NULL},
        {"pass_stop", pass_stop, METH_VARARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
