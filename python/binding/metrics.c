/* A pass's counters. */
#include "binding.h"

enum {
    EVENTS_AT_ONCE = 256
};

static PyObject *metrics_new(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t workers;
    int is_traced = false;
    if (!PyArg_ParseTuple(arguments, "n|p", &workers, &is_traced))
        return NULL;
    md_metrics *metrics;
    md_error error;
    if (md_metrics_new((size_t)workers, &metrics, &error) != MD_OK)
        return raise_error(&error);
    if (is_traced && md_metrics_trace(metrics, &error) != MD_OK) {
        md_metrics_release(metrics);
        return raise_error(&error);
    }
    return wrap_metrics(metrics);
}

static PyObject *metrics_start(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_metrics *metrics;
    if (!to_metrics(argument, &metrics))
        return NULL;
    md_metrics_start(metrics);
    Py_RETURN_NONE;
}

static PyObject *metrics_stop(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_metrics *metrics;
    if (!to_metrics(argument, &metrics))
        return NULL;
    md_metrics_stop(metrics);
    Py_RETURN_NONE;
}

static PyObject *metrics_record_wait(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_metrics *metrics;
    long long duration;
    if (!PyArg_ParseTuple(arguments, "O&L", to_metrics, &metrics, &duration))
        return NULL;
    md_metrics_record(metrics, MD_STAGE_WAIT, duration);
    Py_RETURN_NONE;
}

static PyObject *metrics_record_python(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_metrics *metrics;
    Py_ssize_t worker;
    long long samples, duration;
    if (!PyArg_ParseTuple(arguments, "O&nLL", to_metrics, &metrics, &worker, &samples, &duration))
        return NULL;
    md_metrics_record_python(metrics, (size_t)worker, samples, duration);
    Py_RETURN_NONE;
}

static PyObject *metrics_record_process(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_metrics *metrics;
    Py_ssize_t worker;
    long long samples, start, duration;
    if (!PyArg_ParseTuple(arguments, "O&nLLL", to_metrics, &metrics, &worker, &samples, &start,
                          &duration))
        return NULL;
    md_metrics_record_process(metrics, (size_t)worker, samples, start, duration);
    Py_RETURN_NONE;
}

static PyObject *metrics_set_batches(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_metrics *metrics;
    long long size, capacity;
    if (!PyArg_ParseTuple(arguments, "O&LL", to_metrics, &metrics, &size, &capacity))
        return NULL;
    md_metrics_set_batches(metrics, size, capacity);
    Py_RETURN_NONE;
}

static PyObject *metrics_take_events(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_metrics *metrics;
    if (!to_metrics(argument, &metrics))
        return NULL;
    md_event events[EVENTS_AT_ONCE];
    size_t count = md_metrics_take_events(metrics, events, EVENTS_AT_ONCE);
    return PyBytes_FromStringAndSize((const char *)events, (Py_ssize_t)(count * sizeof *events));
}

static PyObject *stages_to_python(const md_metrics_snapshot *snapshot) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < MD_STAGE_COUNT; i++) {
        const md_stage_stats *stage = &snapshot->stages[i];
        if (!append_new(list,
                        Py_BuildValue("LLLL", (long long)stage->count, (long long)stage->total,
                                      (long long)stage->p50, (long long)stage->p99)))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *queues_to_python(const md_metrics_snapshot *snapshot) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < MD_QUEUE_COUNT; i++) {
        const md_queue_stats *queue = &snapshot->queues[i];
        if (!append_new(list,
                        Py_BuildValue("LLLdLL", (long long)queue->size, (long long)queue->capacity,
                                      (long long)queue->peak, queue->mean,
                                      (long long)queue->time_full, (long long)queue->time_empty)))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *workers_to_python(const md_metrics *metrics) {
    PyObject *list = PyList_New(0);
    md_worker_stats worker;
    for (size_t i = 0; list && md_metrics_read_worker(metrics, i, &worker); i++)
        if (!append_new(list,
                        Py_BuildValue("LL", (long long)worker.samples, (long long)worker.busy)))
            Py_CLEAR(list);
    return list;
}

static PyObject *traffic_to_python(const md_traffic *traffic) {
    return Py_BuildValue("{sKsKsKsK}", "requests", (unsigned long long)traffic->requests, "bytes",
                         (unsigned long long)traffic->bytes, "retries",
                         (unsigned long long)traffic->retries, "cache_hits",
                         (unsigned long long)traffic->cache_hits);
}

static PyObject *jpeg_to_python(const md_jpeg_counts *counts) {
    return Py_BuildValue("{sLsL}", "own", (long long)counts->own, "libjpeg",
                         (long long)counts->libjpeg);
}

static PyObject *cpu_to_python(const md_metrics_snapshot *snapshot) {
    return Py_BuildValue("{sLsLsL}", "fetch", (long long)snapshot->fetch_cpu, "workers",
                         (long long)snapshot->work_cpu, "python", (long long)snapshot->python_cpu);
}

static PyObject *metrics_read(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_metrics *metrics;
    if (!to_metrics(argument, &metrics))
        return NULL;
    md_metrics_snapshot snapshot;
    md_metrics_read(metrics, &snapshot);
    return Py_BuildValue("{sLsNsNsNsNsLsLsLsNsN}", "elapsed", (long long)snapshot.elapsed, "stages",
                         stages_to_python(&snapshot), "queues", queues_to_python(&snapshot),
                         "workers", workers_to_python(metrics), "storage",
                         traffic_to_python(&snapshot.traffic), "fetch_threads",
                         (long long)snapshot.fetch_threads, "peak_bytes",
                         (long long)snapshot.peak_bytes, "blocked", (long long)snapshot.blocked,
                         "cpu", cpu_to_python(&snapshot), "jpeg", jpeg_to_python(&snapshot.jpeg));
}

int add_metrics_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"metrics_new", metrics_new, METH_VARARGS, NULL},
        {"metrics_start", metrics_start, METH_O, NULL},
        {"metrics_stop", metrics_stop, METH_O, NULL},
        {"metrics_record_wait", metrics_record_wait, METH_VARARGS, NULL},
        {"metrics_record_python", metrics_record_python, METH_VARARGS, NULL},
        {"metrics_record_process", metrics_record_process, METH_VARARGS, NULL},
        {"metrics_set_batches", metrics_set_batches, METH_VARARGS, NULL},
        {"metrics_take_events", metrics_take_events, METH_O, NULL},
        {"metrics_read", metrics_read, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
