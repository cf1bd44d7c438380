"""Say whether loading would keep a GPU waiting, and why.

It loads SOURCE as fast as it can. With --gpu or --step-ms it also feeds a simulated model, and says
how many such GPUs this machine could feed. Where SOURCE is a loader's metrics_dir, it sums up that
job's ranks and names the slowest.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import warnings
from pathlib import Path
from typing import Any

import torch

from minimal_dataset import BaseDataset, DataLoader, DataWarning, DummyModel
from minimal_dataset._data.annotations import default_fields
from minimal_dataset._data.dataset import label_of, reader_of
from minimal_dataset._data.shapes import flatten
from minimal_dataset._data.sources import is_url
from minimal_dataset._metrics import files, ranks, thumbnails
from minimal_dataset._metrics.overlays import Overlays
from minimal_dataset._metrics.page import page
from minimal_dataset._metrics.report import BLAMED, report, wrapped
from minimal_dataset._metrics.units import count_text, printable, time_text
from minimal_dataset._progress import Progress
from minimal_dataset.tools.batches import batch_length
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text
from minimal_dataset.tools.timing import Stopwatch

_FEWEST_BATCHES = 6  # are taken, however long they take
_SHORTEST_PASS = 64  # batches; a smaller dataset is repeated, or its start would be all there is
_MOST_REPEATS = 256
_RANKS_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_workload(parser)
    step, add = parser.add_mutually_exclusive_group().add_argument, parser.add_argument
    step("--gpu", help="simulate this GPU, such as H100 or H200; calibrate others")
    step("--step-ms", type=_arguments.duration, metavar="N", help="simulate a step of this length")
    add("--model", default="resnet50", help="the model that the GPU trains (default: resnet50)")
    add("--delays", metavar="FILE", help="step times from `minimal-dataset calibrate`")
    add("--batch-size", type=_arguments.count, default=256, metavar="N", help="(default: 256)")
    add("--workers", type=int, metavar="N", help="(default: the cores that this process may use)")
    add("--seconds", type=_arguments.duration, default=5, help="for each run (default: 5)")
    add("--epoch", type=int, metavar="N", help="of a metrics_dir (default: the last whole one)")
    add("--html", metavar="FILE", help="write the report as a page, with charts and images")
    add("--trace", metavar="FILE", help="write a trace that Perfetto opens")


def _model(arguments: argparse.Namespace) -> DummyModel | None:
    if arguments.gpu is None and arguments.step_ms is None and arguments.delays is None:
        return None
    options = {name: getattr(arguments, name) for name in ("step_ms", "model", "delays")}
    return DummyModel(arguments.gpu, **options)


def _loader(
    dataset: Any, arguments: argparse.Namespace, **options: Any
) -> contextlib.closing[DataLoader[Any]]:
    options = {"batch_size": arguments.batch_size, "num_workers": arguments.workers} | options
    return contextlib.closing(
        DataLoader(dataset, shuffle=True, seed=0, on_error="replace", max_errors=None, **options)
    )


def _one_pass(
    loader: DataLoader[Any], is_remote: bool, seconds: float, model: DummyModel | None = None
) -> dict[str, Any]:
    """The summary of a pass that stands for the middle of a long epoch over data read once."""
    watch = Stopwatch(seconds)
    with contextlib.closing(iter(loader)) as batches, Progress() as progress:
        for count, batch in enumerate(batches, 1):
            if count >= _FEWEST_BATCHES and watch.is_over:
                break
            if model is not None:
                model(range(batch_length(batch))).sum().backward()
            progress.update("loading" if model is None else "simulating training", count, 0)
    if is_remote:
        loader.close()  # or the next pass would find its blocks in memory
    return loader.metrics.summary()


def _without_repeats(summary: dict[str, Any]) -> dict[str, Any]:
    bad = list({(one["file"], one["key"]): one for one in summary["bad_samples"]}.values())
    return summary | {"bad_samples": bad, "bad_sample_count": len(bad)}


def _capacity_text(facts: dict[str, Any], gpu: str) -> str:
    capacity, cores = facts["capacity"], count_text(facts["summary"]["cores"], "core")
    lines = [
        f"With nothing else to do, this machine ({cores}) loads "
        f"{capacity['samples_per_second']:,.0f} samples a second, limited by "
        f"{BLAMED[capacity['bottleneck']]}, at "
        f"{time_text(capacity['cpu_seconds_per_sample'])} of CPU each."
    ]
    if facts["step_ms"] is None:
        lines.append("Pass --gpu or --step-ms to see how many GPUs that feeds.")
    else:
        lines.append(
            f"A single {gpu} takes {facts['gpu_samples_per_second']:,.0f} a second "
            f"({time_text(facts['step_ms'] / 1000)} a step), so the machine could feed "
            f"{facts['gpus_fed']:,.{1 if facts['gpus_fed'] >= 1 else 2}f} of them. "
            f"Each needs {facts['cores_per_gpu']:.2f} cores for loading."
        )
    if facts["repeats"] > 1:
        lines.append("The data is small, so it was read several times over.")
    return " ".join(lines)


def _measure(dataset: BaseDataset, arguments: argparse.Namespace, model: DummyModel | None) -> Any:
    size = arguments.batch_size
    repeats = min(-(-_SHORTEST_PASS * size // len(dataset)), _MOST_REPEATS)
    data: Any = dataset if repeats == 1 else torch.utils.data.ConcatDataset([dataset] * repeats)
    storage_options = dict(arguments.storage_option)
    is_remote = is_url(reader_of(dataset).table.name) or bool(storage_options.get("remote"))
    with _loader(data, arguments, trace=arguments.trace) as loader:
        one_pass = functools.partial(_one_pass, loader, is_remote)
        if not is_remote:
            one_pass(0)  # the first batches pay for their memory
        simulated = None if model is None else one_pass(arguments.seconds, model)
        watch, passes = Stopwatch(), [one_pass(arguments.seconds)]
        while watch.seconds + passes[-1]["seconds"] < arguments.seconds:  # another pass fits
            passes.append(one_pass(arguments.seconds))
        samples, seconds = (sum(each[key] for each in passes) for key in ("samples", "seconds"))
        capacity = {
            "samples_per_second": samples / seconds,
            "cpu_seconds_per_sample": watch.cpu_seconds / samples,
            "bottleneck": passes[0]["bottleneck"],
        }
    summary = simulated or passes[0]
    step_ms = None if model is None else model.step_ms(size)
    rate = 1000 * size / step_ms if step_ms else None
    return {
        "summary": summary if repeats == 1 else _without_repeats(summary),
        "capacity": capacity,
        "repeats": repeats,
        "step_ms": step_ms or None,
        "gpu_samples_per_second": rate,
        "gpus_fed": rate and capacity["samples_per_second"] / rate,
        "cores_per_gpu": rate and capacity["cpu_seconds_per_sample"] * rate,
    }


def _thumbnails(dataset: BaseDataset, arguments: argparse.Namespace) -> dict[str, Any]:
    """For `page`: some images, and each one's key, and its label or its boxes."""
    reader = reader_of(dataset)
    if not reader.images:
        return {}
    has_boxes = any(output.kind == "boxes" for output in reader.outputs)
    leaves = flatten(default_fields(reader.table))[0] if has_boxes else dataset.fields
    fields = list(dict.fromkeys([*leaves, "__key__"]))
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # they have been given
        keyed = _arguments.open_workload(arguments, fields=fields)
        with _loader(keyed, arguments, batch_size=thumbnails.MOST_IMAGES) as loader:
            batch = next(iter(loader))
    images, columns = batch[min(reader_of(keyed).images)], [batch[fields.index("__key__")]]
    names = dict(enumerate(keyed.classes))

    def named(labels: Any) -> list[Any]:
        labels = labels.tolist() if isinstance(labels, torch.Tensor) else labels
        return [names.get(one, one) if type(one) is int else one for one in labels]

    if label_of(keyed) is not None:
        columns.insert(0, named(batch[label_of(keyed)]))
    overlays = Overlays(batch[1], list(map(named, batch[2]))) if has_boxes else Overlays()
    is_shown = isinstance(images, torch.Tensor) and images.dim() == 4 and images.shape[1] in (1, 3)
    captions = list(zip(*columns, strict=True))
    return {"images": images, "captions": captions, "overlays": overlays} if is_shown else {}


