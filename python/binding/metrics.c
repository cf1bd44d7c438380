/* A pass's counters. */
#include "binding.h"

enum {
    EVENTS_AT_ONCE = 256
};

static const ctype stage_type = {ENUM([MD_STAGE_FETCH] = "fetch", [MD_STAGE_DECODE] = "decode",
                                      [MD_STAGE_TRANSFORM] = "transform",
                                      [MD_STAGE_PYTHON] = "python", [MD_STAGE_WAIT] = "wait")};
ctype queue_type = {ENUM([MD_QUEUE_STAGING] = "staging", [MD_QUEUE_BATCH] = "batch",
                         [MD_QUEUE_STARVED] = "starved"),
                    .name = IN_MODULE("QUEUES")};
static const ctype counter_type = {
    ENUM([MD_COUNTER_OWN_JPEG] = "own_jpeg", [MD_COUNTER_LIBJPEG] = "libjpeg")};
static const ctype event_kind_type = {
    ENUM([MD_EVENT_READ] = "read", [MD_EVENT_WORK] = "work", [MD_EVENT_PYTHON] = "python",
         [MD_EVENT_WAIT] = "wait", [MD_EVENT_QUEUE] = "queue", [MD_EVENT_LOST] = "lost")};

#define OWNER md_event
ctype event_type = {MEMBERS(TYPED(kind, &event_kind_type), SCALAR(who), SCALAR(start),
                            SCALAR(duration), SCALAR(count)),
                    .name = IN_MODULE("Event")};
#undef OWNER
#define OWNER md_stage_stats
static const ctype stage_stats_type = {
    MEMBERS(SCALAR(count), SCALAR(total), SCALAR(p50), SCALAR(p99))};
#undef OWNER
#define OWNER md_queue_stats
static const ctype queue_stats_type = {MEMBERS(SCALAR(size), SCALAR(capacity), SCALAR(peak),
                                               SCALAR(mean), SCALAR(time_full),
                                               SCALAR(time_empty))};
#undef OWNER
#define OWNER md_worker_stats
static const ctype worker_stats_type = {MEMBERS(SCALAR(samples), SCALAR(busy))};
#undef OWNER
#define OWNER md_traffic
static const ctype traffic_type = {
    MEMBERS(SCALAR(requests), SCALAR(bytes), SCALAR(retries), SCALAR(cache_hits))};
#undef OWNER
#define OWNER md_metrics_snapshot
static const ctype snapshot_type = {
    MEMBERS(SCALAR(elapsed), KEYED(stages, &stage_stats_type, &stage_type),
            KEYED(queues, &queue_stats_type, &queue_type), TYPED(traffic, &traffic_type),
            KEYED(counters, &int64_type, &counter_type), SCALAR(fetch_threads), SCALAR(peak_bytes),
            SCALAR(blocked), SCALAR(fetch_cpu), SCALAR(work_cpu), SCALAR(python_cpu))};

static PyObject *new_metrics(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    Py_ssize_t workers;
    int is_traced = false;
    if (!PyArg_ParseTuple(arguments, "n|p", &workers, &is_traced))
        return NULL;
    md_metrics *metrics;
    md_error error;
    md_status status = md_metrics_new((size_t)workers, &metrics, &error);
    if (status == MD_OK && is_traced && (status = md_metrics_trace(metrics, &error)) != MD_OK)
        md_metrics_release(metrics);
    return finish_call(status, &error, &metrics_type, &metrics, NULL);
}

static PyObject *start(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_metrics_start(handle_of(self));
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_metrics_stop(handle_of(self));
    Py_RETURN_NONE;
}

static PyObject *record_wait(PyObject *self, PyObject *argument) {
    long long duration;
    if (!PyArg_Parse(argument, "L", &duration))
        return NULL;
    md_metrics_record(handle_of(self), MD_STAGE_WAIT, duration);
    Py_RETURN_NONE;
}

static PyObject *record_python(PyObject *self, PyObject *arguments) {
    Py_ssize_t worker;
    long long samples, duration, began = -1;
    if (!PyArg_ParseTuple(arguments, "nLL|L", &worker, &samples, &duration, &began))
        return NULL;
    if (began < 0)
        md_metrics_record_python(handle_of(self), (size_t)worker, samples, duration);
    else
        md_metrics_record_process(handle_of(self), (size_t)worker, samples, began, duration);
    Py_RETURN_NONE;
}

static PyObject *set_batches(PyObject *self, PyObject *arguments) {
    long long size, capacity;
    if (!PyArg_ParseTuple(arguments, "LL", &size, &capacity))
        return NULL;
    md_metrics_set_batches(handle_of(self), size, capacity);
    Py_RETURN_NONE;
}

static PyObject *take_events(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_event events[EVENTS_AT_ONCE];
    size_t count = md_metrics_take_events(handle_of(self), events, EVENTS_AT_ONCE);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        if (!append_new(list, to_python(&event_type, &events[i])))
            Py_CLEAR(list);
    return list;
}

static PyObject *snapshot(PyObject *self, PyObject *Py_UNUSED(none)) {
    md_metrics_snapshot counters;
    md_metrics_read(handle_of(self), &counters);
    return to_python(&snapshot_type, &counters);
}

static PyObject *workers(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *list = PyList_New(0);
    md_worker_stats worker;
    for (size_t i = 0; list && md_metrics_read_worker(handle_of(self), i, &worker); i++)
        if (!append_new(list, to_python(&worker_stats_type, &worker)))
            Py_CLEAR(list);
    return list;
}

static PyObject *source_wait(PyObject *self, PyObject *argument) {
    Py_ssize_t source;
    if (!PyArg_Parse(argument, "n", &source))
        return NULL;
    return PyLong_FromLongLong(md_metrics_source_wait(handle_of(self), (size_t)source));
}

ctype metrics_type = {HANDLE(new_metrics, md_metrics_release, METHOD(start, METH_NOARGS),
                             METHOD(stop, METH_NOARGS), METHOD(record_wait, METH_O),
                             METHOD(record_python, METH_VARARGS), METHOD(set_batches, METH_VARARGS),
                             METHOD(take_events, METH_NOARGS), METHOD(snapshot, METH_NOARGS),
                             METHOD(workers, METH_NOARGS), METHOD(source_wait, METH_O)),
                      .name = IN_MODULE("Metrics")};
