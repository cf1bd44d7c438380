/* Writers, and copying a view's samples into one. */
#include "binding.h"

#include <string.h>

#define WRITER_CAPSULE "minimal_dataset.writer"

enum {
    COPY_BATCH_BYTES = 4 << 20,
    COPY_BATCH_SAMPLES = 1024,
    WAIT_NANOSECONDS = 50 * 1000 * 1000,
    STOP_NANOSECONDS = 250 * 1000 * 1000,
};

/* Python lets one thread at a time use it. */
typedef struct holder {
    md_writer *writer; /* NULL once it is closed */
    PyObject *lmdb_put;
    size_t width;
    md_array *arrays;
    const md_array **values;
} holder;

static void close_writer(holder *held) {
    md_writer *writer = held->writer;
    held->writer = NULL;
    WITHOUT_GIL(md_writer_free(writer));
}

static void destroy_holder(PyObject *capsule) {
    holder *held = PyCapsule_GetPointer(capsule, WRITER_CAPSULE);
    close_writer(held);
    Py_XDECREF(held->lmdb_put);
    PyMem_Free(held->arrays);
    PyMem_Free(held->values);
    PyMem_Free(held);
}

static int to_holder(PyObject *object, void *result) {
    holder *held = *(holder **)result = PyCapsule_GetPointer(object, WRITER_CAPSULE);
    if (held && !held->writer)
        PyErr_SetString(PyExc_ValueError, "the writer has failed or is finished");
    return held && held->writer;
}

static PyObject *none_or_error(md_status status, const md_error *error) {
    return status == MD_OK ? Py_NewRef(Py_None) : raise_error(error);
}

static md_status put_in_lmdb(void *context, const char *path, const md_array *items, size_t count,
                             md_error *error) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *records = PyList_New(0);
    for (const md_array *item = items; records && item < items + 2 * count; item += 2)
        if (!append_new(records, Py_BuildValue("y#y#", item[0].data, (Py_ssize_t)item[0].size,
                                               item[1].data, (Py_ssize_t)item[1].size)))
            Py_CLEAR(records);
    Py_XDECREF(PyObject_CallFunction(((holder *)context)->lmdb_put, "yN", path, records));
    *error = (md_error){.status = PyErr_Occurred() ? MD_ERROR_CANCELLED : MD_OK};
    PyGILState_Release(state);
    return error->status;
}

static PyObject *writer_open(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *dest;
    md_writer_options options = {.lmdb_put = put_in_lmdb};
    unsigned long long shard_size;
    int overwrite;
    PyObject *lmdb_put;
    storage_options storage;
    if (!PyArg_ParseTuple(arguments, "ysKpO&O", &dest, &options.format, &shard_size, &overwrite,
                          to_storage_options, &storage, &lmdb_put))
        return NULL;
    holder *held = PyMem_Calloc(1, sizeof *held);
    PyObject *capsule = held ? PyCapsule_New(held, WRITER_CAPSULE, destroy_holder) : NULL;
    if (!capsule) {
        PyMem_Free(held);
        return PyErr_NoMemory();
    }
    held->lmdb_put = Py_NewRef(lmdb_put);
    options.shard_size = shard_size;
    options.overwrite = overwrite;
    options.context = held;
    options.storage = &(md_open_options){.storage = storage.options};
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_writer_open(dest, &options, &held->writer, &error));
    if (status == MD_OK)
        return capsule;
    Py_DECREF(capsule);
    return raise_error(&error);
}

static md_type type_named(const char *name) {
    md_type type = MD_TYPE_NPY;
    while (type != MD_TYPE_UNSUPPORTED && strcmp(name, md_type_name(type)) != 0)
        type--;
    return type;
}

/* The caller frees the field's classes, after a failure too. */
static bool field_from_python(PyObject *item, md_field *field) {
    const char *type;
    int is_list, is_image, exif_rotate;
    PyObject *list;
    string_list classes;
    if (!PyArg_ParseTuple(item, "ysppOp", &field->name, &type, &is_list, &is_image, &list,
                          &exif_rotate))
        return false;
    bool has_classes = strings_from_python(list, &classes);
    field->type = type_named(type);
    field->is_list = is_list;
    field->is_image = is_image;
    field->exif_rotate = exif_rotate;
    field->classes = classes.items;
    field->class_count = classes.count;
    return has_classes;
}

static PyObject *writer_declare(PyObject *Py_UNUSED(module), PyObject *arguments) {
    holder *held;
    PyObject *list, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_holder, &held, &PyList_Type, &list))
        return NULL;
    size_t count = (size_t)PyList_Size(list), made = 0;
    md_field *fields = PyMem_Calloc(count + 1, sizeof *fields);
    md_array *arrays = PyMem_Calloc(count + 1, sizeof *arrays);
    const md_array **values = PyMem_Calloc(count + 1, sizeof(md_array *));
    if (!fields || !arrays || !values)
        PyErr_NoMemory();
    while (fields && made < count && !PyErr_Occurred() &&
           field_from_python(PyList_GetItem(list, (Py_ssize_t)made), &fields[made]))
        made++;
    if (!PyErr_Occurred()) {
        md_error error;
        md_status status;
        WITHOUT_GIL(status = md_writer_declare(held->writer, fields, count, &error));
        result = none_or_error(status, &error);
    }
    for (size_t i = 0; fields && i <= made; i++)
        PyMem_Free((void *)fields[i].classes);
    PyMem_Free(fields);
    if (result) {
        *held = (holder){held->writer, held->lmdb_put, count, arrays, values};
    } else {
        PyMem_Free(arrays);
        PyMem_Free(values);
    }
    return result;
}

