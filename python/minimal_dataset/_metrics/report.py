"""A summary as text for a person."""

from __future__ import annotations

from typing import Any

from minimal_dataset._metrics.units import size_text, time_text

_BAD_SAMPLES_SHOWN = 3
_ADVICE = {
    "storage": "Reading is the slowest stage: use faster storage, or a cache_dir for remote data.",
    "decode": "Decoding is the slowest stage: give the job more cores, or store smaller images.",
    "transform": "Transforms are the slowest stage: give the job more cores.",
    "python": "Python code is the slowest stage: explain() says what keeps it out of C.",
    "consumer": "The loader keeps up.",
}


def report(summary: dict[str, Any]) -> str:
    if not summary["batches"]:
        return "No batch has been delivered yet."
    storage, workers = summary["storage"], summary["workers"]
    busy = sum(worker["busy"] for worker in workers) / len(workers) / summary["seconds"]
    lines = [
        f"Training waited for data {summary['wait_fraction']:.0%} of the time. "
        + _ADVICE[summary["bottleneck"]],
        f"Epoch {summary['epoch']}: {summary['samples']:,} samples in "
        f"{time_text(summary['seconds'])}, {summary['samples_per_second']:,.0f} a second",
        "",
        f"{'Stage':<10}{'count':>12}{'total':>11}{'mean':>11}{'p50':>11}{'p99':>11}",
    ]
    for name, stage in summary["stages"].items():
        if stage["count"]:
            times = "".join(f"{time_text(stage[k]):>11}" for k in ("total", "mean", "p50", "p99"))
            lines.append(f"{name:<10}{stage['count']:>12,}{times}")
    lines += [
        "",
        f"Workers: {len(workers)}, busy {min(busy, 1):.0%} of the time",
        f"Storage: {size_text(storage['bytes'])} in {storage['requests']:,} reads",
    ]
    own, libjpeg = summary["jpeg"]["own"], summary["jpeg"]["libjpeg"]
    if own or libjpeg:
        lines.append(f"JPEG: {own:,} by our decoder, {libjpeg:,} by libjpeg-turbo")
    if summary["bad_samples"]:
        lines.append(f"Bad samples: {summary['bad_sample_count']:,}")
        shown = summary["bad_samples"][:_BAD_SAMPLES_SHOWN]
        lines += [f"  {bad['file']!r}, sample {bad['index']}: {bad['cause']}" for bad in shown]
    return "\n".join(lines)
