/* Datasets, and their samples one by one. */
#include "binding.h"

static const ctype annotated_type = {
    ENUM([MD_ANNOTATED_NOT] = "not", [MD_ANNOTATED_UNKNOWN] = "unknown",
         [MD_ANNOTATED_STORED] = "stored", [MD_ANNOTATED_UPRIGHT] = "upright")};

#define OWNER md_coordinates
static const ctype coordinates_type = {
    MEMBERS(TYPED(format, &box_format_type), SCALAR(is_normalized))};
#undef OWNER
#define OWNER md_output
ctype output_type = {
    MEMBERS(SCALAR(field), SCALAR(kind), SCALAR(mode), COUNTED(classes, &text_type, class_count),
            SCALAR(allows_null), SCALAR(member), TYPED(item_type, &element_type),
            COUNTED(stacked, &text_type, stacked_count), TYPED(transform, &transform_type),
            SCALAR(salt), SCALAR(fallback), SCALAR(root), TYPED(annotated, &annotated_type),
            COUNTED(size_fields, &text_type, size_field_count), SCALAR(is_listed),
            SCALAR(per_object), TYPED(stored, &coordinates_type), TYPED(given, &coordinates_type),
            SCALAR(point_size), SCALAR(point_count), SCALAR(title)),
    .name = IN_MODULE("Output")};

static PyObject *new_dataset(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    PyObject *table, *list, *keep;
    long long length;
    md_output *outputs;
    size_t count;
    if (!PyArg_ParseTuple(arguments, "O!OL", table_type.python, &table, &list, &length) ||
        !(keep = list_from_python(list, &output_type, &outputs, &count)))
        return NULL;
    md_dataset *dataset;
    md_error error;
    md_status status = md_dataset_new(handle_of(table), outputs, count, length, &dataset, &error);
    return finish_call(status, &error, &dataset_type, &dataset, keep);
}

static PyObject *agrees(PyObject *self, PyObject *other) {
    if (!PyArg_Parse(other, "O!", dataset_type.python, &other))
        return NULL;
    return PyBool_FromLong(md_dataset_agrees(handle_of(self), handle_of(other)));
}

static PyObject *get(PyObject *self, PyObject *arguments) {
    long long index;
    PyObject *transform;
    unsigned long long key;
    if (!PyArg_ParseTuple(arguments, "LO!K", &index, transform_type.python, &transform, &key))
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status = WITHOUT_GIL(
        md_dataset_get(handle_of(self), index, handle_of(transform), key, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *name(PyObject *self, PyObject *argument) {
    long long index;
    if (!PyArg_Parse(argument, "L", &index))
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status = WITHOUT_GIL(md_dataset_name(handle_of(self), index, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *scan(PyObject *self, PyObject *arguments) {
    long long first, count;
    if (!PyArg_ParseTuple(arguments, "LL", &first, &count))
        return NULL;
    md_batch *batch;
    md_error error;
    md_status status = WITHOUT_GIL(md_dataset_scan(handle_of(self), first, count, &batch, &error));
    return status == MD_OK ? batch_to_python(batch) : raise_error(&error);
}

static PyObject *column(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_array parts[3];
    md_error error;
    if (WITHOUT_GIL(md_dataset_column(handle_of(self), parts, &error)) != MD_OK)
        return raise_error(&error);
    return Py_BuildValue("NNN", result_to_python(&parts[0]), result_to_python(&parts[1]),
                         result_to_python(&parts[2]));
}

static PyObject *save_index(PyObject *self, PyObject *arguments) {
    const char *dest;
    md_open_options opening;
    int overwrite;
    PyObject *unused, *keep;
    if (!PyArg_ParseTuple(arguments, "OOOp", &unused, &unused, &unused, &overwrite) ||
        !(keep = parse_storage_call(arguments, &dest, &opening)))
        return NULL;
    md_writer_options options = {.overwrite = overwrite, .storage = &opening};
    md_error error;
    md_status status = WITHOUT_GIL(md_dataset_save_index(handle_of(self), dest, &options, &error));
    return finish_call(status, &error, NULL, NULL, keep);
}

ctype dataset_type = {HANDLE(new_dataset, md_dataset_release, METHOD(agrees, METH_O),
                             METHOD(get, METH_VARARGS), METHOD(name, METH_O),
                             METHOD(scan, METH_VARARGS), METHOD(column, METH_NOARGS),
                             METHOD(save_index, METH_VARARGS)),
                      .name = IN_MODULE("Dataset")};
