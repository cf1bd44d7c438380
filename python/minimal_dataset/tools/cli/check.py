"""Run a few batches through torch's loader and ours, and compare their speeds and samples.

SOURCE may also be MODULE:NAME, which names your dataset, your loader, or a function that
returns either.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader as TorchLoader
from torch.utils.data import Dataset

from minimal_dataset import _generators, _machine
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._loading.options import is_iterable
from minimal_dataset._metrics.monitor import count_samples
from minimal_dataset._unchanged.stand_in import StandIn
from minimal_dataset.tools import comparing
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text
from minimal_dataset.tools.sweep import baseline
from minimal_dataset.tools.timing import Stopwatch

_BATCH_SIZE = 32
_MOST_COMPARED_ALONE = 128


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_workload(parser)
    add = functools.partial(parser.add_argument, type=_arguments.count, metavar="N")
    add("--batches", default=40, help="to load (default: 40)")
    add("--batch-size", help=f"by default your loader's, else {_BATCH_SIZE}")
    add("--workers", help="for both loaders; by default one for each core")


class _Job(NamedTuple):
    dataset: Any
    is_ours: bool
    batch_size: int | None
    batches: int
    workers: int
    collate_fn: Any = None
    worker_init_fn: Any = None
    batch_sampler: Any = None  # the first batches of the user's own

    def start(self) -> Iterator[Any]:
        """On the same samples, with the same seeds, each time."""
        _generators.seed(0)
        order: dict[str, Any] = {"batch_size": self.batch_size}
        if self.batch_sampler:
            order = {"batch_sampler": self.batch_sampler}
        elif not is_iterable(self.dataset):
            count = self.batches * (self.batch_size or 1)
            order["sampler"] = torch.randperm(len(self.dataset))[:count].tolist()
        options = {"collate_fn": self.collate_fn, "worker_init_fn": self.worker_init_fn}
        loader = TorchLoader(self.dataset, num_workers=self.workers, **order, **options)
        if not self.is_ours:
            return itertools.islice(loader, self.batches)
        (stand_in := StandIn(loader)).follow(loader)
        return itertools.islice(stand_in.begin(loader), self.batches)

    def rate(self) -> float:
        return Stopwatch().time(_later(self), lambda batch: count_samples(batch) or 1).rate


def _later(job: _Job) -> Iterator[Any]:
    """So that its start is timed."""
    yield from job.start()


def _own(name: str, arguments: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The dataset, and how its loader batches it."""
    found = _arguments.imported(name)
    found = found() if callable(found) and not hasattr(found, "__getitem__") else found
    found = found if isinstance(found, Dataset) else getattr(found, "loader", found)
    if isinstance(found, TorchLoader):
        own = {
            each: getattr(found, each) for each in ("batch_size", "collate_fn", "worker_init_fn")
        }
        if not (found.batch_sampler is None or is_iterable(found.dataset) or arguments.batch_size):
            own["batch_sampler"] = list(itertools.islice(found.batch_sampler, arguments.batches))
        return found.dataset, own
    is_indexed = hasattr(found, "__getitem__") and not isinstance(found, dict | tuple | str)
    if not (is_indexed or is_iterable(found)):
        raise ValueError(f"{name} is a {type(found).__name__}, and not a dataset or a loader")
    return found, {}


def _is_random_in_c(dataset: Any) -> bool:
    native = Resolver(dataset).native
    return bool(native and native.is_random)


def _agreement(theirs: _Job, ours: _Job) -> tuple[bool | None, str]:
    """It takes the random steps out of the datasets, where those would run in C."""
    note = ""
    if _is_random_in_c(ours.dataset):
        for job in (theirs, ours):
            (resolver := Resolver(job.dataset)).resolve(False)
            for member in resolver.members:
                comparing.remove_random_steps(member)
        if _is_random_in_c(ours.dataset):
            return None, "not compared, since random steps make other draws in C"
        alone: dict[str, Any] = {
            "batch_size": 1,
            "batch_sampler": None,
            "batches": _MOST_COMPARED_ALONE,
        }
        theirs, ours = theirs._replace(**alone), ours._replace(**alone)
        note = " (without the random steps, which make other draws in C)"
    levels = comparing.difference(theirs.start(), ours.start())
    if not levels:
        return True, f"identical{note}"
    if comparing.difference(theirs.start(), theirs.start()):
        return None, "not compared, since two runs of torch's loader differ from each other"
    if levels <= comparing.MOST_LEVELS and Resolver(ours.dataset).native:
        return True, f"agree, to within {math.ceil(levels)} of 255 levels in a pixel{note}"
    return False, "DIFFERENT"


def run(arguments: argparse.Namespace) -> Result:
    settings = {"batch_size": _BATCH_SIZE, "workers": arguments.workers or _machine.cpu_share()}
    if len(arguments.source) == 1 and _arguments.is_importable(arguments.source[0]):
        dataset, own = _own(arguments.source[0], arguments)
        settings, for_torch, against = settings | own, dataset, "the same dataset"
    else:
        dataset = _arguments.open_workload(arguments)
        kind, for_torch = _arguments.open_baseline(arguments, dataset)
        against = baseline.DESCRIPTIONS[kind]
    settings["batch_size"] = arguments.batch_size or settings["batch_size"]
    theirs = _Job(for_torch, False, batches=arguments.batches, **settings)
    ours = theirs._replace(dataset=dataset, is_ours=True)
    warnings.filterwarnings("ignore", "This DataLoader will create")
    if not sum(1 for _ in ours.start()):  # which warms the caches for both
        raise ValueError("the dataset has no sample to load")
    slow, fast = theirs.rate(), ours.rate()
    agrees, verdict = _agreement(theirs, ours)
    facts = {"torch": slow, "ours": fast, "agree": agrees, "workers": theirs.workers}
    rows = [
        ("torch", f"{slow:,.0f} samples/s, with {against}"),
        ("minimal-dataset", f"{fast:,.0f} samples/s, {fast / slow:.2f} times that"),
        ("Samples", verdict),
    ]
    return Result(facts, table_text(rows, 2), int(agrees is False))
