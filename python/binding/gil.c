/* The one way in which the library's own threads call Python, and Ctrl-C during a slow read. */
#include "binding.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 1000
};

/* A thread that asks for the GIL once the interpreter is ending is killed or hangs. So a call
 * counts itself before it looks at `is_shut`, and stop_callbacks does the reverse. */
static atomic_bool is_shut;
static atomic_int calls;

bool enter_python(PyGILState_STATE *gil) {
    atomic_fetch_add(&calls, 1);
    if (atomic_load(&is_shut)) {
        atomic_fetch_sub(&calls, 1);
        return false;
    }
    *gil = PyGILState_Ensure();
    return true;
}

void leave_python(PyGILState_STATE gil) {
    PyGILState_Release(gil);
    atomic_fetch_sub(&calls, 1);
}

md_status set_error(md_error *error, md_status status, const char *cause) {
    *error = (md_error){.status = status};
    snprintf(error->message, sizeof error->message, "%s", cause);
    return status;
}

bool enter_python_unless_interrupted(PyGILState_STATE *gil, md_error *error) {
    bool has_entered = enter_python(gil);
    if (has_entered && !PyErr_Occurred())
        return true;
    if (has_entered)
        leave_python(*gil);
    set_error(error, MD_ERROR_CANCELLED, has_entered ? "interrupted" : "Python is exiting");
    return false;
}

md_status take_exception(md_error *error, md_status status, const char *otherwise) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        PyErr_SetInterrupt(); /* to be raised again, where the caller's own code runs */
        return set_error(error, MD_ERROR_CANCELLED, "interrupted");
    }
    status = PyErr_ExceptionMatches(PyExc_MemoryError) ? MD_ERROR_MEMORY
             : PyErr_ExceptionMatches(PyExc_Exception) ? status
                                                       : MD_ERROR_CANCELLED;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *cause = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (!cause || !*cause)
        cause = status == MD_ERROR_MEMORY ? "out of memory" : otherwise;
    set_error(error, status, cause);
    PyErr_Clear();
    PyObject *code = value ? PyObject_GetAttrString(value, "errno") : NULL;
    error->system_code = code && PyLong_Check(code) ? (int)PyLong_AsLong(code) : 0;
    PyErr_Clear();
    Py_XDECREF(code);
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return status;
}

static PyObject *stop_callbacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    atomic_store(&is_shut, true);
    while (atomic_load(&calls) > 0) {
        WITHOUT_GIL(usleep(POLL_MICROSECONDS));
        if (PyErr_CheckSignals() < 0)
            return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *is_cancelled(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    bool is_due = atomic_load(&is_shut) || md_call_is_cancelled();
    return PyErr_Occurred() ? NULL : PyBool_FromLong(is_due);
}

/* Signal handlers run on the main thread alone. Their exception waits there for the call's end. */
static bool is_interrupted(void) {
    if (gettid() != getpid() || !PyGILState_GetThisThreadState())
        return false;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return has_raised;
}

/* The threads that were making them do not exist in the child of a fork. */
static void forget_calls(void) {
    atomic_store(&calls, 0);
}

int watch_interrupts(void) {
    md_interrupt_check_set(is_interrupted);
    if (pthread_atfork(NULL, NULL, forget_calls) == 0)
        return 0;
    PyErr_NoMemory();
    return -1;
}

PyMethodDef gil_functions[] = {
    METHOD(stop_callbacks, METH_NOARGS), METHOD(is_cancelled, METH_NOARGS), {0}};
