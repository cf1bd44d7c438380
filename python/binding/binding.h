/* What the files of the extension module minimal_dataset._core share. _core.pyi describes it. */
#ifndef MD_BINDING_H
#define MD_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "minimal_dataset.h"

/* ---- ctype.c: C values to and from Python, by descriptions of their types ---- */

typedef enum ctype_kind {
    CTYPE_FLAG,
    CTYPE_NUMBER,
    CTYPE_TEXT,   /* from str or bytes. Bytes that are not UTF-8 stand for surrogates */
    CTYPE_ENUM,   /* its values are names */
    CTYPE_OBJECT, /* a void pointer that borrows a Python object */
    CTYPE_HANDLE, /* a Python type with methods, which owns it */
    CTYPE_STRUCT, /* from a dict, a tuple or None; to a named tuple, or with no `name` a dict */
} ctype_kind;

typedef struct member {
    const char *name;
    const struct ctype *type;
    size_t offset;
    size_t size;              /* of the member, if it is an array */
    const struct ctype *keys; /* the enum that indexes that array, which makes it a dict */
    bool is_list;             /* it points to elements, and a zeroed one after them */
    size_t count_offset;      /* of the member that counts those, or 0 */
} member;

typedef struct ctype {
    ctype_kind kind;
    size_t size;
    const char *name;         /* IN_MODULE("Name") */
    const char *format;       /* of a number, for PyArg_Parse */
    const char *const *names; /* of an enum, ended by NULL */
    const member *members;    /* of a struct, ended by a zeroed one */
    newfunc create;           /* of a handle, like the next two */
    void (*release)(void *handle);
    PyMethodDef *methods;
    PyTypeObject *python; /* set by add_ctype */
} ctype;

extern const ctype flag_type, int_type, int64_type, uint64_type, double_type, text_type,
    object_type;

#define MODULE_NAME "minimal_dataset._core"
#define IN_MODULE(name) MODULE_NAME "." name

/* These describe the members of the struct OWNER, which the file defines beforehand. */
#define SCALAR_TYPE(value)                                                                         \
    _Generic((value), bool: &flag_type, int: &int_type, int64_t: &int64_type, uint64_t: &uint64_type, double: &double_type, const char *: &text_type, void *: &object_type)
#define OF(name) (((OWNER *)0)->name)
#define TYPED(name, type)                                                                          \
    { #name, type, .offset = offsetof(OWNER, name) }
#define SCALAR(name) TYPED(name, SCALAR_TYPE(OF(name)))
#define ARRAY(name)                                                                                \
    { #name, SCALAR_TYPE(*OF(name)), offsetof(OWNER, name), .size = sizeof OF(name) }
#define KEYED(name, type, by)                                                                      \
    { #name, type, offsetof(OWNER, name), sizeof OF(name), .keys = (by) }
#define LIST(name, type)                                                                           \
    { #name, type, offsetof(OWNER, name), .is_list = true }
#define COUNTED(name, type, count)                                                                 \
    { #name, type, offsetof(OWNER, name), .is_list = true, .count_offset = offsetof(OWNER, count) }
#define MEMBERS(...)                                                                               \
    CTYPE_STRUCT, sizeof(OWNER), .members = (const member[]) {                                     \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }
#define ENUM(...)                                                                                  \
    CTYPE_ENUM, sizeof(int), .names = (const char *const[]) {                                      \
        __VA_ARGS__, NULL                                                                          \
    }
#define HANDLE(constructor, destructor, ...)                                                       \
    CTYPE_HANDLE, sizeof(void *), .create = (constructor),                                         \
                                  .release = (void (*)(void *))(destructor),                       \
                                  .methods = (PyMethodDef[]) {                                     \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }
#define METHOD(name, flags)                                                                        \
    { #name, (PyCFunction)(void (*)(void))(name), flags, NULL }

/* Sets what `object` gives of `*value`, but for Nones. It then points into `object`, and into the
 * result, which the caller drops after using it. NULL with an exception. A list of numbers may be
 * any buffer. */
PyObject *from_python(PyObject *object, const ctype *type, void *value);

/* The same for a sequence, as a list. */
PyObject *list_from_python(PyObject *sequence, const ctype *type, void *items, size_t *count);

/* The result owns a handle, which is released if that fails. */
PyObject *to_python(const ctype *type, const void *value);

/* Makes a named tuple of the objects that Py_BuildValue would. */
#define NEW_RECORD(type, format, ...)                                                              \
    PyObject_CallFunction((PyObject *)(type).python, "(" format ")", __VA_ARGS__)

void *handle_of(PyObject *self);

/* Adds its Python type, or the names of an enum, to the module. */
int add_ctype(PyObject *module, ctype *type);

/* ---- convert.c ---- */

/* The Python exception for `error`, not raised; or NULL with another. */
PyObject *error_to_python(const md_error *error);

/* Raises the Python exception for `error`, unless a callback has left one, and returns NULL. */
PyObject *raise_error(const md_error *error);

/* What a call gave: `*value`, or None if `type` is NULL; or else its error. It drops `keep`. */
PyObject *finish_call(md_status status, const md_error *error, const ctype *type, const void *value,
                      PyObject *keep);

/* Callbacks for long work, whose context is a `_progress.Progress`. They let Ctrl-C through, and
 * leave any exception set. */
bool report_progress(void *context, const char *activity, uint64_t done, uint64_t total);
void report_notice(void *context, const char *text);

/* Appends `item` and drops the reference to it. False, with an exception, if it is NULL too. */
static inline bool append_new(PyObject *list, PyObject *item) {
    bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

/* ---- gil.c ---- */

/* A thread that waits for other threads must let go of the GIL meanwhile. Yields the result. */
#define WITHOUT_GIL(call)                                                                          \
    __extension__({                                                                                \
        PyThreadState *thread_state = PyEval_SaveThread();                                         \
        __auto_type call_result = (call);                                                          \
        PyEval_RestoreThread(thread_state);                                                        \
        call_result;                                                                               \
    })

/* Takes the GIL on one of the library's threads. False, without it, once Python is exiting. */
bool enter_python(PyGILState_STATE *gil);
void leave_python(PyGILState_STATE gil);

/* For such a callback: each fills `error` and returns its status. The second clears the exception,
 * and uses `otherwise` if that has no text. */
md_status set_error(md_error *error, md_status status, const char *cause);
md_status take_exception(md_error *error, md_status status, const char *otherwise);

/* Once, at import. */
int watch_interrupts(void);

/* ---- The rest of the module ---- */

/* Each frees what it is given. */
PyObject *batch_to_python(md_batch *batch);
PyObject *result_to_python(const md_array *array);

/* Completes options that came from Python. */
void set_renewal(md_storage_options *options);

extern ctype element_type, collation_type, array_type, column_type, bad_sample_type, batch_type,
    storage_type, field_type, file_type, table_type, output_type, interpolation_type,
    padding_mode_type, transform_type, dataset_type, view_info_type, view_type, order_type,
    stage_type, queue_type, event_type, metrics_type, loader_type, pass_type, writer_type;
extern PyMethodDef gil_functions[], fallback_functions[], storage_functions[],
    transform_functions[];
int add_buffer_type(PyObject *module);

#endif
