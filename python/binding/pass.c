/* Loaders and their passes. */
#include "binding.h"

#define OWNER md_copy_options
static const ctype copy_options_type = {
    MEMBERS(SCALAR(folder), SCALAR(memory_budget), LIST(skips, &flag_type), SCALAR(context))};
#undef OWNER
#define OWNER md_padding
static const ctype padding_type = {MEMBERS(SCALAR(multiple), SCALAR(fill))};
#undef OWNER
#define OWNER md_pass_options
static const ctype pass_options_type = {
    MEMBERS(TYPED(order, &order_type), SCALAR(start), SCALAR(batch_size), SCALAR(drop_last),
            COUNTED(batch_ends, &int64_type, batch_count), LIST(transforms, &transform_type),
            LIST(collations, &collation_type), LIST(paddings, &padding_type),
            SCALAR(replace_bad_samples), SCALAR(is_speculative), SCALAR(workers), SCALAR(prefetch),
            SCALAR(memory_budget), TYPED(metrics, &metrics_type))};

static PyObject *new_loader(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                            PyObject *Py_UNUSED(keywords)) {
    PyObject *view;
    if (!PyArg_ParseTuple(arguments, "O!", view_type.python, &view))
        return NULL;
    md_loader *loader;
    md_error error;
    md_status status = md_loader_new(handle_of(view), &loader, &error);
    return finish_call(status, &error, &loader_type, &loader, NULL);
}

static PyObject *forget(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_loader_forget(handle_of(self));
    Py_RETURN_NONE;
}

static PyObject *copy(PyObject *self, PyObject *arguments) {
    md_copy_options options = {.progress = report_progress};
    PyObject *keep = from_python(arguments, &copy_options_type, &options);
    if (!keep)
        return NULL;
    md_error error;
    md_status status = WITHOUT_GIL(md_loader_copy(handle_of(self), &options, &error));
    return finish_call(status, &error, NULL, NULL, keep);
}

ctype loader_type = {
    HANDLE(new_loader, md_loader_release, METHOD(forget, METH_NOARGS), METHOD(copy, METH_VARARGS)),
    .name = IN_MODULE("Loader")};

static PyObject *new_pass(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    PyObject *loader, *keep;
    md_pass_options options = {0};
    if (!PyArg_ParseTuple(arguments, "O!", loader_type.python, &loader) ||
        !(keep = from_python(keywords, &pass_options_type, &options)))
        return NULL;
    md_pass *pass;
    md_error error;
    md_status status = WITHOUT_GIL(md_pass_start(handle_of(loader), &options, &pass, &error));
    return finish_call(status, &error, &pass_type, &pass, keep);
}

static PyObject *remaining(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromLongLong(md_pass_remaining(handle_of(self)));
}

static PyObject *prefetch(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromLongLong(md_pass_prefetch(handle_of(self)));
}

static PyObject *is_idle(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(WITHOUT_GIL(md_pass_is_idle(handle_of(self))));
}

static PyObject *next(PyObject *self, PyObject *argument) {
    long long timeout;
    if (!PyArg_Parse(argument, "L", &timeout))
        return NULL;
    md_batch *batch = WITHOUT_GIL(md_pass_next(handle_of(self), timeout));
    return batch ? batch_to_python(batch) : Py_NewRef(Py_None);
}

static PyObject *lend(PyObject *self, PyObject *arguments) {
    PyObject *number;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyLong_Type, &number, &size))
        return NULL;
    md_error error;
    md_status status =
        md_pass_lend(handle_of(self), PyLong_AsVoidPtr(number), (size_t)size, &error);
    return finish_call(status, &error, NULL, NULL, NULL);
}

static PyObject *stop(PyObject *self, PyObject *argument) {
    long long timeout;
    if (!PyArg_Parse(argument, "L", &timeout))
        return NULL;
    return PyBool_FromLong(WITHOUT_GIL(md_pass_stop(handle_of(self), timeout)));
}

ctype pass_type = {HANDLE(new_pass, md_pass_free, METHOD(remaining, METH_NOARGS),
                          METHOD(prefetch, METH_NOARGS), METHOD(is_idle, METH_NOARGS),
                          METHOD(next, METH_O), METHOD(lend, METH_VARARGS), METHOD(stop, METH_O)),
                   .name = IN_MODULE("Pass")};
