/* A batch's values as Python objects. Arrays are not copied: a Buffer holds their memory. */
#include "binding.h"

#include <string.h>

typedef struct buffer_object {
    PyObject_HEAD md_buffer *owner;
    void *data;
    size_t size;
} buffer_object;

static PyTypeObject *buffer_type;

static int export_buffer(PyObject *self, Py_buffer *view, int flags) {
    buffer_object *buffer = (buffer_object *)self;
    return PyBuffer_FillInfo(view, self, buffer->data, (Py_ssize_t)buffer->size, 0, flags);
}

static void destroy_buffer(PyObject *self) {
    md_buffer_release(((buffer_object *)self)->owner);
    PyObject_Free(self);
    Py_DECREF(buffer_type);
}

int add_buffer_type(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_bf_getbuffer, (void *)export_buffer}, {Py_tp_dealloc, (void *)destroy_buffer}, {0}};
    static PyType_Spec spec = {"minimal_dataset._core.Buffer", sizeof(buffer_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    buffer_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return buffer_type ? PyModule_AddType(module, buffer_type) : -1;
}

static PyObject *array_to_python(const md_array *array) {
    PyObject *shape = PyList_New(0);
    for (int i = 0; shape && i < array->dims; i++)
        if (!append_new(shape, PyLong_FromLongLong(array->shape[i])))
            Py_CLEAR(shape);
    buffer_object *buffer = shape ? PyObject_New(buffer_object, buffer_type) : NULL;
    if (buffer) {
        buffer->owner = md_buffer_retain(array->owner);
        buffer->data = array->data;
        buffer->size = array->size;
    }
    return Py_BuildValue("NsN", buffer, md_type_name(array->type), shape);
}

static PyObject *item_to_python(const md_array *item) {
    if (!item)
        Py_RETURN_NONE;
    if (item->type == MD_TYPE_TEXT)
        return text_to_python(item->data, item->size);
    if (item->type == MD_TYPE_BYTES)
        return PyBytes_FromStringAndSize(item->data, (Py_ssize_t)item->size);
    switch (item->dims == 0 ? item->type : MD_TYPE_UNSUPPORTED) {
    case MD_TYPE_BOOL:
        return PyBool_FromLong(*(const uint8_t *)item->data);
    case MD_TYPE_INT64:
        return PyLong_FromLongLong(*(const int64_t *)item->data);
    case MD_TYPE_UINT64:
        return PyLong_FromUnsignedLongLong(*(const uint64_t *)item->data);
    case MD_TYPE_FLOAT64:
        return PyFloat_FromDouble(*(const double *)item->data);
    default: /* a Python float would batch to float64 */
        return array_to_python(item);
    }
}

/* One sample's value; or where `slot` is negative, the stack. */
static PyObject *value_to_python(const md_batch *batch, size_t column, int64_t slot) {
    return slot < 0 ? array_to_python(md_batch_column(batch, column))
                    : item_to_python(md_batch_item(batch, column, slot));
}

static PyObject *variants_to_python(const md_batch *batch, size_t column, int64_t slot) {
    size_t count = md_batch_variants(batch, column);
    if (!count)
        return value_to_python(batch, column, slot);
    PyObject *variants = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; variants && i < count; i++) {
        PyObject *value = value_to_python(batch, column + i * md_batch_width(batch), slot);
        if (!value || PyTuple_SetItem(variants, (Py_ssize_t)i, value) < 0)
            Py_CLEAR(variants);
    }
    return variants;
}

static PyObject *column_to_python(const md_batch *batch, size_t column) {
    if (md_batch_column(batch, column))
        return variants_to_python(batch, column, -1);
    PyObject *items = PyList_New(0);
    for (int64_t slot = 0; items && slot < md_batch_length(batch); slot++)
        if (!append_new(items, variants_to_python(batch, column, slot)))
            Py_CLEAR(items);
    return items;
}

static PyObject *columns_to_python(const md_batch *batch) {
    PyObject *columns = PyList_New(0);
    for (size_t i = 0; columns && i < md_batch_width(batch); i++)
        if (!append_new(columns, column_to_python(batch, i)))
            Py_CLEAR(columns);
    return columns;
}

static PyObject *bad_samples_to_python(const md_batch *batch) {
    PyObject *list = PyList_New(0);
    const md_bad_sample *bad;
    for (size_t i = 0; list && (bad = md_batch_bad_sample(batch, i)); i++)
        if (!append_new(list, Py_BuildValue("LNNN", (long long)bad->index,
                                            text_to_python(bad->key, strlen(bad->key)),
                                            text_to_python(bad->file, strlen(bad->file)),
                                            text_to_python(bad->cause, strlen(bad->cause)))))
            Py_CLEAR(list);
    return list;
}

PyObject *batch_to_python(md_batch *batch) {
    if (PyErr_Occurred()) { /* Ctrl-C, during a read on this thread */
        md_batch_free(batch);
        return NULL;
    }
    md_error error;
    PyObject *bad = bad_samples_to_python(batch), *values = NULL;
    if (bad)
        values = md_batch_check(batch, &error) == MD_OK ? columns_to_python(batch)
                                                        : error_to_python(&error);
    long long length = md_batch_length(batch);
    md_batch_free(batch);
    return Py_BuildValue("LNN", length, values, bad);
}
