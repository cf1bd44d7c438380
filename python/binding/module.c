/* The module's entry point, and its process-wide settings. */
#include "binding.h"

static ctype limit_type = {
    ENUM([MD_LIMIT_PIXELS] = "pixels", [MD_LIMIT_VALUE_BYTES] = "value_bytes",
         [MD_LIMIT_PAGE_BYTES] = "page_bytes", [MD_LIMIT_NESTING] = "nesting",
         [MD_LIMIT_EXPANSION] = "expansion"),
    .name = IN_MODULE("LIMITS")};

static PyObject *cpu_name(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyUnicode_FromString(md_cpu_name());
}

static PyObject *limit(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *name, *keep;
    unsigned long long value = 0;
    md_limit which;
    if (!PyArg_ParseTuple(arguments, "O|K", &name, &value) ||
        !(keep = from_python(name, &limit_type, &which)))
        return NULL;
    Py_DECREF(keep);
    if (value)
        md_limit_set(which, value);
    return PyLong_FromUnsignedLongLong(md_limit_get(which));
}

static bool fill_module(PyObject *module) {
    static ctype *const types[] = {
        &limit_type,        &array_type,     &column_type,   &bad_sample_type, &batch_type,
        &field_type,        &file_type,      &table_type,    &output_type,     &interpolation_type,
        &padding_mode_type, &transform_type, &dataset_type,  &view_info_type,  &view_type,
        &order_type,        &queue_type,     &event_type,    &metrics_type,    &loader_type,
        &pass_type,         &writer_type,    &selection_type};
    PyMethodDef *const functions[] = {gil_functions,        fallback_functions,  storage_functions,
                                      annotation_functions, transform_functions, pixel_functions,
                                      driver_functions};
    name_element_types();
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (add_ctype(module, types[i]) < 0)
            return false;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(functions); i++)
        if (PyModule_AddFunctions(module, functions[i]) < 0)
            return false;
    PyObject *formats = PyList_New(0);
    for (size_t i = 0; formats && md_format_name(i); i++)
        if (!append_new(formats, PyUnicode_FromString(md_format_name(i))))
            Py_CLEAR(formats);
    PyObject *half = PyLong_FromUnsignedLongLong(MD_CACHE_HALF_OF_FREE_SPACE);
    int result = PyModule_AddObjectRef(module, "FORMATS", formats) |
                 PyModule_AddObjectRef(module, "HALF_OF_FREE_SPACE", half);
    Py_XDECREF(formats);
    Py_XDECREF(half);
    return result == 0 && PyModule_AddStringConstant(module, "VERSION", md_version()) == 0 &&
           PyModule_AddIntConstant(module, "ORDER_VERSION", MD_ORDER_VERSION) == 0 &&
           PyModule_AddIntConstant(module, "PIXELS_MARGIN", MD_PIXELS_MARGIN) == 0 &&
           PyModule_AddIntConstant(module, "MAX_BLUR_SIGMA", MD_MAX_BLUR_SIGMA) == 0 &&
           PyModule_AddIntConstant(module, "NARROWEST_CONVOLUTION", MD_NARROWEST_CONVOLUTION) ==
               0 &&
           PyModule_AddIntConstant(module, "LONGEST_MIX", MD_LONGEST_MIX) == 0 &&
           add_buffer_type(module) == 0 && watch_interrupts() == 0;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef functions[] = {
        METHOD(cpu_name, METH_NOARGS), METHOD(limit, METH_VARARGS), {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = MODULE_NAME, .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
