/* The fallback decoder: the one place where the library's threads take the GIL. */
#include "binding.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 1000
};

static PyObject *python_decoder; /* under the GIL */

/* A thread that asks for the GIL once the interpreter is ending is killed or hangs. So a call
 * counts itself before it looks at `is_open`, and stop_fallback_decoder does the reverse. */
static atomic_bool is_open;
static atomic_int calls;

static md_status fail(md_error *error, md_status status, const char *cause) {
    *error = (md_error){.status = status};
    snprintf(error->message, sizeof error->message, "%s", cause);
    return status;
}

static md_status take_exception(md_error *error) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        PyErr_SetInterrupt(); /* to be raised again, where the caller's own code runs */
        return fail(error, MD_ERROR_CANCELLED, "interrupted");
    }
    md_status status = PyErr_ExceptionMatches(PyExc_MemoryError) ? MD_ERROR_MEMORY
                       : PyErr_ExceptionMatches(PyExc_Exception) ? MD_ERROR_SAMPLE
                                                                 : MD_ERROR_CANCELLED;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *cause = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (!cause || !*cause)
        cause = status == MD_ERROR_MEMORY ? "out of memory" : "Pillow could not decode it";
    fail(error, status, cause);
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return status;
}

/* `result` is (height, width, RGB bytes). */
static md_status take_pixels(PyObject *result, md_rgb_image *image, md_error *error) {
    const char *pixels;
    Py_ssize_t size;
    if (!PyArg_Parse(result, "(iiy#)", &image->height, &image->width, &pixels, &size))
        return take_exception(error);
    if (image->height < 1 || size < 1 || size != 3 * (Py_ssize_t)image->height * image->width)
        return fail(error, MD_ERROR_SAMPLE, "Pillow did not give an RGB image");
    image->pixels = malloc((size_t)size);
    if (!image->pixels)
        return fail(error, MD_ERROR_MEMORY, "out of memory");
    memcpy(image->pixels, pixels, (size_t)size);
    return MD_OK;
}

static md_status decode(const char *kind, const void *data, size_t size, bool exif_rotate,
                        md_rgb_image *image, md_error *error) {
    md_status status;
    atomic_fetch_add(&calls, 1);
    if (atomic_load(&is_open)) {
        PyGILState_STATE gil = PyGILState_Ensure();
        PyObject *result = PyObject_CallFunction(python_decoder, "sy#OK", kind, (const char *)data,
                                                 (Py_ssize_t)size, exif_rotate ? Py_True : Py_False,
                                                 (unsigned long long)md_limit_get(MD_LIMIT_PIXELS));
        status = result ? take_pixels(result, image, error) : take_exception(error);
        Py_XDECREF(result);
        PyGILState_Release(gil);
    } else {
        status = fail(error, MD_ERROR_CANCELLED, "Python is exiting, so Pillow cannot decode it");
    }
    atomic_fetch_sub(&calls, 1);
    return status;
}

static PyObject *start_fallback_decoder(PyObject *Py_UNUSED(module), PyObject *decoder) {
    /* An earlier one is never released: a call may be using it. */
    python_decoder = Py_NewRef(decoder);
    atomic_store(&is_open, true);
    md_fallback_decoder_set(decode);
    Py_RETURN_NONE;
}

static PyObject *stop_fallback_decoder(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    atomic_store(&is_open, false);
    while (atomic_load(&calls) > 0) {
        WITHOUT_GIL(usleep(POLL_MICROSECONDS));
        if (PyErr_CheckSignals() < 0)
            return NULL;
    }
    Py_RETURN_NONE;
}

/* The threads that were making them do not exist in the child of a fork. */
static void forget_calls(void) {
    atomic_store(&calls, 0);
}

int add_pillow_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"start_fallback_decoder", start_fallback_decoder, METH_O, NULL},
        {"stop_fallback_decoder", stop_fallback_decoder, METH_NOARGS, NULL},
        {0},
    };
    if (pthread_atfork(NULL, NULL, forget_calls) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
