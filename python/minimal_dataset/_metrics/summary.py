"""A pass's counts as plain JSON, with the stage to blame."""

from __future__ import annotations

from collections import Counter
from typing import Any

from minimal_dataset._metrics.queue import STATS
from minimal_dataset._metrics.record import PassRecord, queue_area
from minimal_dataset._metrics.verdict import judge

VERSION = 1
_SECOND = 1e9


def _stage(count: int, total: int, p50: int, p99: int) -> dict[str, Any]:
    return {
        "count": count,
        "total": total / _SECOND,
        "mean": total / max(count, 1) / _SECOND,
        "p50": p50 / _SECOND,
        "p99": p99 / _SECOND,
    }


def _queue(
    size: int, capacity: int, peak: int, mean: float, time_full: int, time_empty: int
) -> Any:
    values = (size, capacity, mean, peak, time_full / _SECOND, time_empty / _SECOND)
    return dict(zip(STATS, values, strict=True))


def _workers(record: PassRecord, counters: dict[str, Any], elapsed: int) -> list[dict[str, Any]]:
    counts: list[Any] = [(each["samples"], each["busy"]) for each in counters["workers"]]
    if record.processes or record.is_python_alone:
        counts = list(record.python_workers)
    elif record.python_workers:  # each has a thread in C and one in Python, which take turns
        both = zip(counts, record.python_workers, strict=True)
        counts = [(samples, busy + python[1]) for (samples, busy), python in both]
    return [
        {"samples": samples, "busy": busy / _SECOND, "idle": max(elapsed - busy, 0) / _SECOND}
        for samples, busy in counts
    ]


def _deferred(tally: Counter[tuple[str, str]]) -> dict[str, Any]:
    topics: dict[str, Any] = {"not_deferred": {}, "ended_by": {}, "calls": {}, "left_off": {}}
    for (topic, name), count in tally.most_common():
        topics.get(topic, {})[name] = count
    return {"images": tally["images", ""], **topics, "left_off": sorted(topics["left_off"])}


def _slowest_stage(record: PassRecord, summary: dict[str, Any]) -> str:
    """Threads beyond the cores only queue for them, which must not count against their stage."""
    if record.is_python_alone:
        return "python"
    workers = max(record.workers or 0, 1)
    times = {name: summary["stages"][name]["total"] for name in ("decode", "transform", "python")}
    most = min(workers, summary["cores"]) * summary["seconds"]
    in_c = times["decode"] + times["transform"]
    for name in ("decode", "transform"):
        times[name] *= min(most / in_c, 1) if in_c else 0
    # The calling thread works alone, so its time counts for each of the workers.
    times["python"] = min(times["python"] * (workers if record.is_python_inline else 1), most)
    times = {"storage": summary["storage"]["starved"], **times}
    return max(times, key=times.__getitem__)


def summarise(record: PassRecord) -> dict[str, Any]:
    counters = record.read_counters()
    now = record.mark(counters)
    elapsed, queues = now.elapsed, counters["queues"]
    process_cpu = sum(busy for _, busy in record.python_workers) if record.processes else 0
    summary = {
        "version": VERSION,
        "epoch": record.epoch,
        "rank": record.rank,
        "samples": now.samples,
        "batches": record.batches,
        "seconds": elapsed / _SECOND,
        "first_batch_seconds": (record.first_wait or now.waited) / _SECOND,
        "samples_per_second": now.samples * _SECOND / elapsed if elapsed else 0.0,
        "wait_fraction": now.waited / elapsed if elapsed else 0.0,
        "num_workers": record.workers,
        "cores": record.cores,
        "cpu_seconds": {
            "fetch": counters["fetch_cpu"] / _SECOND,
            "workers": counters["work_cpu"] / _SECOND,
            "python": (counters["python_cpu"] + process_cpu) / _SECOND,
        },
        "stages": {name: _stage(**stage) for name, stage in counters["stages"].items()},
        "queues": {name: _queue(**queues[name]) for name in ("staging", "batch")},
        "workers": _workers(record, counters, elapsed),
        "storage": {
            **counters["traffic"],
            "blocked": counters["blocked"] / _SECOND,
            "starved": queue_area(counters, "starved") / _SECOND,
        },
        "sources": [
            {
                "samples": samples,
                "share": samples / max(sum(record.source_samples), 1),
                "wait": record.counters.source_wait(source) / _SECOND,
            }
            for source, samples in enumerate(record.source_samples)
        ],
        "jpeg": {
            "own": counters["counters"]["own_jpeg"],
            "libjpeg": counters["counters"]["libjpeg"],
        },
        "deferred": _deferred(record.deferred),
        "fetch_threads": counters["fetch_threads"],
        "peak_bytes": counters["peak_bytes"],
        "timeline": record.timeline.intervals(now),
        "bad_sample_count": record.bad_sample_count,
        "bad_samples": [bad._asdict() for bad in list(record.bad_samples)],
    }
    return summary | judge(summary, record, _slowest_stage(record, summary))
