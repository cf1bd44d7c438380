/* The module's entry point, and its process-wide settings. */
#include "binding.h"

static PyObject *cpu_name(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyUnicode_FromString(md_cpu_name());
}

static bool check_limit(int limit) {
    if (limit < 0 || limit >= MD_LIMIT_COUNT)
        PyErr_SetString(PyExc_ValueError, "unknown limit");
    return !PyErr_Occurred();
}

static PyObject *limit_get(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int limit;
    if (!PyArg_ParseTuple(arguments, "i", &limit) || !check_limit(limit))
        return NULL;
    return PyLong_FromUnsignedLongLong(md_limit_get((md_limit)limit));
}

static PyObject *limit_set(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int limit;
    unsigned long long value;
    if (!PyArg_ParseTuple(arguments, "iK", &limit, &value) || !check_limit(limit))
        return NULL;
    md_limit_set((md_limit)limit, value);
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef functions[] = {
        {"cpu_name", cpu_name, METH_NOARGS, NULL},
        {"limit_get", limit_get, METH_VARARGS, NULL},
        {"limit_set", limit_set, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "minimal_dataset._core",
                                     .m_size = -1, .m_methods = functions};
    static int (*const parts[])(PyObject *) = {
        add_buffer_type,      add_table_functions, add_dataset_functions, add_transform_functions,
        add_pillow_functions, add_order_functions, add_metrics_functions, add_pass_functions,
        add_writer_functions, add_gil_functions,   add_storage_functions,
    };
    PyObject *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
    int result = PyModule_AddStringConstant(module, "VERSION", md_version());
    for (size_t i = 0; result == 0 && i < sizeof parts / sizeof *parts; i++)
        result = parts[i](module);
    if (result < 0)
        Py_CLEAR(module);
    return module;
}
