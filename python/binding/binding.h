/* What the files of the extension module minimal_dataset._core share. _core.pyi describes it. */
#ifndef MD_BINDING_H
#define MD_BINDING_H

#include "convert.h"
#include "minimal_dataset.h"

/* ---- call.c ---- */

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

/* ---- gil.c ---- */

/* Takes the GIL on one of the library's threads. False, without it, once Python is exiting. */
bool enter_python(PyGILState_STATE *gil);
void leave_python(PyGILState_STATE gil);

/* Also false while Ctrl-C waits to be raised. Either way, `error` is then MD_ERROR_CANCELLED. */
bool enter_python_unless_interrupted(PyGILState_STATE *gil, md_error *error);

/* For such a callback: each fills `error` and returns its status. The second clears the exception,
 * keeps its errno, and uses `otherwise` if it has no text. */
md_status set_error(md_error *error, md_status status, const char *cause);
md_status take_exception(md_error *error, md_status status, const char *otherwise);

/* Once, at import. */
int watch_interrupts(void);

/* ---- The rest of the module ---- */

/* Each frees what it is given. */
PyObject *batch_to_python(md_batch *batch);
PyObject *result_to_python(const md_array *array);

/* A Buffer over memory that `owner` holds. */
PyObject *buffer_to_python(md_buffer *owner, const void *data, size_t size);

/* What holds a Buffer's memory; NULL for any other object, or for NULL. */
md_buffer *owner_of(PyObject *object);

/* The first arguments are a url, storage options and a `_progress.Progress`. Gives what to keep. */
PyObject *parse_storage_call(PyObject *arguments, const char **url, md_open_options *options);

/* Completes options that came from Python. */
void set_callbacks(md_storage_options *options);

/* Or NULL. */
md_driver_fn *driver_if_set(void);

extern ctype element_type, collation_type, array_type, column_type, bad_sample_type, batch_type,
    storage_type, field_type, file_type, table_type, output_type, interpolation_type,
    padding_mode_type, transform_type, dataset_type, selection_type, view_info_type, view_type,
    order_type, queue_type, event_type, metrics_type, loader_type, pass_type, writer_type;
extern const ctype step_type, box_format_type;
extern PyMethodDef gil_functions[], fallback_functions[], storage_functions[],
    annotation_functions[], transform_functions[], pixel_functions[], driver_functions[];

/* Each once, at import. */
int add_buffer_type(PyObject *module);
void name_element_types(void);

#endif
