/* Opening tables, and describing them. */
#include "binding.h"

#include <string.h>

static PyObject *finish_open(md_status status, md_table *table, const md_error *error) {
    if (status != MD_OK)
        return raise_error(error);
    if (!PyErr_Occurred())
        return wrap_table(table);
    md_table_release(table);
    return NULL;
}

static PyObject *table_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *list, *cache_dir;
    md_open_options options = {.progress = report_progress, .notice = report_notice};
    unsigned long long cache_size;
    storage_options storage;
    if (!PyArg_ParseTuple(arguments, "OzOKO&O", &list, &options.format, &cache_dir, &cache_size,
                          to_storage_options, &storage, &options.context))
        return NULL;
    options.cache_size = cache_size;
    options.storage = storage.options;
    if (cache_dir != Py_None && !(options.cache_dir = PyBytes_AsString(cache_dir)))
        return NULL;
    string_list sources;
    PyObject *result = NULL;
    if (strings_from_python(list, &sources)) {
        md_table *table = NULL;
        md_error error;
        md_status status;
        WITHOUT_GIL(status = md_table_open(sources.items, sources.count, &options, &table, &error));
        result = finish_open(status, table, &error);
    }
    PyMem_Free(sources.items);
    return result;
}

static PyObject *table_open_files(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *list;
    integer_list labels;
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyList_Type, &list, to_integers, &labels))
        return NULL;
    if (labels.items && labels.count != PyList_Size(list))
        return PyErr_Format(PyExc_ValueError, "each file needs one label");
    string_list paths;
    PyObject *result = NULL;
    if (strings_from_python(list, &paths)) {
        md_table *table = NULL;
        md_error error;
        md_status status =
            md_table_open_files(paths.items, labels.items, paths.count, &table, &error);
        result = finish_open(status, table, &error);
    }
    PyMem_Free(paths.items);
    return result;
}

static PyObject *string_to_python(const char *text) {
    return text ? text_to_python(text, strlen(text)) : Py_NewRef(Py_None);
}

static PyObject *field_to_python(const md_field *field) {
    PyObject *classes = PyList_New(0);
    for (size_t i = 0; classes && i < field->class_count; i++)
        if (!append_new(classes, string_to_python(field->classes[i])))
            Py_CLEAR(classes);
    return Py_BuildValue("NsNNNNN", string_to_python(field->name), md_type_name(field->type),
                         PyBool_FromLong(field->is_list), PyBool_FromLong(field->is_image),
                         string_to_python(field->reason), classes,
                         PyBool_FromLong(field->exif_rotate));
}

static PyObject *table_describe(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_table *table;
    if (!to_table(argument, &table))
        return NULL;
    PyObject *fields = PyList_New(0);
    for (size_t i = 0; fields && md_table_field(table, i); i++)
        if (!append_new(fields, field_to_python(md_table_field(table, i))))
            Py_CLEAR(fields);
    return Py_BuildValue("sLKN", md_table_format(table), (long long)md_table_length(table),
                         (unsigned long long)md_table_identity(table), fields);
}

static PyObject *table_check(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_table *table;
    if (!to_table(argument, &table))
        return NULL;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_table_check(table, &error));
    return status == MD_OK ? Py_NewRef(Py_None) : raise_error(&error);
}

static PyObject *table_files(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_table *table;
    if (!to_table(argument, &table))
        return NULL;
    PyObject *files = PyList_New(0);
    const md_file_info *file;
    for (size_t i = 0; files && (file = md_table_file(table, i)); i++)
        if (!append_new(files, Py_BuildValue("NKLN", string_to_python(file->url),
                                             (unsigned long long)file->size, (long long)file->rows,
                                             string_to_python(file->wrapper ? file->wrapper : ""))))
            Py_CLEAR(files);
    return files;
}

int add_table_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"table_open", table_open, METH_VARARGS, NULL},
        {"table_open_files", table_open_files, METH_VARARGS, NULL},
        {"table_describe", table_describe, METH_O, NULL},
        {"table_check", table_check, METH_O, NULL},
        {"table_files", table_files, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