def _profile_data(arguments: argparse.Namespace, html: Path | None) -> Result:
    model = _model(arguments)
    dataset = _arguments.open_workload(arguments)
    facts = _measure(dataset, arguments, model)
    note = _capacity_text(facts, arguments.gpu or "GPU")
    if html:
        source = f"Data: {reader_of(dataset).table.name}, in batches of {arguments.batch_size:,}."
        text = page(facts["summary"], notes=[note, source], **_thumbnails(dataset, arguments))
        files.replace_file(html, text.encode())
    return Result(facts, f"{report(facts['summary'])}\n\n{wrapped(note)}")


def _profile_job(folder: Path, arguments: argparse.Namespace, html: Path | None) -> Result:
    for name in ("gpu", "step_ms", "delays", "trace"):
        if getattr(arguments, name) is not None:
            raise ValueError(
                f"{folder} is a metrics_dir, and --{name.replace('_', '-')} needs data"
            )
    job = ranks.sum_up(folder, arguments.epoch)
    slowest = next(summary for summary in job["ranks"] if summary["rank"] == job["slowest_rank"])
    notes, rows = ranks.sentences(job), ranks.rows(job)
    if html:
        files.replace_file(html, page(slowest, notes=notes, ranks=rows).encode())
    table = table_text(rows[: _RANKS_SHOWN + 1])
    if hidden := len(rows[_RANKS_SHOWN + 1 :]):
        table += f"\nand {hidden:,} more"
    return Result(job, "\n\n".join([wrapped(" ".join(notes)), table, report(slowest)]))


def run(arguments: argparse.Namespace) -> Result:
    html = None if arguments.html is None else files.writable(arguments.html, "a page")
    folder = Path(arguments.source[0]).expanduser()
    if len(arguments.source) == 1 and ranks.find(folder):
        result = _profile_job(folder, arguments, html)
    elif arguments.epoch is not None:
        raise ValueError(f"--epoch needs a metrics_dir, and {folder} holds no epoch's summary")
    else:
        result = _profile_data(arguments, html)
    if html is None:
        return result
    return Result(
        result.facts | {"page": str(html)}, f"{result.text}\n\nPage: {printable(str(html))}"
    )
