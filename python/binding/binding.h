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
#define VIEW_CAPSULE "minimal_dataset.view"
#define ORDER_CAPSULE "minimal_dataset.order"
#define METRICS_CAPSULE "minimal_dataset.metrics"

/* Defines, for one kind of handle:
 *   wrap_KIND(handle)           a capsule that owns it; it is released if that fails
 *   to_KIND(object, &handle)    a converter for PyArg_ParseTuple's "O&" */
#define DEFINE_HANDLE(kind, name, release)                                                         \
    static inline void destroy_##kind(PyObject *capsule) {                                         \
        md_##kind *handle = PyCapsule_GetPointer(capsule, name);                                   \
        WITHOUT_GIL(release(handle));                                                              \
    }                                                                                              \
    static inline PyObject *wrap_##kind(md_##kind *handle) {                                       \
        PyObject *capsule = PyCapsule_New(handle, name, destroy_##kind);                           \
        if (!capsule)                                                                              \
            WITHOUT_GIL(release(handle));                                                          \
        return capsule;                                                                            \
    }                                                                                              \
    static inline int to_##kind(PyObject *object, void *handle) {                                  \
        *(md_##kind **)handle = PyCapsule_GetPointer(object, name);                                \
        return *(md_##kind **)handle != NULL;                                                      \
    }

/* The Python exception for `error`, not raised; or NULL with another. */
PyObject *error_to_python(const md_error *error);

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

DEFINE_HANDLE(table, TABLE_CAPSULE, md_table_release)
DEFINE_HANDLE(dataset, DATASET_CAPSULE, md_dataset_release)
DEFINE_HANDLE(view, VIEW_CAPSULE, md_view_release)
DEFINE_HANDLE(order, ORDER_CAPSULE, md_order_release)
DEFINE_HANDLE(metrics, METRICS_CAPSULE, md_metrics_release)

/* Numbers borrowed from an array("q") or its like; `items` is NULL for None. */
typedef struct integer_list {
    const int64_t *items;
    int64_t count;
} integer_list;

/* A converter for "O&". The object must not be resized while the list is in use. */
int to_integers(PyObject *object, void *list);

/* An array of the pointers in a list of capsules, NULL for each None, for PyMem_Free. */
void *handles_from_python(PyObject *list, const char *capsule_name);

/* Callbacks for long work, whose context is a `_progress.Progress`. They let Ctrl-C through, and
 * leave any exception set. */
bool report_progress(void *context, const char *activity, uint64_t done, uint64_t total);
void report_notice(void *context, const char *text);

/* Frees the batch, and returns what _core.pyi calls a Batch. */
PyObject *batch_to_python(md_batch *batch);

/* Takes the GIL on one of the library's threads. False, without it, once Python is exiting. */
bool enter_python(PyGILState_STATE *gil);
void leave_python(PyGILState_STATE gil);

/* For such a callback: each fills `error` and returns its status. The second clears the exception,
 * and uses `otherwise` if that has no text. */
md_status set_error(md_error *error, md_status status, const char *cause);
md_status take_exception(md_error *error, md_status status, const char *otherwise);

#include "storage.h"

/* Each returns 0, or -1 with an exception set. */
int add_buffer_type(PyObject *module);
int add_table_functions(PyObject *module);
int add_dataset_functions(PyObject *module);
int add_order_functions(PyObject *module);
int add_metrics_functions(PyObject *module);
int add_pass_functions(PyObject *module);
int add_writer_functions(PyObject *module);
int add_transform_functions(PyObject *module);
int add_pillow_functions(PyObject *module);
int add_gil_functions(PyObject *module);
int add_storage_functions(PyObject *module);

#endif
