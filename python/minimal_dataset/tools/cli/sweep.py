"""Measure our loader beside torch's, over batch sizes and worker counts.

It writes each row of a CSV file as it goes, draws it where matplotlib is installed, and recommends
a setting. Run it again to go on where it stopped. It needs the machine to itself.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minimal_dataset import BaseDataset, DataLoader, _machine
from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.view import View
from minimal_dataset._metrics.files import writable
from minimal_dataset._metrics.report import wrapped
from minimal_dataset._metrics.units import count_text, printable, size_text
from minimal_dataset._progress import Progress
from minimal_dataset.tools import memory
from minimal_dataset.tools.batches import batch_bytes, batch_length
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text
from minimal_dataset.tools.sweep import baseline, plot, results, trial
from minimal_dataset.tools.sweep.results import Row, Setup
from minimal_dataset.tools.sweep.trial import Figures, Setting
from minimal_dataset.tools.timing import Stopwatch

_BATCH_SIZES = [4, 8, 16, 32, 64, 128, 256, 512, 1024]
_WORKERS = [1, 2, 4, 8, 16, 32]
_OUR_BATCHES = 5  # in flight, or with the consumer
_TORCH_BATCHES = 3  # for each worker: two ahead, and the samples of one more
_USABLE_MEMORY = 0.8
_TRIED_SAMPLES = 8
_NOTES_SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_workload(parser)
    add, counts, duration = parser.add_argument, _arguments.counts, _arguments.duration
    add("--batch-sizes", type=counts, default=_BATCH_SIZES, metavar="A,B", help="(4,8,...,1024)")
    add("--workers", type=counts, default=_WORKERS, metavar="A,B", help="(1,2,...,32)")
    add("--seconds", type=duration, default=2.0, help="for each loader and setting (default: 2)")
    add("--time-limit", type=duration, metavar="SECONDS", help="begin no setting after this long")
    add("--output", default="sweep.csv", metavar="FILE", help="(default: sweep.csv)")
    add("--plot", metavar="FILE", help="a .png, .svg or .pdf (default: a .png beside the output)")


def _plot_path(arguments: argparse.Namespace, output: Path) -> Path | None:
    if arguments.plot is None and not plot.is_possible():
        return None
    if not plot.is_possible():
        raise ImportError(plot.HOW_TO_INSTALL)
    path = Path(arguments.plot or output.with_suffix(".png"))
    if path.suffix.lower() not in plot.KINDS:
        raise ValueError(f"{path}: a plot's name must end in {', '.join(plot.KINDS)}")
    if (path := writable(path, "a plot")) == output:
        raise ValueError(f"{path}: the plot would replace the rows; name another --output")
    return path


def _sample_bytes(dataset: BaseDataset) -> float:
    """Loading a few also shows a wrong transform here, rather than once in every trial."""
    loader: DataLoader[Any] = DataLoader(dataset, _TRIED_SAMPLES, num_workers=0)
    batch = next(iter(loader))
    loader.close()
    return batch_bytes(batch) / batch_length(batch)


def _measure(
    datasets: tuple[Any, Any], setting: Setting, seconds: float, sample_bytes: float
) -> Row:
    one_batch = sample_bytes * min(setting.batch_size, len(datasets[0]))
    contenders = (
        ("ours", trial.start_ours, _OUR_BATCHES),
        ("torch", trial.start_torch, _TORCH_BATCHES * setting.workers),
    )
    figures: dict[str, Figures] = {}
    notes = []
    for (name, start, batches), dataset in zip(contenders, datasets, strict=True):
        if (needed := batches * one_batch) > _USABLE_MEMORY * memory.free_bytes(name == "torch"):
            where = "memory and /dev/shm" if name == "torch" else "memory"
            notes.append(f"{name} was left out: it may need {size_text(needed)} of {where}")
            continue
        try:
            figures[name] = trial.measure(start, dataset, setting, seconds)
        except trial.TrialError as error:
            notes.append(f"{name} failed: {error}")
    return Row(setting, figures.get("ours"), figures.get("torch"), "; ".join(notes))


def _grid(title: str, rows: list[Row], text: Callable[[Row], str | None]) -> str:
    cells = {row.setting: text(row) for row in rows}
    sizes, counts = (sorted(set(values)) for values in zip(*cells, strict=True))
    lines = [[size, *(cells.get(Setting(size, n)) or "-" for n in counts)] for size in sizes]
    head = ["Batch size \\ workers", *counts]
    return f"{title}\n{table_text([head, *lines], text_columns=0)}"


def _recommendation(rows: list[Row], best: Row | None) -> str:
    if best is None or best.ours is None:
        return "No setting could be measured."
    size, workers = best.setting
    text = (
        f"Use num_workers={workers} and a batch_size from {size}: "
        f"{best.ours.samples_per_second:,.0f} samples a second in {best.ours.memory_mb:,.0f} MB, "
        "which is within 5% of the best."
    )
    if speeds := {row.setting: row.torch.samples_per_second for row in rows if row.torch}:
        size, workers = fastest = max(speeds, key=speeds.__getitem__)
        text += (
            f" That is {best.ours.samples_per_second / speeds[fastest]:.1f}x torch's best, "
            f"{speeds[fastest]:,.0f} with {count_text(workers, 'worker')} and batches of {size}."
        )
    return text


def _text(rows: list[Row], setup: Setup, best: Row | None) -> list[str]:
    parts = [
        _grid("Samples a second", rows, lambda r: r.ours and f"{r.ours.samples_per_second:,.0f}"),
        _grid("Speed-up over torch", rows, lambda r: f"{r.speedup:.1f}x" if r.speedup else None),
    ]
    notes = [
        f"Batch size {row.setting.batch_size}, {count_text(row.setting.workers, 'worker')}: "
        + printable(row.note)
        for row in rows
        if row.note
    ]
    if len(notes) > _NOTES_SHOWN:
        notes[_NOTES_SHOWN:] = [f"The CSV file has {len(notes) - _NOTES_SHOWN} more such notes."]
    about = (
        f"On {count_text(setup.cores, 'core')}. torch's loader ran "
        f"{baseline.DESCRIPTIONS[setup.torch_dataset]}."
    )
    return [*parts, "\n".join([wrapped(about), *notes]), wrapped(_recommendation(rows, best))]


def _prepare(arguments: argparse.Namespace) -> tuple[Setup, tuple[Any, Any]]:
    dataset = _arguments.open_workload(arguments)
    name, for_torch = _arguments.open_baseline(arguments, dataset)
    work = [getattr(arguments, key) for key in ("transform", "size", "seconds")]
    identity = ascii([View([reader_of(dataset)], None).identity, dataset.fields, *work])
    workload = "w" + hashlib.sha256(identity.encode()).hexdigest()[:11]  # never taken for a number
    return Setup(_machine.cpu_share(), name, workload), (dataset, for_torch)


def run(arguments: argparse.Namespace) -> Result:
    watch = Stopwatch(arguments.time_limit or math.inf)
    output = writable(arguments.output, "a sweep")
    picture = _plot_path(arguments, output)
    setup, datasets = _prepare(arguments)
    done, sample_bytes = results.read(output, setup), _sample_bytes(datasets[0])
    wanted = [
        Setting(*pair) for pair in itertools.product(arguments.batch_sizes, arguments.workers)
    ]
    left = [setting for setting in wanted if setting not in done or done[setting].note]
    left.sort(key=done.__contains__)  # what has failed before is tried again last
    with Progress() as progress:
        for count, setting in enumerate(watch.until_over(left)):
            progress.update("sweeping", len(wanted) - len(left) + count, len(wanted))
            done[setting] = _measure(datasets, setting, arguments.seconds, sample_bytes)
            results.write(output, setup, done)

    rows = [done[setting] for setting in wanted if setting in done]
    best, remaining = results.recommend(rows), len(wanted) - len(rows)
    last = [f"Rows: {printable(str(output))}"]
    if picture and best and not remaining:
        plot.draw(picture, rows, setup.cores)
        last.append(f"Plot: {printable(str(picture))}")
    elif remaining:
        last.append(f"{count_text(remaining, 'setting')} to go: run the same command again.")
    elif best:
        last.append(f"No plot, since {plot.HOW_TO_INSTALL}.")
    facts = {
        "cores": setup.cores,
        "torch_dataset": setup.torch_dataset,
        "recommended": best and best.setting._asdict(),
        "remaining": remaining,
        "rows": [row.cells() for row in rows],
    }
    text = "\n\n".join([*_text(rows, setup, best), "\n".join(last)])
    return Result(facts, text, status=int(best is None))
