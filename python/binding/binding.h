/* What the files of the extension module minimal_dataset._core share. Each file adds its own
 * functions to the module, and _core.pyi declares them. Handles travel as capsules. */
#ifndef MD_BINDING_H
#define MD_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "minimal_dataset.h"

#define TABLE_CAPSULE "minimal_dataset.table"
#define DATASET_CAPSULE "minimal_dataset.dataset"
#define TRANSFORM_CAPSULE "minimal_dataset.transform"

/* Raises the Python exception for `error`, unless a callback has left one, and returns NULL. */
PyObject *raise_error(const md_error *error);

/* A str of text from a file or the file system. Bytes that are not UTF-8 become surrogates. */
PyObject *text_to_python(const char *text, size_t size);

/* Appends `item` and drops the reference to it. False, with an exception, if it is NULL too. */
bool append_new(PyObject *list, PyObject *item);

/* Strings borrowed from a list of bytes objects, which must outlive them. */
typedef struct string_list {
    const char **items; /* NULL for None; the caller calls PyMem_Free */
    size_t count;
} string_list;

bool strings_from_python(PyObject *list, string_list *strings);

/* A thread that waits for other threads must let go of the GIL meanwhile. */
#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *thread_state = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(thread_state);                                                        \
    } while (0)

/* Each returns 0, or -1 with an exception set. */
int add_table_functions(PyObject *module);
int add_transform_functions(PyObject *module);
int add_pillow_functions(PyObject *module);

#endif
