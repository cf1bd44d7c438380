"""One epoch of a job, from the summaries in its `metrics_dir`."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import Any

from minimal_dataset import _core
from minimal_dataset._errors import FormatError
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.report import BLAMED
from minimal_dataset._metrics.summary import VERSION, summarise
from minimal_dataset._metrics.units import count_text
from minimal_dataset._metrics.verdict import HARMLESS_WAIT

_RANKS_SHOWN = 8
_OPTIONAL = ("num_workers", "possible_speedup")


def find(folder: Path) -> dict[int, dict[int, Path]]:
    """Its summaries, by epoch and rank. Empty for anything else, such as a dataset."""
    found: dict[int, dict[int, Path]] = {}
    for path in folder.glob("epoch-*-rank-*.json"):
        if name := re.fullmatch(r"epoch-(\d+)-rank-(\d+)\.json", path.name):
            found.setdefault(int(name[1]), {})[int(name[2])] = path
    return found


def _is_like(value: Any, model: Any) -> bool:
    if isinstance(model, dict):
        return isinstance(value, dict) and all(
            key in value
            and (_is_like(value[key], model[key]) or (key in _OPTIONAL and not value[key]))
            for key in model
        )
    if isinstance(model, list):
        return isinstance(value, list) and all(_is_like(item, model[0]) for item in value)
    if isinstance(model, str):
        return isinstance(value, str)
    return type(value) in (int, float) and math.isfinite(value)


def _model() -> dict[str, Any]:
    """A summary with an item in each of its lists."""
    record = PassRecord()
    record.add_bad_samples([_core.BadSample(0, "", "", "")])
    summary = summarise(record)
    return summary | {"timeline": {key: [0.0] for key in summary["timeline"]}}


def _read(path: Path, model: dict[str, Any]) -> dict[str, Any]:
    try:
        summary = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path}: it is damaged, and may be deleted: {error}") from None
    if isinstance(summary, dict) and summary.get("version", VERSION) != VERSION:
        raise FormatError(
            f"{path}: it has version {summary['version']!r}, and only {VERSION} is known; "
            "upgrade minimal-dataset"
        )
    if not (
        _is_like(summary, model)
        and summary["bottleneck"] in BLAMED
        and len(set(map(len, summary["timeline"].values()))) == 1
        and min(summary["timeline"]["seconds"], default=0) > 0
        and min(summary["seconds"], summary["batches"]) > 0
    ):
        raise FormatError(f"{path}: it is not a loader's summary")
    return dict(summary)


def _slowest(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """Ranks that train together keep one pace, so the one that waits most holds the others up."""
    most_waiting = max(summaries, key=lambda summary: summary["wait_fraction"])
    if most_waiting["wait_fraction"] >= HARMLESS_WAIT:
        return most_waiting
    return min(summaries, key=lambda summary: summary["samples_per_second"])


def sum_up(folder: Path, epoch: int | None) -> dict[str, Any]:
    """Of that epoch, or else the last one that the most ranks have finished."""
    found = find(folder)
    if epoch is None:
        epoch = max(found, key=lambda number: (len(found[number]), number))
    if epoch not in found:
        raise ValueError(f"{folder}: no epoch {epoch}; it has {min(found)} to {max(found)}")
    model = _model()
    summaries = [_read(path, model) for _, path in sorted(found[epoch].items())]
    known = {rank for ranks in found.values() for rank in ranks}
    return {
        "epoch": epoch,
        "samples": sum(summary["samples"] for summary in summaries),
        "samples_per_second": sum(summary["samples_per_second"] for summary in summaries),
        "wait_fraction": sum(summary["wait_fraction"] for summary in summaries) / len(summaries),
        "slowest_rank": _slowest(summaries)["rank"],
        "missing_ranks": sorted(known - set(found[epoch])),
        "ranks": summaries,
    }


def sentences(job: dict[str, Any]) -> list[str]:
    lines = [
        f"Rank {job['slowest_rank']} is the slowest of {len(job['ranks']):,}. In epoch "
        f"{job['epoch']} they took {count_text(job['samples'], 'sample')}, "
        f"{job['samples_per_second']:,.0f} a second, and waited {job['wait_fraction']:.0%} of the "
        "time on average."
    ]
    if missing := job["missing_ranks"]:
        more = ", ..." if len(missing) > _RANKS_SHOWN else ""
        shown = ", ".join(map(str, missing[:_RANKS_SHOWN])) + more
        lines.append(f"This epoch has no summary from rank {shown}.")
    return lines


def rows(job: dict[str, Any]) -> list[tuple[str, ...]]:
    """A table with a head. The slowest rank comes first, and then those that waited most."""
    ordered = sorted(
        job["ranks"], key=lambda s: (s["rank"] != job["slowest_rank"], -s["wait_fraction"])
    )
    return [("Rank", "Samples", "A second", "Waited", "Bottleneck", "Bad samples")] + [
        (
            str(summary["rank"]),
            f"{summary['samples']:,}",
            f"{summary['samples_per_second']:,.0f}",
            f"{summary['wait_fraction']:.0%}",
            summary["bottleneck"],
            f"{summary['bad_sample_count']:,}",
        )
        for summary in ordered
    ]
