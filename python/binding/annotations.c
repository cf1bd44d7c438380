/* Files of annotations, as columns. */
#include "binding.h"

static const ctype task_type = {
    ENUM([MD_YOLO_DETECT] = "detect", [MD_YOLO_SEGMENT] = "segment", [MD_YOLO_POSE] = "pose")};

static PyObject *part_to_python(const md_given_column *column, const void *data, size_t size) {
    return data ? buffer_to_python(column->owner, data, size) : Py_NewRef(Py_None);
}

static bool take_column(void *list, const md_given_column *column, int64_t length) {
    PyGILState_STATE gil = PyGILState_Ensure();
    bool goes_on =
        !PyErr_Occurred() &&
        append_new(list, Py_BuildValue(
                             "NNNNN", to_python(&field_type, &column->field),
                             part_to_python(column, column->data, column->size),
                             part_to_python(column, column->ends, (size_t)length * sizeof(int64_t)),
                             part_to_python(column, column->states, (size_t)length),
                             part_to_python(column, column->data, 0)));
    PyGILState_Release(gil);
    return goes_on;
}

/* It takes over `columns`, and drops `keep`. */
static PyObject *finish_reading(md_status status, const md_error *error, PyObject *columns,
                                PyObject *keep) {
    Py_XDECREF(keep);
    if (status == MD_OK && !PyErr_Occurred())
        return columns;
    Py_XDECREF(columns);
    return raise_error(error);
}

static PyObject *read_coco(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer text;
    PyObject *keys;
    int drops_crowds;
    if (!PyArg_ParseTuple(arguments, "y*Op", &text, &keys, &drops_crowds))
        return NULL;
    md_coco_options options = {.drops_crowds = drops_crowds};
    PyObject *keep = list_from_python(keys, &text_type, &options.keys, &options.key_count);
    PyObject *columns = keep ? PyList_New(0) : NULL;
    md_error error;
    md_status status = columns ? WITHOUT_GIL(md_coco_read(text.buf, (size_t)text.len, &options,
                                                          take_column, columns, &error))
                               : MD_OK;
    PyBuffer_Release(&text);
    return finish_reading(status, &error, columns, keep);
}

static PyObject *read_yolo(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *folder, **names;
    size_t count;
    md_yolo_task task;
    md_open_options options;
    PyObject *unused, *name_list, *task_name, *keep;
    if (!PyArg_ParseTuple(arguments, "OOOOO", &unused, &unused, &unused, &name_list, &task_name) ||
        !(keep = parse_storage_call(arguments, &folder, &options)))
        return NULL;
    bool is_parsed = append_new(keep, list_from_python(name_list, &text_type, &names, &count)) &&
                     append_new(keep, from_python(task_name, &task_type, &task));
    PyObject *columns = is_parsed ? PyList_New(0) : NULL;
    md_error error;
    md_status status = columns ? WITHOUT_GIL(md_yolo_read(folder, names, count, task, &options,
                                                          take_column, columns, &error))
                               : MD_OK;
    return finish_reading(status, &error, columns, keep);
}

PyMethodDef annotation_functions[] = {
    METHOD(read_coco, METH_VARARGS), METHOD(read_yolo, METH_VARARGS), {0}};
