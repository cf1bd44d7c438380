"""Read and decode every sample, and list the bad ones.

The exit status is 1 if there are any.
"""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from typing import Any

from torch.utils.data import Subset

from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._errors import FormatError, SampleError
from minimal_dataset._loading.loader import DataLoader
from minimal_dataset._progress import Progress
from minimal_dataset.tools.cli import _common

# A loader reads many samples at once, and stops at damage to their container. This many are then
# read one by one, to tell which of them it touches.
_READ_ALONE = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _common.add_source(parser)


def _streamed(dataset: BaseDataset, start: int) -> Iterator[Exception | None]:
    rest = Subset(dataset, range(start, len(dataset))) if start else dataset
    loader: DataLoader[Any] = DataLoader(rest, batch_size=None, distributed=False, seed=0)
    with contextlib.closing(loader):
        samples = iter(loader)
        for _ in range(start, len(dataset)):
            try:
                next(samples)
            except SampleError as error:
                yield error
            except FormatError:
                return
            else:
                yield None


def _read_alone(dataset: BaseDataset, index: int) -> Exception | None:
    try:
        dataset[index]
    except (SampleError, FormatError) as error:
        return error
    return None


def _outcomes(dataset: BaseDataset) -> Iterator[Exception | None]:
    done = 0
    while done < len(dataset):
        for outcome in _streamed(dataset, done):
            done += 1
            yield outcome
        for index in range(done, min(done + _READ_ALONE, len(dataset))):
            done += 1
            yield _read_alone(dataset, index)


def bad_samples(dataset: BaseDataset) -> list[dict[str, Any]]:
    """The index, key, file and cause of each. Damage to a container names its file in the cause."""
    found = []
    with Progress() as progress:
        for index, error in enumerate(_outcomes(dataset)):
            progress.update("verifying", index, len(dataset))
            if error:
                facts = error if isinstance(error, SampleError) else SampleError(str(error))
                found.append(
                    {"index": index, "key": facts.key, "file": facts.file, "cause": facts.cause}
                )
    return found


def describe(bad: dict[str, Any]) -> str:
    place = f" ({bad['key']}) in {bad['file']}" if bad["file"] else ""
    return _common.printable(f"sample {bad['index']}{place}: {bad['cause']}")


def run(arguments: argparse.Namespace) -> _common.Result:
    dataset = _common.open_source(arguments)
    bad = bad_samples(dataset)
    summary = f"{len(dataset):,} samples, " + (f"{len(bad):,} bad" if bad else "all good")
    facts = {"samples": len(dataset), "bad_samples": bad}
    return _common.Result(facts, "\n".join([*map(describe, bad), summary]), int(bool(bad)))
