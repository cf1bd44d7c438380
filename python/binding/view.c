/* Views of datasets. */
#include "binding.h"

#define OWNER md_part_options
static const ctype part_type = {
    MEMBERS(TYPED(selection, &selection_type), SCALAR(source), SCALAR(block_rows))};
#undef OWNER
#define OWNER md_view_options
static const ctype options_type = {
    MEMBERS(COUNTED(parts, &dataset_type, part_count), COUNTED(indices, &int64_type, index_count),
            LIST(part_options, &part_type), SCALAR(opens_all), SCALAR(context))};
#undef OWNER
#define OWNER md_view_info
ctype view_info_type = {MEMBERS(SCALAR(length), SCALAR(blocks), SCALAR(bytes), SCALAR(packed_bytes),
                                SCALAR(remote_bytes), SCALAR(largest_block), SCALAR(layout),
                                SCALAR(packed_key), SCALAR(is_unversioned), SCALAR(is_remote),
                                SCALAR(is_in_order), SCALAR(is_by_shard)),
                        .name = IN_MODULE("ViewInfo")};

static PyObject *new_view(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(arguments),
                          PyObject *keywords) {
    md_view_options options = {.progress = report_progress};
    PyObject *keep = from_python(keywords, &options_type, &options);
    if (!keep)
        return NULL;
    md_view *view;
    md_error error;
    md_status status = WITHOUT_GIL(md_view_new(&options, &view, &error));
    return finish_call(status, &error, &view_type, &view, keep);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(none)) {
    return to_python(&view_info_type, md_view_describe(handle_of(self)));
}

static PyObject *choose_window(PyObject *self, PyObject *argument) {
    unsigned long long budget;
    if (!PyArg_Parse(argument, "K", &budget))
        return NULL;
    return PyLong_FromUnsignedLongLong(md_view_choose_window(handle_of(self), budget));
}

static PyObject *is_grouped(PyObject *self, PyObject *arguments) {
    PyObject *list, *progress, *keep;
    md_dataset **labels;
    if (!PyArg_ParseTuple(arguments, "OO", &list, &progress) ||
        !(keep = list_from_python(list, &dataset_type, &labels, &(size_t){0})))
        return NULL;
    bool result;
    md_error error;
    md_status status = WITHOUT_GIL(
        md_view_is_grouped(handle_of(self), labels, report_progress, progress, &result, &error));
    return finish_call(status, &error, &flag_type, &result, keep);
}

static PyObject *leap_bytes(PyObject *self, PyObject *list) {
    const int64_t *indices;
    size_t count;
    PyObject *keep = list_from_python(list, &int64_type, &indices, &count);
    if (!keep)
        return NULL;
    uint64_t bytes = md_view_leap_bytes(handle_of(self), indices, (int64_t)count);
    return finish_call(MD_OK, NULL, &uint64_type, &bytes, keep);
}

static PyObject *scan(PyObject *self, PyObject *arguments) {
    long long first, count;
    PyObject *progress;
    if (!PyArg_ParseTuple(arguments, "LLO", &first, &count, &progress))
        return NULL;
    md_batch *batch = NULL;
    md_error error;
    md_status status = WITHOUT_GIL(
        md_view_scan(handle_of(self), first, count, report_progress, progress, &batch, &error));
    if (status == MD_OK && !PyErr_Occurred())
        return batch_to_python(batch);
    md_batch_free(batch);
    return raise_error(&error);
}

static PyObject *numbers(PyObject *self, PyObject *progress) {
    md_array results[2];
    md_error error;
    if (WITHOUT_GIL(md_view_numbers(handle_of(self), report_progress, progress, results, &error)))
        return raise_error(&error);
    if (!PyErr_Occurred())
        return Py_BuildValue("NN", result_to_python(&results[0]), result_to_python(&results[1]));
    md_buffer_release(results[0].owner);
    md_buffer_release(results[1].owner);
    return NULL;
}

ctype view_type = {HANDLE(new_view, md_view_release, METHOD(describe, METH_NOARGS),
                          METHOD(choose_window, METH_O), METHOD(is_grouped, METH_VARARGS),
                          METHOD(leap_bytes, METH_O), METHOD(scan, METH_VARARGS),
                          METHOD(numbers, METH_O)),
                   .name = IN_MODULE("View")};
