/* A pass's counters. */
#include "binding.h"

static PyObject *metrics_new(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t workers = PyLong_AsSize_t(argument);
    if (PyErr_Occurred())
        return NULL;
    md_metrics *metrics;
    md_error error;
    return md_metrics_new(workers, &metrics, &error) == MD_OK ? wrap_metrics(metrics)
                                                              : raise_error(&error);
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

static PyObject *metrics_record(PyObject *Py_UNUSED(module), PyObject *arguments) {
    md_metrics *metrics;
    int stage;
    long long duration, count = 1;
    if (!PyArg_ParseTuple(arguments, "O&iL|L", to_metrics, &metrics, &stage, &duration, &count))
        return NULL;
    if (stage < 0 || stage >= MD_STAGE_COUNT)
        return PyErr_Format(PyExc_ValueError, "unknown stage");
    while (count-- > 0)
        md_metrics_record(metrics, (md_stage)stage, duration);
    Py_RETURN_NONE;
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

static PyObject *metrics_read(PyObject *Py_UNUSED(module), PyObject *argument) {
    md_metrics *metrics;
    if (!to_metrics(argument, &metrics))
        return NULL;
    md_metrics_snapshot snapshot;
    md_metrics_read(metrics, &snapshot);
    return Py_BuildValue(
        "{sLsNsNsNsNsNsLsL}", "elapsed", (long long)snapshot.elapsed, "stages",
        stages_to_python(&snapshot), "queues", queues_to_python(&snapshot), "workers",
        workers_to_python(metrics), "storage", traffic_to_python(&snapshot.traffic), "jpeg",
        jpeg_to_python(&snapshot.jpeg), "fetch_threads", (long long)snapshot.fetch_threads,
        "peak_bytes", (long long)snapshot.peak_bytes);
}

int add_metrics_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"metrics_new", metrics_new, METH_O, NULL},
        {"metrics_start", metrics_start, METH_O, NULL},
        {"metrics_stop", metrics_stop, METH_O, NULL},
        {"metrics_record", metrics_record, METH_VARARGS, NULL},
        {"metrics_read", metrics_read, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
