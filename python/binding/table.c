/* Opening tables, and describing them. */
#include "binding.h"

#include <string.h>

static const ctype images_type = {
    ENUM([MD_IMAGES_IN_CLASSES] = "in_classes", [MD_IMAGES_TORCHVISION] = "torchvision",
         [MD_IMAGES_ALL] = "all")};

#define OWNER md_open_options
static const ctype options_type = {
    MEMBERS(SCALAR(format), SCALAR(cache_dir), SCALAR(cache_size), SCALAR(index), SCALAR(listed),
            TYPED(storage, &storage_type), SCALAR(context), TYPED(images, &images_type),
            SCALAR(has_sidecars), COUNTED(listing, &flag_type, listing_size))};
#undef OWNER
#define OWNER md_field
ctype field_type = {MEMBERS(SCALAR(name), TYPED(type, &element_type), SCALAR(is_list),
                            SCALAR(is_image), SCALAR(exif_rotate), SCALAR(reason),
                            COUNTED(classes, &text_type, class_count),
                            TYPED(item_type, &element_type), SCALAR(is_redundant),
                            COUNTED(shape, &int64_type, dims)),
                    .name = IN_MODULE("Field")};
#undef OWNER
#define OWNER md_file_info
ctype file_type = {MEMBERS(SCALAR(url), SCALAR(size), SCALAR(rows), SCALAR(wrapper), SCALAR(tables),
                           SCALAR(version)),
                   .name = IN_MODULE("File")};

static PyObject *new_table(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    md_open_options options = {.progress = report_progress, .notice = report_notice};
    const char **sources;
    size_t count;
    PyObject *keep = list_from_python(arguments, &text_type, &sources, &count);
    if (!keep || !append_new(keep, from_python(keywords, &options_type, &options))) {
        Py_XDECREF(keep);
        return NULL;
    }
    set_callbacks(&options.storage);
    md_table *table;
    md_error error;
    md_status status = WITHOUT_GIL(md_table_open(sources, count, &options, &table, &error));
    return finish_call(status, &error, &table_type, &table, keep);
}

typedef struct file_list {
    const char **paths;
    const int64_t *labels;
    size_t count, label_count;
} file_list;

#undef OWNER
#define OWNER file_list
static const ctype file_list_type = {
    MEMBERS(COUNTED(paths, &text_type, count), COUNTED(labels, &int64_type, label_count))};

static PyObject *of_files(PyObject *Py_UNUSED(type), PyObject *arguments) {
    file_list files = {0};
    PyObject *keep = from_python(arguments, &file_list_type, &files);
    if (!keep)
        return NULL;
    md_table *table;
    md_error error;
    md_status status =
        files.labels && files.label_count != files.count
            ? set_error(&error, MD_ERROR_ARGUMENT, "each file needs one label")
            : md_table_open_files(files.paths, files.labels, files.count, &table, &error);
    return finish_call(status, &error, &table_type, &table, keep);
}

static PyObject *of_arrow(PyObject *Py_UNUSED(type), PyObject *arguments) {
    PyObject *capsule;
    const char *name;
    struct ArrowArrayStream *stream;
    if (!PyArg_ParseTuple(arguments, "Os", &capsule, &name) ||
        !(stream = PyCapsule_GetPointer(capsule, "arrow_array_stream")))
        return NULL;
    md_table *table;
    md_error error;
    md_status status = WITHOUT_GIL(md_table_open_arrow(stream, name, &table, &error));
    return finish_call(status, &error, &table_type, &table, NULL);
}

typedef struct counted_column {
    md_given_column column;
    size_t end_count, flag_count;
    void *owner; /* a Buffer */
} counted_column;

typedef struct join_arguments {
    const int64_t *rows;
    counted_column *columns;
    size_t row_count, count;
} join_arguments;

#undef OWNER
#define OWNER counted_column
static const ctype given_type = {
    MEMBERS(TYPED(column.field, &field_type), COUNTED(column.data, &flag_type, column.size),
            COUNTED(column.ends, &int64_type, end_count),
            COUNTED(column.states, &flag_type, flag_count), SCALAR(owner))};
#undef OWNER
#define OWNER join_arguments
static const ctype join_type = {
    MEMBERS(COUNTED(rows, &int64_type, row_count), COUNTED(columns, &given_type, count))};

static PyObject *join(PyObject *self, PyObject *arguments) {
    join_arguments given = {0};
    PyObject *keep = from_python(arguments, &join_type, &given);
    if (!keep)
        return NULL;
    size_t length = given.rows ? given.row_count : (size_t)md_table_length(handle_of(self));
    md_given_column *columns =
        (md_given_column *)given.columns; /* which move up, without their counts */
    md_error error;
    md_status status = MD_OK;
    for (size_t i = 0; i < given.count; i++) {
        counted_column own = given.columns[i];
        if ((own.column.ends && own.end_count != length) ||
            (own.column.states && own.flag_count != length))
            status = set_error(&error, MD_ERROR_ARGUMENT, "each row needs one value");
        own.column.owner = owner_of(own.owner);
        memcpy(&columns[i], &own.column, sizeof *columns);
    }
    md_table *table;
    if (status == MD_OK)
        status = WITHOUT_GIL(md_table_join(handle_of(self), given.rows, (int64_t)length, columns,
                                           given.count, &table, &error));
    return finish_call(status, &error, &table_type, &table, keep);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(none)) {
    const md_table *table = handle_of(self);
    PyObject *fields = PyList_New(0);
    for (size_t i = 0; fields && md_table_field(table, i); i++)
        if (!append_new(fields, to_python(&field_type, md_table_field(table, i))))
            Py_CLEAR(fields);
    return Py_BuildValue("sLKN", md_table_format(table), (long long)md_table_length(table),
                         (unsigned long long)md_table_identity(table), fields);
}

static PyObject *files(PyObject *self, PyObject *arguments) {
    Py_ssize_t most = PY_SSIZE_T_MAX;
    PyObject *list = PyArg_ParseTuple(arguments, "|n", &most) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < (size_t)most && md_table_file(handle_of(self), i); i++)
        if (!append_new(list, to_python(&file_type, md_table_file(handle_of(self), i))))
            Py_CLEAR(list);
    return list;
}

static PyObject *check(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_error error;
    return finish_call(WITHOUT_GIL(md_table_check(handle_of(self), &error)), &error, NULL, NULL,
                       NULL);
}

static PyObject *confirm(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_error error;
    return finish_call(WITHOUT_GIL(md_table_confirm(handle_of(self), &error)), &error, NULL, NULL,
                       NULL);
}

ctype table_type = {HANDLE(new_table, md_table_release,
                           METHOD(of_files, METH_VARARGS | METH_STATIC),
                           METHOD(of_arrow, METH_VARARGS | METH_STATIC), METHOD(join, METH_VARARGS),
                           METHOD(describe, METH_NOARGS), METHOD(files, METH_VARARGS),
                           METHOD(check, METH_NOARGS), METHOD(confirm, METH_NOARGS)),
                    .name = IN_MODULE("Table")};
