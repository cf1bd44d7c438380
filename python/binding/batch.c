/* A batch's values as Python objects. Arrays are not copied: a Buffer holds their memory. */
#include "binding.h"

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

PyObject *buffer_to_python(md_buffer *owner, const void *data, size_t size) {
    buffer_object *buffer = PyObject_New(buffer_object, buffer_type);
    if (buffer) {
        buffer->owner = md_buffer_retain(owner);
        buffer->data = (void *)data;
        buffer->size = size;
    }
    return (PyObject *)buffer;
}

md_buffer *owner_of(PyObject *object) {
    return object && Py_IS_TYPE(object, buffer_type) ? ((buffer_object *)object)->owner : NULL;
}

#define NAMES(...)                                                                                 \
    CTYPE_STRUCT, .members = (const member[]) {                                                    \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }

static const char *element_names[MD_TYPE_DICT + 2];
ctype element_type = {CTYPE_ENUM, sizeof(md_type), .names = element_names};

void name_element_types(void) {
    for (md_type type = MD_TYPE_UNSUPPORTED; type <= MD_TYPE_DICT; type++)
        element_names[type] = md_type_name(type);
}

ctype collation_type = {
    ENUM([MD_COLLATE_STACK] = "stack", [MD_COLLATE_CHANNELS_LAST] = "channels_last",
         [MD_COLLATE_LIST] = "list")};
ctype array_type = {NAMES({.name = "buffer"}, {.name = "type"}, {.name = "shape"}),
                    .name = IN_MODULE("Array")};
ctype column_type = {
    NAMES({.name = "output"}, {.name = "is_member"}, {.name = "collation"}, {.name = "values"}),
    .name = IN_MODULE("Column")};
ctype batch_type = {NAMES({.name = "length"}, {.name = "columns"}, {.name = "error"},
                          {.name = "bad_samples"}, {.name = "indices"}, {.name = "keys"}),
                    .name = IN_MODULE("Batch")};

#define OWNER md_bad_sample
ctype bad_sample_type = {MEMBERS(SCALAR(index), SCALAR(key), SCALAR(file), SCALAR(cause)),
                         .name = IN_MODULE("BadSample")};

static PyObject *array_to_python(const md_array *array) {
    PyObject *shape = PyList_New(0);
    for (int i = 0; shape && i < array->dims; i++)
        if (!append_new(shape, PyLong_FromLongLong(array->shape[i])))
            Py_CLEAR(shape);
    PyObject *buffer = shape ? buffer_to_python(array->owner, array->data, array->size) : NULL;
    return NEW_RECORD(array_type, "NsN", buffer, md_type_name(array->type), shape);
}

PyObject *result_to_python(const md_array *array) {
    PyObject *result = array_to_python(array);
    md_buffer_release(array->owner);
    return result;
}

static PyObject *item_to_python(const md_array *item);

static PyObject *container_to_python(const md_array *container) {
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list && i < container->shape[0]; i++)
        if (!append_new(list, item_to_python((const md_array *)container->data + i)))
            Py_CLEAR(list);
    if (!list || container->type == MD_TYPE_LIST)
        return list;
    PyObject *made = container->type == MD_TYPE_TUPLE ? PyList_AsTuple(list) : PyDict_New();
    for (Py_ssize_t i = 0; made && container->type == MD_TYPE_DICT && i < container->shape[0];
         i += 2)
        if (PyDict_SetItem(made, PyList_GetItem(list, i), PyList_GetItem(list, i + 1)) < 0)
            Py_CLEAR(made);
    Py_DECREF(list);
    return made;
}

static PyObject *item_to_python(const md_array *item) {
    if (!item || item->type == MD_TYPE_UNSUPPORTED)
        Py_RETURN_NONE;
    if (item->type >= MD_TYPE_LIST)
        return container_to_python(item);
    if (item->type == MD_TYPE_TEXT)
        return PyUnicode_DecodeUTF8(item->data, (Py_ssize_t)item->size, "surrogateescape");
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

static PyObject *column_to_python(const md_batch *batch, size_t column) {
    const md_array *stack = md_batch_column(batch, column);
    PyObject *values = stack ? array_to_python(stack) : PyList_New(0);
    for (int64_t slot = 0; !stack && values && slot < md_batch_length(batch); slot++)
        if (!append_new(values, item_to_python(md_batch_item(batch, column, slot))))
            Py_CLEAR(values);
    const md_column_info *info = md_batch_describe(batch, column);
    return NEW_RECORD(column_type, "nNsN", (Py_ssize_t)info->output,
                      PyBool_FromLong(info->is_member), collation_type.names[info->collation],
                      values);
}

PyObject *batch_to_python(md_batch *batch) {
    md_error error;
    bool is_good = md_batch_check(batch, &error) == MD_OK;
    /* Ctrl-C, during a read on this thread, has left an exception. */
    PyObject *columns = PyErr_Occurred() ? NULL : PyList_New(0), *result = NULL;
    for (size_t i = 0; columns && is_good && i < md_batch_width(batch); i++)
        if (!append_new(columns, column_to_python(batch, i)))
            Py_CLEAR(columns);
    PyObject *bad = columns ? PyList_New(0) : NULL;
    for (size_t i = 0; bad && md_batch_bad_sample(batch, i); i++)
        if (!append_new(bad, to_python(&bad_sample_type, md_batch_bad_sample(batch, i))))
            Py_CLEAR(bad);
    Py_ssize_t length = md_batch_length(batch), size = length * (Py_ssize_t)sizeof(int64_t);
    if (bad)
        result = NEW_RECORD(batch_type, "nONNy#y#", length, columns,
                            is_good ? Py_NewRef(Py_None) : error_to_python(&error), bad,
                            md_batch_indices(batch), size, md_batch_keys(batch), size);
    Py_XDECREF(columns);
    md_batch_free(batch);
    return result;
}
