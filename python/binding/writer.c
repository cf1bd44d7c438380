/* Writers. Python lets one thread at a time use each. */
#include "binding.h"

#include <stdlib.h>

typedef struct writer_state {
    md_writer *writer; /* NULL once it is closed */
    size_t width;
    const md_array **values; /* room for one sample's */
} writer_state;

static void free_state(writer_state *state) {
    md_writer_free(state->writer);
    free(state->values);
    free(state);
}

static writer_state *open_state(PyObject *self) {
    writer_state *state = handle_of(self);
    return state->writer
               ? state
               : (void *)PyErr_Format(PyExc_ValueError, "the writer has failed or is finished");
}

static md_status put_in_lmdb(void *put, const char *path, const md_array *items, size_t count,
                             md_error *error) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *records = PyList_New(0);
    for (const md_array *item = items; records && item < items + 2 * count; item += 2)
        if (!append_new(records, Py_BuildValue("y#y#", item[0].data, (Py_ssize_t)item[0].size,
                                               item[1].data, (Py_ssize_t)item[1].size)))
            Py_CLEAR(records);
    Py_XDECREF(PyObject_CallFunction(put, "yN", path, records));
    *error = (md_error){.status = PyErr_Occurred() ? MD_ERROR_CANCELLED : MD_OK};
    PyGILState_Release(gil);
    return error->status;
}

#define OWNER md_writer_options
static const ctype options_type = {
    MEMBERS(SCALAR(format), SCALAR(shard_size), SCALAR(overwrite), SCALAR(context))};

static PyObject *new_writer(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                            PyObject *keywords) {
    const char *dest;
    PyObject *storage, *keep;
    md_open_options opening = {0};
    md_writer_options options = {.storage = &opening, .lmdb_put = put_in_lmdb};
    if (!PyArg_ParseTuple(arguments, "yO", &dest, &storage) ||
        !(keep = from_python(storage, &storage_type, &opening.storage)))
        return NULL;
    set_callbacks(&opening.storage);
    md_error error;
    writer_state *state = calloc(1, sizeof *state);
    md_status status = state && append_new(keep, from_python(keywords, &options_type, &options))
                           ? WITHOUT_GIL(md_writer_open(dest, &options, &state->writer, &error))
                           : set_error(&error, MD_ERROR_MEMORY, "out of memory");
    if (status != MD_OK)
        free(state);
    return finish_call(status, &error, &writer_type, &state, keep);
}

static PyObject *declare(PyObject *self, PyObject *list) {
    writer_state *state = open_state(self);
    md_field *fields;
    size_t count;
    PyObject *keep = state ? list_from_python(list, &field_type, &fields, &count) : NULL;
    if (!keep)
        return NULL;
    md_error error;
    const md_array **values = calloc(count + 1, sizeof(md_array *));
    md_status status = values ? WITHOUT_GIL(md_writer_declare(state->writer, fields, count, &error))
                              : set_error(&error, MD_ERROR_MEMORY, "out of memory");
    if (status == MD_OK)
        *state = (writer_state){state->writer, count, values};
    else
        free(values);
    return finish_call(status, &error, NULL, NULL, keep);
}

typedef struct stored_value {
    md_array array;
    const int64_t *shape;
    size_t dims;
} stored_value;

#undef OWNER
#define OWNER stored_value
static const ctype value_type = {MEMBERS(TYPED(array.type, &element_type),
                                         COUNTED(shape, &int64_type, dims),
                                         COUNTED(array.data, &flag_type, array.size))};

static PyObject *store(PyObject *self, PyObject *arguments) {
    writer_state *state = open_state(self);
    const char *key;
    Py_ssize_t key_size;
    PyObject *list, *keep;
    stored_value *items;
    size_t count;
    if (!state || !PyArg_ParseTuple(arguments, "y#O", &key, &key_size, &list) ||
        !(keep = list_from_python(list, &value_type, &items, &count)))
        return NULL;
    if (count < state->width) {
        Py_DECREF(keep);
        return PyErr_Format(PyExc_IndexError, "each field needs a value");
    }
    for (size_t i = 0; i < state->width; i++) {
        md_array *array = &items[i].array;
        state->values[i] = items[i].shape ? array : NULL;
        array->dims = (int)items[i].dims; /* the core refuses too many */
        for (int d = 0; items[i].shape && d < Py_MIN(array->dims, MD_MAX_DIMS); d++)
            array->shape[d] = items[i].shape[d];
    }
    md_error error;
    md_status status =
        WITHOUT_GIL(md_writer_write(state->writer, key, (size_t)key_size, state->values, &error));
    return finish_call(status, &error, NULL, NULL, keep);
}

/* Its columns are the writer's fields, and then the key. */
static md_status write_batch(writer_state *state, const md_batch *batch, md_error *error) {
    md_status status = MD_OK;
    for (int64_t slot = 0; slot < md_batch_length(batch) && status == MD_OK; slot++) {
        for (size_t i = 0; i < state->width; i++)
            state->values[i] = md_batch_item(batch, i, slot);
        const md_array *key = md_batch_item(batch, state->width, slot);
        status = md_writer_write(state->writer, key->data, key->size, state->values, error);
    }
    return status;
}

static PyObject *store_next(PyObject *self, PyObject *arguments) {
    writer_state *state = open_state(self);
    PyObject *pass;
    long long timeout;
    if (!state || !PyArg_ParseTuple(arguments, "O!L", pass_type.python, &pass, &timeout))
        return NULL;
    md_error error;
    md_batch *batch = WITHOUT_GIL(md_pass_next(handle_of(pass), timeout));
    if (batch && md_batch_check(batch, &error) != MD_OK)
        return batch_to_python(batch);
    md_status status = batch ? WITHOUT_GIL(write_batch(state, batch, &error)) : MD_OK;
    md_batch_free(batch);
    return finish_call(status, &error, NULL, NULL, NULL);
}

static PyObject *finish(PyObject *self, PyObject *Py_UNUSED(none)) {
    writer_state *state = open_state(self);
    if (!state)
        return NULL;
    md_error error;
    return finish_call(WITHOUT_GIL(md_writer_finish(state->writer, &error)), &error, NULL, NULL,
                       NULL);
}

static PyObject *discard(PyObject *self, PyObject *Py_UNUSED(none)) {
    writer_state *state = handle_of(self);
    md_writer *writer = state->writer;
    state->writer = NULL;
    return finish_call(WITHOUT_GIL((md_writer_free(writer), MD_OK)), NULL, NULL, NULL, NULL);
}

ctype writer_type = {HANDLE(new_writer, free_state, METHOD(declare, METH_O),
                            METHOD(store, METH_VARARGS), METHOD(store_next, METH_VARARGS),
                            METHOD(finish, METH_NOARGS), METHOD(discard, METH_NOARGS)),
                     .name = IN_MODULE("Writer")};
