/* Making orders, and reading them. */
#include "binding.h"

static const ctype remainder_type = {ENUM([MD_REMAINDER_PAD] = "pad", [MD_REMAINDER_DROP] = "drop",
                                          [MD_REMAINDER_UNEVEN] = "uneven")};

#define OWNER md_epoch_phase
static const ctype phase_type = {MEMBERS(SCALAR(world_size), SCALAR(taken), SCALAR(batch_size))};
#undef OWNER
#define OWNER md_mix_source
static const ctype source_type = {MEMBERS(SCALAR(length), SCALAR(cycle), SCALAR(offset),
                                          SCALAR(count), SCALAR(window), SCALAR(starts_full),
                                          SCALAR(is_kept))};
#undef OWNER
#define OWNER md_order_options
static const ctype options_type = {MEMBERS(
    SCALAR(length), SCALAR(shuffle), SCALAR(seed), SCALAR(epoch), SCALAR(reshuffles), SCALAR(rank),
    SCALAR(world_size), TYPED(remainder, &remainder_type), SCALAR(window), SCALAR(starts_full),
    TYPED(view, &view_type), COUNTED(history, &phase_type, history_count),
    COUNTED(sources, &source_type, source_count), COUNTED(groups, &int64_type, sample_count),
    SCALAR(batch_size), SCALAR(memory_budget))};

static PyObject *new_order(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    PyObject *list = Py_None, *keep;
    long long offset = 0;
    const int64_t *indices;
    size_t count;
    md_order_options options = {0};
    if (!PyArg_ParseTuple(arguments, "|OL", &list, &offset) ||
        !(keep = list_from_python(list, &int64_type, &indices, &count)))
        return NULL;
    if (!append_new(keep, from_python(keywords, &options_type, &options))) {
        Py_DECREF(keep);
        return NULL;
    }
    md_order *order;
    md_error error;
    md_status status =
        indices ? md_order_from_list(&options, indices, (int64_t)count, offset, &order, &error)
                : WITHOUT_GIL(md_order_new(&options, &order, &error));
    return finish_call(status, &error, &order_type, &order, keep);
}

static PyObject *length(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromLongLong(md_order_length(handle_of(self)));
}

static PyObject *follows_blocks(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(md_order_follows_blocks(handle_of(self)));
}

static PyObject *steps(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromLongLong(md_order_steps(handle_of(self)));
}

static PyObject *batch_ends(PyObject *self, PyObject *Py_UNUSED(none)) {
    int64_t count;
    const int64_t *ends = md_order_batch_ends(handle_of(self), &count);
    return PyBytes_FromStringAndSize((const char *)ends, count * (Py_ssize_t)sizeof *ends);
}

static PyObject *draws(PyObject *self, PyObject *arguments) {
    const md_order *order = handle_of(self);
    long long start, stop;
    if (!PyArg_ParseTuple(arguments, "LL", &start, &stop))
        return NULL;
    PyObject *indices = PyList_New(0), *keys = PyList_New(0);
    for (int64_t at = Py_MAX(start, 0);
         indices && keys && at < Py_MIN(stop, md_order_length(order)); at++) {
        md_draw draw = md_order_at(order, at);
        int64_t index = draw.is_padding ? ~draw.index : draw.index;
        if (!append_new(indices, draw.index < 0 ? PyErr_NoMemory() : PyLong_FromLongLong(index)) ||
            !append_new(keys, PyLong_FromUnsignedLongLong(draw.key)))
            Py_CLEAR(indices);
    }
    return Py_BuildValue("NN", indices, keys);
}

ctype order_type = {HANDLE(new_order, md_order_release, METHOD(length, METH_NOARGS),
                           METHOD(follows_blocks, METH_NOARGS), METHOD(steps, METH_NOARGS),
                           METHOD(batch_ends, METH_NOARGS), METHOD(draws, METH_VARARGS)),
                    .name = IN_MODULE("Order")};
