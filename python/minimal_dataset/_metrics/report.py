"""A summary as text for a person."""

from __future__ import annotations

import textwrap
from typing import Any

from minimal_dataset._metrics.units import count_text, printable, size_text, time_text

NO_BATCH = "No batch has been delivered yet."
STAGE_TIMES = ("total", "mean", "p50", "p99")
_WIDTH = 80
_BAD_SAMPLES_SHOWN = 3
_NAMES_SHOWN = 3
_LONGEST_BAD_SAMPLE = 2 * _WIDTH - 8
BLAMED = {
    "storage": "reading from storage",
    "decode": "decoding",
    "transform": "transforms",
    "python": "Python code",
    "consumer": "the loop that takes the batches",
}


def wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False)


def verdict(summary: dict[str, Any]) -> tuple[str, str]:
    """The finding, and what to do about it."""
    waited = f"Training waited for data {summary['wait_fraction']:.0%} of the time"
    advice, gain = summary["advice"], summary["possible_speedup"]
    if summary["bottleneck"] == "consumer":
        return f"{waited}.", f"{advice} A faster one could gain at most {gain - 1:.1%}."
    finding = f"{waited}, because of {BLAMED[summary['bottleneck']]}."
    first = summary["first_batch_seconds"]
    if summary["batches"] > 1 and first > summary["wait_fraction"] * summary["seconds"] / 2:
        advice = f"Most of that was for the first batch, so a longer pass waits less. {advice}"
    if gain is None:
        return finding, f"{advice} The loop does no work of its own, so it would gain in full."
    return (
        finding,
        f"{advice} That could make training at most {gain:.{2 if gain < 2 else 1}f}x as fast.",
    )


def progress(summary: dict[str, Any]) -> str:
    return (
        f"Epoch {summary['epoch']}, rank {summary['rank']}: "
        f"{count_text(summary['samples'], 'sample')} in {time_text(summary['seconds'])}, "
        f"{summary['samples_per_second']:,.0f} a second"
    )


def _workers(summary: dict[str, Any]) -> str:
    workers, seconds = summary["workers"], summary["seconds"]
    busy = sum(worker["busy"] for worker in workers) / len(workers) / seconds
    return f"{summary['num_workers'] or 'the calling thread'}, busy {min(busy, 1):.0%} of the time"


def _queue(queue: dict[str, Any], seconds: float, unit: str) -> str:
    full, empty = (min(queue[key] / seconds, 1) for key in ("time_full", "time_empty"))
    return f"{queue['occupancy']:,.1f} {unit} on average; full {full:.0%}, empty {empty:.0%}"


def _storage(summary: dict[str, Any]) -> str:
    storage = summary["storage"]
    parts = [f"{size_text(storage['bytes'])} in {count_text(storage['requests'], 'read')}"]
    parts.append(count_text(summary["fetch_threads"], "thread"))
    if storage["retries"]:
        parts.append(count_text(storage["retries"], "retry", "retries"))
    if storage["cache_hits"]:
        parts.append(count_text(storage["cache_hits"], "cache hit"))
    return ", ".join(parts)


def _commonest(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in [*counts.items()][:_NAMES_SHOWN])


def deferred_text(deferred: dict[str, Any]) -> str:
    """Empty if no worker process met Pillow."""
    parts, others = [], deferred["not_deferred"]
    if opened := deferred["images"] + sum(others.values()):
        parts.append(f"{deferred['images']:,} of {count_text(opened, 'image')}")
    if deferred["ended_by"]:
        parts.append(f"pixels first needed by {_commonest(deferred['ended_by'])}")
    if others:
        parts.append(f"Pillow decoded {_commonest(others)}")
    if deferred["calls"]:
        parts.append(f"{count_text(sum(deferred['calls'].values()), 'call')} made in C")
    if deferred["left_off"]:
        parts.append(f"left off, as this Pillow differs: {', '.join(deferred['left_off'])}")
    return printable("; ".join(parts))


def facts(summary: dict[str, Any]) -> dict[str, str]:
    """What is known of the pass, by topic."""
    seconds, cpu = summary["seconds"], sum(summary["cpu_seconds"].values())
    lines = {"First batch": f"after {time_text(summary['first_batch_seconds'])}"}
    if summary["workers"]:
        lines["Workers"] = _workers(summary)
    # Workers are ahead of what was delivered.
    made = max(summary["samples"], sum(worker["samples"] for worker in summary["workers"]))
    if cpu and made:
        lines["CPU"] = (
            f"{time_text(cpu / made)} a sample; {cpu / seconds:.2f} of "
            f"{count_text(summary['cores'], 'core')}"
        )
    if summary["fetch_threads"] or summary["storage"]["requests"]:
        lines["Storage"] = _storage(summary)
    for number, source in enumerate(summary.get("sources", ())):
        lines[f"Source {number}"] = (
            f"{count_text(source['samples'], 'sample')}, {source['share']:.1%}; "
            f"workers waited {time_text(source['wait'])} for its reads"
        )
    for name, unit in (("staging", "samples"), ("batch", "batches")):
        if summary["queues"][name]["capacity"]:
            lines[f"{name.title()} queue"] = _queue(summary["queues"][name], seconds, unit)
    if any(summary["jpeg"].values()):
        lines["JPEG"] = "{own:,} by our decoder, {libjpeg:,} by libjpeg-turbo".format(
            **summary["jpeg"]
        )
    if "deferred" in summary and (text := deferred_text(summary["deferred"])):
        lines["Deferred"] = text
    if summary["bad_sample_count"]:
        lines["Bad samples"] = f"{summary['bad_sample_count']:,}"
    return lines


def _bad_sample(bad: dict[str, Any]) -> str:
    text = printable(f"{bad['file']}: sample {bad['index']}: {bad['cause']}")
    return text if len(text) <= _LONGEST_BAD_SAMPLE else f"...{text[-_LONGEST_BAD_SAMPLE:]}"


def report(summary: dict[str, Any]) -> str:
    if not summary["batches"]:
        return NO_BATCH
    finding, advice = verdict(summary)
    lines = [finding, wrapped(advice), "", progress(summary)]
    lines.append(f"{'Stage':<10}{'count':>12}" + "".join(f"{key:>11}" for key in STAGE_TIMES))
    for name, stage in summary["stages"].items():
        if stage["count"]:
            times = "".join(f"{time_text(stage[key]):>11}" for key in STAGE_TIMES)
            lines.append(f"{name:<10}{stage['count']:>12,}{times}")
    lines += ["", *(f"{topic + ':':<15}{text}" for topic, text in facts(summary).items())]
    lines += [f"  {_bad_sample(bad)}" for bad in summary["bad_samples"][:_BAD_SAMPLES_SHOWN]]
    return "\n".join(lines)