/* (type, shape, bytes) */
static bool array_from_python(PyObject *item, md_array *array) {
    const char *type;
    PyObject *shape;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(item, "sO!y#", &type, &PyTuple_Type, &shape, &array->data, &size))
        return false;
    array->type = type_named(type);
    array->size = (size_t)size;
    array->dims = (int)PyTuple_Size(shape);
    for (int i = 0; i < array->dims && i < MD_MAX_DIMS; i++)
        array->shape[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    return !PyErr_Occurred();
}

static PyObject *writer_write(PyObject *Py_UNUSED(module), PyObject *arguments) {
    holder *held;
    const char *key;
    Py_ssize_t key_size;
    PyObject *items;
    if (!PyArg_ParseTuple(arguments, "O&y#O!", to_holder, &held, &key, &key_size, &PyTuple_Type,
                          &items))
        return NULL;
    for (size_t i = 0; i < held->width; i++) {
        PyObject *item = PyTuple_GetItem(items, (Py_ssize_t)i);
        held->values[i] = item == Py_None ? NULL : &held->arrays[i];
        if (!item || (held->values[i] && !array_from_python(item, &held->arrays[i])))
            return NULL;
    }
    md_error error;
    md_status status;
    WITHOUT_GIL(status =
                    md_writer_write(held->writer, key, (size_t)key_size, held->values, &error));
    return none_or_error(status, &error);
}

/* Its columns are the writer's fields, and then the key. */
static md_status write_batch(holder *held, const md_batch *batch, md_error *error) {
    md_status status = MD_OK;
    for (int64_t slot = 0; slot < md_batch_length(batch) && status == MD_OK; slot++) {
        for (size_t i = 0; i < held->width; i++)
            held->values[i] = md_batch_item(batch, i, slot);
        const md_array *key = md_batch_item(batch, held->width, slot);
        status = md_writer_write(held->writer, key->data, key->size, held->values, error);
    }
    return status;
}

/* Stops at a batch that has an error, and gives that in `failed`. */
static md_status drain(holder *held, md_pass *pass, int64_t total, PyObject *progress,
                       md_batch **failed, md_error *error) {
    md_status status = MD_OK;
    for (int64_t done = 0; status == MD_OK && md_pass_remaining(pass) > 0;) {
        if (!report_progress(progress, "packing", (uint64_t)done, (uint64_t)total))
            return MD_ERROR_CANCELLED;
        md_batch *batch = md_pass_next(pass, WAIT_NANOSECONDS);
        if (!batch)
            continue;
        if (md_batch_check(batch, error) != MD_OK) {
            *failed = batch;
            break;
        }
        status = write_batch(held, batch, error);
        done += md_batch_length(batch);
        md_batch_free(batch);
    }
    return status;
}

static md_status copy_view(holder *held, md_view *view, md_pass_options *options,
                           PyObject *progress, md_batch **failed, md_error *error) {
    const md_view_info *info = md_view_describe(view);
    int64_t size = (int64_t)(COPY_BATCH_BYTES / (1 + info->bytes / (uint64_t)(info->length + 1)));
    options->batch_size = 1 + (size < COPY_BATCH_SAMPLES ? size : COPY_BATCH_SAMPLES);
    options->workers = 1;
    md_loader *loader = NULL;
    md_pass *pass = NULL;
    md_status status = md_loader_new(view, &loader, error);
    if (status == MD_OK)
        status = md_pass_start(loader, options, &pass, error);
    if (status == MD_OK) {
        status = drain(held, pass, md_order_length(options->order), progress, failed, error);
        md_pass_stop(pass, STOP_NANOSECONDS);
        md_pass_free(pass);
    }
    md_loader_release(loader);
    return status;
}

static PyObject *writer_copy(PyObject *Py_UNUSED(module), PyObject *arguments) {
    holder *held;
    md_view *view;
    md_pass_options options = {0};
    Py_ssize_t columns;
    unsigned long long budget;
    PyObject *progress;
    if (!PyArg_ParseTuple(arguments, "O&O&O&y#KO", to_holder, &held, to_view, &view, to_order,
                          &options.order, &options.unstacked, &columns, &budget, &progress))
        return NULL;
    options.memory_budget = budget;
    md_batch *failed = NULL;
    md_error error = {0};
    md_status status;
    WITHOUT_GIL(status = copy_view(held, view, &options, progress, &failed, &error));
    return failed ? batch_to_python(failed) : none_or_error(status, &error);
}

static PyObject *writer_finish(PyObject *Py_UNUSED(module), PyObject *argument) {
    holder *held;
    if (!to_holder(argument, &held))
        return NULL;
    md_error error;
    md_status status;
    WITHOUT_GIL(status = md_writer_finish(held->writer, &error));
    return none_or_error(status, &error);
}

static PyObject *writer_close(PyObject *Py_UNUSED(module), PyObject *argument) {
    holder *held = PyCapsule_GetPointer(argument, WRITER_CAPSULE);
    if (!held)
        return NULL;
    close_writer(held);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None); /* Ctrl-C, while clearing up on a server */
}

int add_writer_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"writer_open", writer_open, METH_VARARGS, NULL},
        {"writer_declare", writer_declare, METH_VARARGS, NULL},
        {"writer_write", writer_write, METH_VARARGS, NULL},
        {"writer_copy", writer_copy, METH_VARARGS, NULL},
        {"writer_finish", writer_finish, METH_O, NULL},
        {"writer_close", writer_close, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
