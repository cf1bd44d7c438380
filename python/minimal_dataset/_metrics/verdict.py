"""Why training waited, what would help, and by how much at most."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.units import count_text, size_text, time_text

HARMLESS_WAIT = 0.05
_HARMLESS_START = 0.25  # the share of a pass that its first batch may take
_MOST = 0.75  # of some capacity, for it to count as used up
_SMALL_READ = 256 << 10
_IDLE_LOOP = 0.01  # a loop that takes less of the time than this trains nothing
_GIL_CORES = (0.7, 1.3)  # threads that use about one core between them take turns at the GIL


class Remedy(NamedTuple):
    cause: str
    advice: str
    most_gain: float = math.inf  # however little the training loop's own work takes


class _Figures:
    """Those of a summary that a verdict rests on."""

    def __init__(self, summary: dict[str, Any], record: PassRecord) -> None:
        self.summary = summary
        self.record = record
        self.seconds: float = summary["seconds"]
        self.waited: float = summary["wait_fraction"] * self.seconds
        self.own = self.seconds - self.waited  # the training loop's
        self.is_idle = self.own < _IDLE_LOOP * self.seconds
        self.cores: int = summary["cores"]
        self.workers: int | None = summary["num_workers"]
        self.cpu: float = sum(summary["cpu_seconds"].values())
        self.busy: float = sum(worker["busy"] for worker in summary["workers"])

    def keeps_up(self) -> bool:
        first = self.summary["first_batch_seconds"]
        if not self.waited or self.waited < HARMLESS_WAIT * self.seconds:
            return True
        is_steady = self.waited - first < HARMLESS_WAIT * (self.seconds - first)
        return bool(is_steady and first < _HARMLESS_START * self.seconds)


def _more_workers(it: _Figures, workers: int) -> Remedy:
    advice = (
        f"Raise num_workers from {workers} to {it.cores}: this process has "
        f"{count_text(it.cores, 'core')}."
    )
    if workers == 0:
        advice = f"With num_workers=0 nothing is loaded during a step: set it to {it.cores}."
        return Remedy("workers", advice, it.seconds / max(it.waited / it.cores, it.own))
    return Remedy("workers", advice, it.cores / workers)


def _more_cores(it: _Figures, otherwise: str) -> Remedy:
    has = f"It has {count_text(it.cores, 'core')}"
    if not it.is_idle and (needed := math.ceil(it.cpu / it.own)) > it.cores:
        has += f", and loading needs about {needed} to keep up"
    return Remedy("cores", f"Give this process more cores, or {otherwise}. {has}.")


def _crowded(it: _Figures) -> Remedy:
    advice = (
        f"Other threads or processes take the cores: loading got {it.cpu / it.seconds:.1f} of "
        f"{it.cores}. Give this process more, or lower torch.set_num_threads."
    )
    return Remedy("cores", advice)


def _for_storage(it: _Figures) -> Remedy:
    storage, fetch = it.summary["storage"], it.summary["stages"]["fetch"]
    if storage["blocked"] < fetch["total"] / 2:  # reads compute, or wait for a core
        return _more_cores(it, "store the data with `minimal-dataset pack`, which is cheap to read")
    size = storage["bytes"] / max(fetch["count"], 1)
    reads = f"Workers wait for reads of {size_text(size)} that take {time_text(fetch['mean'])}"
    if storage["retries"]:
        reads += f" ({count_text(storage['retries'], 'retry', 'retries')})"
    if (budget := it.record.memory_budget) and it.summary["peak_bytes"] > _MOST * budget:
        return Remedy("memory", f"{reads}. Raise memory_budget, so that more run at once.")
    advice = "Move the data to faster storage, or name a cache_dir if it is remote."
    if size < _SMALL_READ:
        advice += " `minimal-dataset pack` makes shards that can be read in large blocks."
    return Remedy("storage", f"{reads}. {advice}")


def _for_workers(it: _Figures, otherwise: str) -> Remedy:
    """Where the work is computing, and threads do not hinder each other."""
    workers = it.workers or 0
    running = min(workers, it.cores)
    full = it.summary["queues"]["batch"]["time_full"]
    if it.busy < _MOST * running * it.seconds and full > (1 - _MOST) * it.seconds:
        advice = "Workers rest on a full queue, which then runs dry: raise prefetch_factor."
        return Remedy("prefetch", advice)
    wanted = running * (it.seconds - full) - it.summary["storage"]["starved"]
    if it.cpu < _MOST * wanted:
        return _crowded(it)
    return _more_workers(it, workers) if workers < it.cores else _more_cores(it, otherwise)


def _for_python(it: _Figures) -> Remedy:
    is_ours, has_processes = not it.record.is_foreign, bool(it.record.processes)
    to_c = "move the work to C (explain() says what is not)" if is_ours else "use md.DataLoader"
    if it.workers is None:
        return Remedy("unknown", f"Give that loader more workers or cores, or {to_c}.")
    if it.workers == 0:
        return _more_workers(it, 0)._replace(most_gain=math.inf)  # the code may be waiting
    if it.record.is_python_inline:
        advice = f"Your Python code runs on the calling thread: pass num_workers={it.cores}."
        return Remedy("workers", advice)
    used = (it.cpu if has_processes else it.summary["cpu_seconds"]["python"]) / it.seconds
    running = min(it.workers, it.cores)
    if not has_processes and running > 1 and _GIL_CORES[0] < used < _GIL_CORES[1]:
        advice = (
            f"Python code gets {used:.1f} of {it.cores} cores, as threads that share the GIL do: "
            f"{to_c}, or leave out thread_safe=True, so that it runs in worker processes."
        )
        return Remedy("gil", advice)
    if (
        it.cpu < _MOST * running * it.seconds
        and it.record.queued() / 1e9 > it.seconds * running / 4
    ):
        return _crowded(it)
    if it.cpu < running * it.seconds / 2:
        advice = (
            f"The workers compute only {it.cpu / it.seconds / it.workers:.0%} of the time, so they "
            f"wait for storage or a lock. Raise num_workers above {it.workers}, or {to_c}."
        )
        return Remedy("workers", advice)
    return _more_workers(it, it.workers) if it.workers < it.cores else _more_cores(it, to_c)


# For each bottleneck.
_REMEDIES: dict[str, Callable[[_Figures], Remedy]] = {
    "consumer": lambda it: Remedy("none", "The loader keeps up."),
    "storage": _for_storage,
    "decode": lambda it: _for_workers(it, "store smaller images"),
    "transform": lambda it: _for_workers(it, "make smaller images, or leave them as uint8"),
    "python": _for_python,
}


def judge(summary: dict[str, Any], record: PassRecord, slowest_stage: str) -> dict[str, Any]:
    """The stage is blamed, unless the loader keeps up."""
    it = _Figures(summary, record)
    bottleneck = "consumer" if it.keeps_up() else slowest_stage
    remedy = _REMEDIES[bottleneck](it)
    gain = 1.0
    if it.seconds:
        gain = min(math.inf if it.is_idle else it.seconds / it.own, remedy.most_gain)
    return {
        "bottleneck": bottleneck,
        "cause": remedy.cause,
        "advice": remedy.advice,
        "possible_speedup": None if math.isinf(gain) else gain,
    }
