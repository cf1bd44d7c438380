"""A pass's counts as plain JSON, with the stage to blame."""

from __future__ import annotations

import dataclasses
from typing import Any

from minimal_dataset._metrics.queue import queue_stats
from minimal_dataset._metrics.record import STAGES, PassRecord

VERSION = 1
_SECOND = 1e9
_HARMLESS_WAIT = 0.05
_STAGING, _BATCH, _STARVED = range(3)  # md_queue


@dataclasses.dataclass(frozen=True)
class WorkerMetrics:
    """One worker's part in a pass. Times are seconds."""

    samples: int
    busy: float
    idle: float


def _stage(count: int, total: int, p50: int, p99: int) -> dict[str, Any]:
    return {
        "count": count,
        "total": total / _SECOND,
        "mean": total / max(count, 1) / _SECOND,
        "p50": p50 / _SECOND,
        "p99": p99 / _SECOND,
    }


def _queue(size: int, capacity: int, peak: int, mean: float, full: int, empty: int) -> Any:
    return queue_stats(size, capacity, peak, mean, full / _SECOND, empty / _SECOND)


def _workers(record: PassRecord, counters: dict[str, Any], elapsed: int) -> list[WorkerMetrics]:
    counts = list(counters["workers"])
    if record.is_python_alone:
        counts = list(record.python_workers)
    elif record.python_workers:  # each has a thread in C and one in Python, which take turns
        pairs = zip(counts, record.python_workers, strict=True)
        counts = [(samples, busy + python[1]) for (samples, busy), python in pairs]
    return [
        WorkerMetrics(samples, busy / _SECOND, max(elapsed - busy, 0) / _SECOND)
        for samples, busy in counts
    ]


def _bottleneck(record: PassRecord, counters: dict[str, Any], wait_fraction: float) -> str:
    if wait_fraction < _HARMLESS_WAIT:
        return "consumer"
    if record.is_python_alone:
        return "python"
    totals = {name: stage[1] for name, stage in zip(STAGES, counters["stages"], strict=True)}
    worker_time = {
        "storage": counters["queues"][_STARVED][3] * counters["elapsed"],
        **{name: totals[name] for name in ("decode", "transform", "python")},
    }
    return max(worker_time, key=worker_time.__getitem__)


def summarise(record: PassRecord) -> dict[str, Any]:
    counters = record.read_counters()
    elapsed, waited = record.times()
    wait_fraction = min(waited / elapsed, 1.0) if elapsed else 0.0
    queues = counters["queues"]
    return {
        "version": VERSION,
        "epoch": record.epoch,
        "rank": record.rank,
        "samples": record.samples,
        "batches": record.batches,
        "seconds": elapsed / _SECOND,
        "first_batch_seconds": record.first_wait / _SECOND,
        "samples_per_second": record.samples * _SECOND / elapsed if elapsed else 0.0,
        "wait_fraction": wait_fraction,
        "bottleneck": _bottleneck(record, counters, wait_fraction),
        "stages": {name: _stage(*s) for name, s in zip(STAGES, counters["stages"], strict=True)},
        "queues": {
            "staging": _queue(*queues[_STAGING]),
            "batch": record.ready.stats() if record.ready else _queue(*queues[_BATCH]),
        },
        "workers": [dataclasses.asdict(w) for w in _workers(record, counters, elapsed)],
        "storage": dict(counters["storage"]),
        "jpeg": dict(counters["jpeg"]),
        "fetch_threads": counters["fetch_threads"],
        "peak_bytes": counters["peak_bytes"],
        "bad_sample_count": record.bad_sample_count,
        "bad_samples": [
            dict(zip(("index", "key", "file", "cause"), bad, strict=True))
            for bad in list(record.bad_samples)
        ],
    }
