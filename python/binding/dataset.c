/* Datasets, their samples one by one, and views of them. */
#include "binding.h"

/* `item` is a _data.outputs.Output. The caller frees `output->classes`, after a failure too. */
static bool output_from_python(PyObject *item, int64_t length, md_output *output) {
    int kind, is_real, clips;
    PyObject *field, *classes;
    integer_list given;
    Py_ssize_t flag_count;
    if (!PyArg_ParseTuple(item, "iOOO&py#p", &kind, &field, &classes, to_integers, &given, &is_real,
                          &output->is_given, &flag_count, &clips))
        return false;
    if (given.items && (given.count != length || flag_count != length)) {
        PyErr_SetString(PyExc_ValueError, "each sample needs one label");
        return false;
    }
    if (field != Py_None && !(output->field = PyBytes_AsString(field)))
        return false;
    output->kind = (md_output_kind)kind;
    output->given = given.items;
    output->clips_16_bits = clips;
    output->given_type = is_real ? MD_TYPE_FLOAT64 : MD_TYPE_INT64;
    string_list names;
    bool is_parsed = strings_from_python(classes, &names);
    output->classes = names.items;
    output->class_count = names.count;
    return is_parsed;
}

static PyObject *dataset_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_table *table;
    PyObject *list, *result = NULL;
    long long length;
    if (!PyArg_ParseTuple(arguments, "O&O!L", to_table, &table, &PyList_Type, &list, &length))
        return NULL;
    Py_ssize_t count = PyList_Size(list), parsed = 0;
    md_output *outputs = PyMem_Calloc((size_t)count, sizeof *outputs);
    if (!outputs)
        return PyErr_NoMemory();
    while (parsed < count &&
           output_from_python(PyList_GetItem(list, parsed), length, &outputs[parsed]))
        parsed++;
    if (parsed == count) {
        md_dataset *dataset;
        md_error error;
        md_status status = md_dataset_new(table, outputs, (size_t)count, length, &dataset, &error);
        result = status == MD_OK ? wrap_dataset(dataset) : raise_error(&error);
    }
    for (Py_ssize_t i = 0; i < count; i++)
        PyMem_Free((void *)outputs[i].classes);
    PyMem_Free(outputs);
    return result;
}

static PyObject *dataset_describe(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_dataset *dataset;
    if (!to_dataset(argument, &dataset))
        return NULL;
    PyObject *outputs = PyList_New(0);
    md_output_kind kind;
    md_type type;
    for (size_t i = 0; outputs && md_dataset_describe(dataset, i, &kind, &type); i++)
        if (!append_new(outputs, Py_BuildValue("Ns", PyBool_FromLong(kind == MD_OUTPUT_IMAGE),
                                               md_type_name(type))))
            Py_CLEAR(outputs);
    return outputs;
}

static PyObject *dataset_get(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_dataset *dataset;
    long long index;
    PyObject *capsule;
    unsigned long long key;
    if (!PyArg_ParseTuple(arguments, "O&LOK", to_dataset, &dataset, &index, &capsule, &key))
        return NULL;
    const md_transform *transform = PyCapsule_GetPointer(capsule, TRANSFORM_CAPSULE);
    if (!transform)
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_dataset_get(dataset, index, transform, key, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *dataset_name(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_dataset *dataset;
    long long index;
    if (!PyArg_ParseTuple(arguments, "O&L", to_dataset, &dataset, &index))
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_dataset_name(dataset, index, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *dataset_scan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_dataset *dataset;
    long long first, count;
    if (!PyArg_ParseTuple(arguments, "O&LL", to_dataset, &dataset, &first, &count))
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_dataset_scan(dataset, first, count, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *view_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *list;
    integer_list indices;
    md_view_options options = {.progress = report_progress};
    long long block_rows;
    if (!PyArg_ParseTuple(arguments, "OO&LO", &list, to_integers, &indices, &block_rows,
                          &options.context))
        return NULL;
    md_dataset **parts = handles_from_python(list, DATASET_CAPSULE);
    if (!parts)
        return NULL;
    options.parts = parts;
    options.part_count = (size_t)PyList_Size(list);
    options.indices = indices.items;
    options.index_count = indices.count;
    options.block_rows = block_rows;
    md_view *view;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_view_new(&options, &view, &error));
    PyMem_Free(parts);
    return status == MD_OK ? wrap_view(view) : raise_error(&error);
}

static PyObject *view_describe(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_view *view;
    if (!to_view(argument, &view))
        return NULL;
    const md_view_info *info = md_view_describe(view);
    return Py_BuildValue("LLKKKKKKN", (long long)info->length, (long long)info->blocks,
                         (unsigned long long)info->bytes, (unsigned long long)info->packed_bytes,
                         (unsigned long long)info->remote_bytes,
                         (unsigned long long)info->largest_block, (unsigned long long)info->layout,
                         (unsigned long long)info->packed_key,
                         PyBool_FromLong(info->is_unversioned));
}

static PyObject *view_choose_window(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_view *view;
    unsigned long long budget;
    if (!PyArg_ParseTuple(arguments, "O&K", to_view, &view, &budget))
        return NULL;
    return PyLong_FromUnsignedLongLong(md_view_choose_window(view, budget));
}

static PyObject *view_is_grouped(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_view *view;
    PyObject *list, *progress;
    if (!PyArg_ParseTuple(arguments, "O&OO", to_view, &view, &list, &progress))
        return NULL;
    md_dataset **labels = handles_from_python(list, DATASET_CAPSULE);
    if (!labels)
        return NULL;
    bool is_grouped;
    md_error error;
    md_status status;
    WITHOUT_GIL(
        status = md_view_is_grouped(view, labels, report_progress, progress, &is_grouped, &error));
    PyMem_Free(labels);
    return status == MD_OK ? PyBool_FromLong(is_grouped) : raise_error(&error);
}

static PyObject *view_leap_bytes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_view *view;
    integer_list indices;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_view, &view, to_integers, &indices))
        return NULL;
    return PyLong_FromUnsignedLongLong(md_view_leap_bytes(view, indices.items, indices.count));
}

int add_dataset_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"dataset_new", dataset_new, METH_VARARGS, NULL},
        {"dataset_describe", dataset_describe, METH_O, NULL},
        {"dataset_get", dataset_get, METH_VARARGS, NULL},
        {"dataset_name", dataset_name, METH_VARARGS, NULL},
        {"dataset_scan", dataset_scan, METH_VARARGS, NULL},
        {"view_new", view_new, METH_VARARGS, NULL},
        {"view_describe", view_describe, METH_O, NULL},
        {"view_choose_window", view_choose_window, METH_VARARGS, NULL},
        {"view_is_grouped", view_is_grouped, METH_VARARGS, NULL},
        {"view_leap_bytes", view_leap_bytes, METH_VARARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
