"""Copy a dataset into a new one, with no re-encoding.

The copy appears whole, or not at all. It has every field of the source, unless --fields, --labels,
--max-samples or --skip-bad is given; then it has the fields that a loader would give.
"""

from __future__ import annotations

import argparse
import re
import warnings
from typing import Any

from torch.utils.data import Subset

from minimal_dataset import pack
from minimal_dataset._data.labels import splits
from minimal_dataset._data.sources import without_secrets
from minimal_dataset._metrics.units import printable, size_text, time_text
from minimal_dataset._store.output import SHARD_SIZE, WRITTEN_FORMATS, location
from minimal_dataset.tools.cli import _arguments, verify
from minimal_dataset.tools.cli._result import Result
from minimal_dataset.tools.timing import Stopwatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_source(parser, format_option="--source-format")
    add = parser.add_argument
    add("dest", metavar="DEST", help="a folder, here or remote")
    add(
        "--format",
        choices=WRITTEN_FORMATS,
        default="parquet",
        help="the copy's; parquet by default",
    )
    add("--shard-size", type=_arguments.size, default=SHARD_SIZE, metavar="SIZE", help="512MB")
    add("--shuffle", action="store_true", help="store the samples in a random order")
    add("--seed", type=int, default=0, help="decides that order")
    add("--skip-bad", action="store_true", help="decode every sample first, and leave out bad ones")
    add("--overwrite", action="store_true", help="replace an earlier pack in DEST")


def _source(arguments: argparse.Namespace) -> tuple[Any, list[dict[str, Any]]]:
    """And the bad samples that it leaves out."""
    if arguments.skip_bad:
        dataset = _arguments.open_source(arguments)
        skipped = verify.bad_samples(dataset)
        bad = {sample["index"] for sample in skipped}
        return Subset(dataset, [i for i in range(len(dataset)) if i not in bad]), skipped
    if arguments.fields or arguments.labels or arguments.max_samples is not None:
        return _arguments.open_source(arguments), []
    splits.check(table := _arguments.open_table(arguments), _arguments.source(arguments))
    return table, []


def run(arguments: argparse.Namespace) -> Result:
    watch = Stopwatch()
    try:
        source, skipped = _source(arguments)
    except ValueError as error:  # here --format is the copy's
        raise ValueError(
            re.sub(r'format=(?:"(\w+)")?', r"--source-format \1", str(error))
        ) from None
    pack(
        source,
        arguments.dest,
        arguments.format,
        shard_size=arguments.shard_size,
        shuffle=arguments.shuffle,
        seed=arguments.seed,
        overwrite=arguments.overwrite,
        storage_options=_arguments.storage_options(arguments),
    )
    seconds = watch.seconds
    with warnings.catch_warnings(action="ignore"):
        copy = _arguments.open_table(arguments, location(arguments.dest))
    size = sum(file.size for file in copy.files)
    facts = {
        "dest": without_secrets(arguments.dest),
        "format": copy.format,
        "samples": copy.length,
        "bytes": size,
        "seconds": seconds,
        "skipped": skipped,
    }
    text = (
        f"Packed {copy.length:,} samples into {facts['dest']} as {copy.format}: "
        f"{size_text(size)} in {time_text(seconds)}"
    )
    lines = [*map(verify.describe, skipped), printable(text)]
    return Result(facts, "\n".join(lines))
