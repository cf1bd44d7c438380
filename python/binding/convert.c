#include "convert.h"

#include <string.h>

const ctype flag_type = {CTYPE_FLAG, .size = sizeof(bool)};
const ctype int_type = {CTYPE_NUMBER, sizeof(int), .format = "i"};
const ctype int64_type = {CTYPE_NUMBER, sizeof(int64_t), .format = "L"};
const ctype uint64_type = {CTYPE_NUMBER, sizeof(uint64_t), .format = "K"};
const ctype double_type = {CTYPE_NUMBER, sizeof(double), .format = "d"};
const ctype text_type = {CTYPE_TEXT, .size = sizeof(char *)};
const ctype object_type = {CTYPE_OBJECT, .size = sizeof(void *)};

typedef struct handle_object {
    PyObject_HEAD void *handle;
    const ctype *type;
} handle_object;

void *handle_of(PyObject *self) {
    return ((handle_object *)self)->handle;
}

static void destroy_handle(PyObject *self) {
    const ctype *type = ((handle_object *)self)->type;
    WITHOUT_GIL((type->release(handle_of(self)), 0));
    PyObject_Free(self);
    Py_DECREF(type->python);
}

/* ---- From Python. Whatever a value points into is added to the list `keep`. ---- */

static bool read_value(PyObject *object, const ctype *type, void *to, PyObject *keep);

/* The object, which `keep` now owns; or NULL. */
static PyObject *kept(PyObject *object, PyObject *keep) {
    return append_new(keep, object) ? object : NULL;
}

static bool read_items(PyObject *tuple, const ctype *type, char *to, PyObject *keep) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++, to += type->size)
        if (!read_value(PyTuple_GetItem(tuple, i), type, to, keep))
            return false;
    return true;
}

static bool read_list(PyObject *object, const ctype *type, void **items, size_t *count,
                      PyObject *keep) {
    *items = NULL;
    *count = 0;
    if (object == Py_None)
        return true;
    if (type->kind <= CTYPE_NUMBER && PyObject_CheckBuffer(object)) {
        static int64_t none_at_all;
        Py_buffer view;
        if (!kept(PyMemoryView_FromObject(object), keep) || /* so that it cannot be resized */
            PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0)
            return false;
        *count = (size_t)view.len / type->size;
        *items = *count ? view.buf : &none_at_all;
        PyBuffer_Release(&view);
        return true;
    }
    PyObject *tuple = kept(PySequence_Tuple(object), keep);
    *count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
    size_t size = (*count + 1) * type->size;
    PyObject *memory =
        tuple ? kept(PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size), keep) : NULL;
    return memory &&
           read_items(tuple, type, *items = memset(PyByteArray_AsString(memory), 0, size), keep);
}

static bool read_member(PyObject *object, const member *which, char *owner, PyObject *keep) {
    size_t unused;
    if (object == Py_None)
        return true;
    if (which->is_list)
        return read_list(object, which->type, (void **)(owner + which->offset),
                         which->count_offset ? (size_t *)(owner + which->count_offset) : &unused,
                         keep);
    if (!which->size)
        return read_value(object, which->type, owner + which->offset, keep);
    PyObject *tuple = kept(PySequence_Tuple(object), keep);
    if (tuple && (size_t)PyTuple_Size(tuple) * which->type->size != which->size)
        return PyErr_Format(PyExc_TypeError, "%s cannot be %R", which->name, object);
    return tuple && read_items(tuple, which->type, owner + which->offset, keep);
}

static bool read_struct(PyObject *object, const member *members, char *to, PyObject *keep) {
    if (PyTuple_Check(object)) {
        for (Py_ssize_t i = 0; members[i].name; i++) {
            PyObject *item = PyTuple_GetItem(object, i);
            if (!item || !read_member(item, &members[i], to, keep))
                return false;
        }
        return true;
    }
    if (!PyDict_Check(object))
        return PyErr_Format(PyExc_TypeError, "expected a dict or a tuple");
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(object, &at, &name, &value);) {
        const member *which = members;
        while (which->name && PyUnicode_CompareWithASCIIString(name, which->name) != 0)
            which++;
        if (!which->name)
            return PyErr_Format(PyExc_KeyError, "there is no member %S", name);
        if (!read_member(value, which, to, keep))
            return false;
    }
    return true;
}

