/* C values to and from Python, by descriptions of their types. */
#ifndef MD_BINDING_CONVERT_H
#define MD_BINDING_CONVERT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stddef.h>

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

/* clang-format off */
#define OF(name) (((OWNER *)0)->name)
#define SCALAR_TYPE(value) _Generic((value), \
    bool: &flag_type, int: &int_type, int64_t: &int64_type, uint64_t: &uint64_type, \
    double: &double_type, const char *: &text_type, void *: &object_type)

/* Each is a `member` of the struct OWNER, which the file defines beforehand. */
#define TYPED(name, type) {#name, type, .offset = offsetof(OWNER, name)}
#define SCALAR(name) TYPED(name, SCALAR_TYPE(OF(name)))
#define ARRAY(name) {#name, SCALAR_TYPE(*OF(name)), offsetof(OWNER, name), .size = sizeof OF(name)}
#define KEYED(name, type, by) {#name, type, offsetof(OWNER, name), sizeof OF(name), .keys = (by)}
#define LIST(name, type) {#name, type, offsetof(OWNER, name), .is_list = true}
#define COUNTED(name, type, count) \
    {#name, type, offsetof(OWNER, name), .is_list = true, .count_offset = offsetof(OWNER, count)}

/* Each begins the initialiser of a `ctype`, which may go on with its `.name`. */
#define MEMBERS(...) CTYPE_STRUCT, sizeof(OWNER), .members = (const member[]){__VA_ARGS__, {0}}
#define ENUM(...) CTYPE_ENUM, sizeof(int), .names = (const char *const[]){__VA_ARGS__, NULL}
#define HANDLE(constructor, destructor, ...) \
    CTYPE_HANDLE, sizeof(void *), .create = (constructor), \
    .release = (void (*)(void *))(destructor), .methods = (PyMethodDef[]){__VA_ARGS__, {0}}

#define METHOD(name, flags) {#name, (PyCFunction)(void (*)(void))(name), flags, NULL}
/* clang-format on */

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

/* Appends `item` and drops the reference to it. False, with an exception, if it is NULL too. */
static inline bool append_new(PyObject *list, PyObject *item) {
    bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

/* A thread that waits for other threads must let go of the GIL meanwhile. Yields the result. */
#define WITHOUT_GIL(call)                                                                          \
    __extension__({                                                                                \
        PyThreadState *thread_state = PyEval_SaveThread();                                         \
        __auto_type call_result = (call);                                                          \
        PyEval_RestoreThread(thread_state);                                                        \
        call_result;                                                                               \
    })

#endif
