/* The storage driver, which calls fsspec from the library's threads. */
#include "binding.h"

#include <string.h>

/* Like the source of credentials, it takes a number that stands for a dataset's own. */
static PyObject *python_driver;

static const ctype action_type = {
    ENUM([MD_DRIVER_STAT] = "stat", [MD_DRIVER_LIST] = "list", [MD_DRIVER_READ] = "read",
         [MD_DRIVER_PUT] = "put", [MD_DRIVER_REMOVE] = "remove")};

#define OWNER md_driver_entry
static const ctype entry_type = {
    MEMBERS(SCALAR(name), SCALAR(is_folder), SCALAR(size), SCALAR(version), SCALAR(second))};

static md_status take_failure(md_error *error) {
    return take_exception(error, MD_ERROR_STORAGE, "the driver failed");
}

static md_status take_bytes(PyObject *answer, const md_driver_request *request, md_error *error) {
    const char *data;
    Py_ssize_t size;
    int is_of_version;
    if (!PyArg_ParseTuple(answer, "y#p", &data, &size, &is_of_version))
        return take_failure(error);
    if (request->version)
        *request->is_of_version = is_of_version;
    if ((size_t)size != request->size)
        return set_error(error, MD_ERROR_STORAGE,
                         "the driver gave other bytes than were asked for");
    return WITHOUT_GIL((memcpy(request->destination, data, request->size), MD_OK));
}

static md_status take_entries(PyObject *list, const md_driver_request *request, md_error *error) {
    md_driver_entry *entries;
    size_t count;
    PyObject *keep = list_from_python(list, &entry_type, &entries, &count);
    md_status status = keep ? MD_OK : take_failure(error);
    for (size_t i = 0; status == MD_OK && i < count; i++)
        status = request->visit(request->visitor, &entries[i], error);
    Py_XDECREF(keep);
    return status;
}

static md_status drive(void *context, const md_driver_request *request, md_error *error) {
    PyGILState_STATE gil;
    if (!enter_python_unless_interrupted(&gil, error))
        return MD_ERROR_CANCELLED;
    PyObject *result =
        PyObject_CallFunction(python_driver, "NNyKnNKi", PyLong_FromVoidPtr(context),
                              to_python(&action_type, &request->action), request->url,
                              (unsigned long long)request->offset, (Py_ssize_t)request->size,
                              PyBool_FromLong(request->is_whole),
                              (unsigned long long)request->version, request->descriptor);
    md_status status = !result                             ? take_failure(error)
                       : request->action == MD_DRIVER_READ ? take_bytes(result, request, error)
                       : request->visit                    ? take_entries(result, request, error)
                                                           : MD_OK;
    Py_XDECREF(result);
    leave_python(gil);
    return status;
}

md_driver_fn *driver_if_set(void) {
    return python_driver ? drive : NULL;
}

static PyObject *set_driver(PyObject *Py_UNUSED(module), PyObject *driver) {
    python_driver = Py_NewRef(driver); /* a call may be using an earlier one */
    Py_RETURN_NONE;
}

PyMethodDef driver_functions[] = {METHOD(set_driver, METH_O), {0}};