static bool read_value(PyObject *object, const ctype *type, void *to, PyObject *keep) {
    int number = 0;
    switch (type->kind) {
    case CTYPE_FLAG:
        *(bool *)to = (number = PyObject_IsTrue(object)) > 0;
        return number >= 0;
    case CTYPE_NUMBER:
        return PyArg_Parse(object, type->format, to);
    case CTYPE_TEXT:
        if (PyUnicode_Check(object))
            object = kept(PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"), keep);
        return object && PyArg_Parse(object, "y", to);
    case CTYPE_ENUM:
        for (; PyUnicode_Check(object) && type->names[number]; number++)
            if (PyUnicode_CompareWithASCIIString(object, type->names[number]) == 0)
                return memcpy(to, &number, sizeof number);
        return PyErr_Format(PyExc_ValueError, "unknown kind: %R", object);
    case CTYPE_OBJECT:
        *(void **)to = object;
        return true;
    case CTYPE_HANDLE:
        if (object != Py_None && !Py_IS_TYPE(object, type->python))
            return PyErr_Format(PyExc_TypeError, "expected a %s", type->name);
        *(void **)to = object == Py_None ? NULL : handle_of(object);
        return true;
    default:
        return object == Py_None || read_struct(object, type->members, to, keep);
    }
}

PyObject *from_python(PyObject *object, const ctype *type, void *value) {
    PyObject *keep = PyList_New(0);
    if (keep && object && !read_value(object, type, value, keep))
        Py_CLEAR(keep);
    return keep;
}

PyObject *list_from_python(PyObject *sequence, const ctype *type, void *items, size_t *count) {
    PyObject *keep = PyList_New(0);
    if (keep && !read_list(sequence, type, items, count, keep))
        Py_CLEAR(keep);
    return keep;
}

/* ---- To Python ---- */

/* Adds it to a list, or under its name to a dict, and drops the reference. */
static bool put_new(PyObject *collection, const char *name, PyObject *item) {
    if (PyList_Check(collection))
        return append_new(collection, item);
    bool is_put = item && PyDict_SetItemString(collection, name, item) == 0;
    Py_XDECREF(item);
    return is_put;
}

static PyObject *member_to_python(const member *which, const char *owner) {
    const char *from = owner + which->offset;
    if (!which->is_list && !which->size)
        return to_python(which->type, from);
    size_t size = which->type->size;
    size_t count =
        which->size ? which->size / size : *(const size_t *)(owner + which->count_offset);
    from = which->size ? from : *(const char *const *)from;
    PyObject *items = which->keys ? PyDict_New() : PyList_New(0);
    for (size_t i = 0; items && i < count; i++)
        if (!put_new(items, which->keys ? which->keys->names[i] : "",
                     to_python(which->type, from + i * size)))
            Py_CLEAR(items);
    return items;
}

static PyObject *struct_to_python(const ctype *type, const char *from) {
    PyObject *items = type->name ? PyList_New(0) : PyDict_New();
    for (const member *which = type->members; items && which->name; which++)
        if (!put_new(items, which->name, member_to_python(which, from)))
            Py_CLEAR(items);
    return type->name ? PyObject_CallMethod((PyObject *)type->python, "_make", "(N)", items)
                      : items;
}

static PyObject *handle_to_python(const ctype *type, void *handle) {
    handle_object *object = PyObject_New(handle_object, type->python);
    if (object) {
        object->handle = handle;
        object->type = type;
    } else {
        WITHOUT_GIL((type->release(handle), 0));
    }
    return (PyObject *)object;
}

PyObject *to_python(const ctype *type, const void *value) {
    const char *text;
    switch (type->kind) {
    case CTYPE_FLAG:
        return PyBool_FromLong(*(const bool *)value);
    case CTYPE_NUMBER:
        return type == &double_type   ? PyFloat_FromDouble(*(const double *)value)
               : type == &uint64_type ? PyLong_FromUnsignedLongLong(*(const uint64_t *)value)
               : type == &int64_type  ? PyLong_FromLongLong(*(const int64_t *)value)
                                      : PyLong_FromLong(*(const int *)value);
    case CTYPE_TEXT:
        text = *(const char *const *)value;
        return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape")
                    : Py_NewRef(Py_None);
    case CTYPE_ENUM:
        return PyUnicode_FromString(type->names[*(const int *)value]);
    case CTYPE_HANDLE:
        return handle_to_python(type, *(void *const *)value);
    default:
        return struct_to_python(type, value);
    }
}

/* ---- Python's types ---- */

static PyObject *new_handle_type(const ctype *type) {
    PyType_Slot slots[] = {{Py_tp_new, (void *)type->create},
                           {Py_tp_dealloc, (void *)destroy_handle},
                           {Py_tp_methods, type->methods},
                           {0}};
    return PyType_FromSpec(
        &(PyType_Spec){type->name, sizeof(handle_object), 0, Py_TPFLAGS_DEFAULT, slots});
}

/* Those of an enum's values, or of a struct's members. */
static PyObject *names_of(const ctype *type) {
    PyObject *list = PyList_New(0);
    const char *name;
    for (int i = 0; list && (name = type->names ? type->names[i] : type->members[i].name); i++)
        if (!append_new(list, PyUnicode_FromString(name)))
            Py_CLEAR(list);
    return list;
}

/* A named tuple whose members are None unless they are given. */
static PyObject *new_record_type(const ctype *type, const char *name) {
    PyObject *names = names_of(type), *module = PyImport_ImportModule("collections");
    PyObject *maker = names && module ? PyObject_GetAttrString(module, "namedtuple") : NULL;
    PyObject *arguments = maker ? Py_BuildValue("sO", name, names) : NULL;
    PyObject *nones = arguments ? PyList_New(0) : NULL;
    while (nones && PyList_Size(nones) < PyList_Size(names))
        if (PyList_Append(nones, Py_None) < 0)
            Py_CLEAR(nones);
    PyObject *keywords = Py_BuildValue("{sNss}", "defaults", nones, "module", MODULE_NAME);
    PyObject *made = keywords ? PyObject_Call(maker, arguments, keywords) : NULL;
    PyObject *used[] = {names, module, maker, arguments, keywords};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(used); i++)
        Py_XDECREF(used[i]);
    return made;
}

int add_ctype(PyObject *module, ctype *type) {
    const char *name = type->name + strlen(IN_MODULE(""));
    PyObject *made = type->names     ? names_of(type)
                     : type->members ? new_record_type(type, name)
                                     : new_handle_type(type);
    type->python = (PyTypeObject *)made;
    return PyModule_AddObjectRef(module, name, made);
}
