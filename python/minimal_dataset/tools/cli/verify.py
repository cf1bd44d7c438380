"""Read and decode every sample, and list the bad ones.

The exit status is 1 if there are any.
"""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import Subset

from minimal_dataset import BaseDataset, DataLoader, FormatError, SampleError
from minimal_dataset._metrics.units import printable
from minimal_dataset._progress import Progress
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result

# A loader reads many samples at once, and stops at damage to their container. This many are then
# read one by one, to tell which of them it touches.
_READ_ALONE = 4096

add_arguments = _arguments.add_source


def _error_of(read: Callable[[Any], object], argument: object) -> Exception | None:
    try:
        read(argument)
    except (SampleError, FormatError) as error:
        return error
    return None


def _outcomes(dataset: BaseDataset) -> Iterator[Exception | None]:
    done, total = 0, len(dataset)
    while done < total:
        rest = Subset(dataset, range(done, total)) if done else dataset
        loader: DataLoader[Any] = DataLoader(rest, batch_size=None, distributed=False, seed=0)
        with contextlib.closing(loader):
            samples = iter(loader)
            while done < total and not isinstance(error := _error_of(next, samples), FormatError):
                done += 1
                yield error
        for index in range(done, min(done + _READ_ALONE, total)):
            done += 1
            yield _error_of(dataset.__getitem__, index)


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
    where = f" ({bad['key']}) in {bad['file']}" if bad["file"] else ""
    return printable(f"sample {bad['index']}{where}: {bad['cause']}")


def run(arguments: argparse.Namespace) -> Result:
    dataset = _arguments.open_source(arguments)
    bad = bad_samples(dataset)
    summary = f"{len(dataset):,} samples, " + (f"{len(bad):,} bad" if bad else "all good")
    facts = {"samples": len(dataset), "bad_samples": bad}
    return Result(facts, "\n".join([*map(describe, bad), summary]), int(bool(bad)))
