/* Making orders, and reading them. */
#include "binding.h"

_Static_assert(sizeof(md_epoch_segment) == 2 * sizeof(int64_t), "a history is a list of pairs");

static PyObject *order_new(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"length",     "shuffle",     "seed",   "epoch",   "rank",
                            "world_size", "remainder",   "window", "history", "view",
                            "reshuffles", "starts_full", NULL};
    long long length, rank, world_size;
    unsigned long long seed, epoch, window, reshuffles;
    int shuffle, remainder, starts_full;
    integer_list history;
    PyObject *capsule;
    md_view *view = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "LpKKLLiKO&OKp", names, &length, &shuffle,
                                     &seed, &epoch, &rank, &world_size, &remainder, &window,
                                     to_integers, &history, &capsule, &reshuffles, &starts_full) ||
        (capsule != Py_None && !to_view(capsule, &view)))
        return NULL;
    md_order_options options = {
        .length = length,
        .shuffle = shuffle,
        .seed = seed,
        .epoch = epoch,
        .reshuffles = reshuffles,
        .rank = rank,
        .world_size = world_size,
        .remainder = (md_remainder)remainder,
        .window = window,
        .starts_full = starts_full,
        .view = view,
        .history = (const md_epoch_segment *)history.items,
        .history_count = (size_t)history.count / 2,
    };
    md_order *order;
    md_error error;
    return md_order_new(&options, &order, &error) == MD_OK ? wrap_order(order)
                                                           : raise_error(&error);
}

static PyObject *order_from_list(PyObject *Py_UNUSED(module), PyObject *arguments) {
    integer_list indices;
    long long offset, length, rank;
    unsigned long long seed, epoch;
    if (!PyArg_ParseTuple(arguments, "O&LLKKL", to_integers, &indices, &offset, &length, &seed,
                          &epoch, &rank))
        return NULL;
    md_order_options options = {.length = length, .seed = seed, .epoch = epoch, .rank = rank};
    md_order *order;
    md_error error;
    md_status status =
        md_order_from_list(&options, indices.items, indices.count, offset, &order, &error);
    return status == MD_OK ? wrap_order(order) : raise_error(&error);
}

static PyObject *order_length(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_order *order;
    return to_order(argument, &order) ? PyLong_FromLongLong(md_order_length(order)) : NULL;
}

static PyObject *order_draws(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_order *order;
    long long start, stop;
    if (!PyArg_ParseTuple(arguments, "O&LL", to_order, &order, &start, &stop))
        return NULL;
    PyObject *indices = PyList_New(0), *keys = PyList_New(0);
    for (int64_t at = Py_MAX(start, 0);
         indices && keys && at < Py_MIN(stop, md_order_length(order)); at++) {
        md_draw draw = md_order_at(order, at);
        if (!append_new(indices, PyLong_FromLongLong(draw.is_padding ? ~draw.index : draw.index)) ||
            !append_new(keys, PyLong_FromUnsignedLongLong(draw.key)))
            Py_CLEAR(indices);
    }
    return Py_BuildValue("NN", indices, keys);
}

int add_order_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"order_new", (PyCFunction)(void (*)(void))order_new, METH_VARARGS | METH_KEYWORDS, NULL},
        {"order_from_list", order_from_list, METH_VARARGS, NULL},
        {"order_length", order_length, METH_O, NULL},
        {"order_draws", order_draws, METH_VARARGS, NULL},
        {0},
    };
    if (PyModule_AddIntConstant(module, "ORDER_VERSION", MD_ORDER_VERSION) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
