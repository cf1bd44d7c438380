"""Measure the six formats on your own storage.

It packs the samples in each format into a temporary folder under --dir, one format at a time, and
reads their stored bytes back with no decoding. The exit status is 1 if any read gave wrong bytes.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import itertools
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from minimal_dataset import BaseDataset, DataLoader, Error, pack
from minimal_dataset._data.dataset import label_of, reader_of
from minimal_dataset._data.outputs import VIRTUAL
from minimal_dataset._data.table import Containers, Table, shown_name
from minimal_dataset._metrics.units import size_text
from minimal_dataset._progress import Progress
from minimal_dataset._store.output import WRITTEN_FORMATS
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text
from minimal_dataset.tools.timing import Stopwatch, take_turns

_BATCH_SIZE = 128
_CONCURRENT_READERS = 16
_SHORTEST_TIMING = 0.2  # seconds, over which warm passes are repeated
_SPEEDS = ("sequential_cold", "sequential_warm", "random_cold", "random_warm")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_source(parser)
    add = parser.add_argument
    add("--dir", required=True, help="a folder on the storage to measure, with room for one copy")
    add("--rounds", type=int, default=3, metavar="N", help="timings to take the median of; 3")
    add(
        "--only",
        choices=WRITTEN_FORMATS,
        action="append",
        help="measure this format; may be repeated",
    )


def _evict(files: list[Path]) -> bool:
    """Drops them from the page cache, and says whether that worked, as far as can be told.

    It needs no privilege, and works on pages that are clean, as a finished pack's are.
    """
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with max(files[:100], key=os.path.getsize).open("rb", buffering=0) as file:
        try:
            return os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT) == 0
        except OSError:
            return True


def _loader(dataset: BaseDataset, **options: Any) -> contextlib.closing[DataLoader[Any]]:
    options |= {"seed": 0, "distributed": False}
    return contextlib.closing(DataLoader(dataset, _BATCH_SIZE, **options))


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return repr(value.tolist() if isinstance(value, torch.Tensor) else value).encode()


def _digests(dataset: BaseDataset, **options: Any) -> Iterator[tuple[int, int, bytes]]:
    """Each sample's index, and the size and the hash of its values."""
    with _loader(dataset, collate_fn=list, **options) as loader:
        samples = (sample for batch in loader for sample in batch)
        for index, sample in zip(list(loader.sampler), samples, strict=True):
            parts = list(map(_as_bytes, sample))
            digest = hashlib.sha1(b"\0".join(parts), usedforsecurity=False).digest()
            yield index, sum(map(len, parts)), digest


def _speed(dataset: BaseDataset, least_seconds: float, stacks: bool, shuffle: bool) -> float:
    """Of a new loader, over whole passes."""
    watch = Stopwatch(least_seconds)
    with _loader(dataset, shuffle=shuffle, collate_fn=None if stacks else list) as loader:
        batches = itertools.chain.from_iterable(watch.until_over(itertools.repeat(loader)))
        return watch.time(batches, lambda batch: len(batch[0] if stacks else batch)).rate


def _open_copy(work: Path, source: BaseDataset) -> BaseDataset:
    """With all its fields, in the source's order. A format may have renamed the image or label."""
    stored = [shown_name(name) for name in Table(Containers.of(work / "data", None, work)).fields]
    fields = [
        name if name in stored else "label" if number == label_of(source) else "image"
        for number, name in enumerate(source.fields)
    ]
    return BaseDataset(work / "data", fields=fields, decode=False, cache_dir=work)


def _measure(
    source: BaseDataset, expected: Sequence[bytes], format: str, work: Path, rounds: int
) -> dict[str, Any]:
    watch = Stopwatch()
    try:
        pack(source, work / "data", format)
    except (ImportError, ValueError) as error:
        # The format lacks its package, or cannot hold these fields.
        if isinstance(error, Error) or format not in ("lmdb", "msgpack", "folder"):
            raise
        return {"skipped": str(error)}
    facts: dict[str, Any] = {"pack_seconds": watch.seconds}
    files = [path for path in (work / "data").rglob("*") if path.is_file()]
    facts["bytes"] = sum(max(info.st_size, info.st_blocks * 512) for info in map(os.stat, files))

    # Arrays may differ in shape, and be null.
    stacks = not any(output.allows_null for output in reader_of(source).outputs)

    def cold_and_warm(shuffle: bool) -> list[float]:
        copy = _open_copy(work, source)
        facts["is_cold"] = _evict(files)
        return [_speed(copy, seconds, stacks, shuffle) for seconds in (0, _SHORTEST_TIMING)]

    orders = take_turns([lambda: cold_and_warm(False), lambda: cold_and_warm(True)], rounds)
    medians = (statistics.median(speeds) for runs in orders for speeds in zip(*runs, strict=True))
    facts |= zip(_SPEEDS, medians, strict=True)
    _evict(files)
    read = list(_digests(_open_copy(work, source), shuffle=True, num_workers=_CONCURRENT_READERS))
    right = {index for index, _, digest in read if digest == expected[index]}
    return facts | {"wrong_samples": len(expected) - len(right)}


def _row(format: str, facts: dict[str, Any]) -> list[str]:
    if "skipped" in facts:
        return [format, *["-"] * (len(_SPEEDS) + 2), "skipped"]
    wrong = facts["wrong_samples"]
    return [
        format,
        *(f"{float(f'{facts[name]:.3g}'):,.0f}" for name in _SPEEDS),
        size_text(facts["bytes"]),
        f"{facts['overhead']:+.1%}",
        f"{wrong:,} WRONG" if wrong else "right",
    ]


def _text(facts: dict[str, Any]) -> str:
    results = facts["formats"]
    rows = [
        ["", "Sequential", "", "Random", "", "", "", "Concurrent"],
        ["Format", "cold", "warm", "cold", "warm", "Size", "Overhead", "reads"],
        *(_row(format, result) for format, result in results.items()),
    ]
    lines = [
        f"Samples/s, for {facts['samples']:,} samples of {size_text(facts['bytes'])} in all",
        table_text(rows),
        *(
            f"{name}: {result['skipped']}"
            for name, result in results.items()
            if "skipped" in result
        ),
    ]
    if not all(result.get("is_cold", True) for result in results.values()):
        lines.append("This storage kept the files in memory, so the cold figures are warm ones.")
    return "\n".join(lines)


def run(arguments: argparse.Namespace) -> Result:
    if arguments.rounds < 1:
        raise ValueError("--rounds must be at least 1")
    if "://" in arguments.dir:
        raise ValueError("--dir must be a local or mounted folder")
    source = _arguments.open_source(arguments, decode=False)
    if not len(source) or set(VIRTUAL).intersection(source.fields):
        raise ValueError("the source must have samples, and only stored fields")
    _, sizes, expected = zip(*_digests(source), strict=True)
    os.makedirs(arguments.dir, exist_ok=True)
    results: dict[str, dict[str, Any]] = {}
    formats = list(dict.fromkeys(arguments.only or WRITTEN_FORMATS))
    with Progress() as progress:
        for done, format in enumerate(formats):
            progress.update(f"measuring {format}", done, len(formats))
            with tempfile.TemporaryDirectory(prefix=".formats-", dir=arguments.dir) as work:
                results[format] = _measure(source, expected, format, Path(work), arguments.rounds)
    for result in results.values():
        if "bytes" in result:
            result["overhead"] = result["bytes"] / max(sum(sizes), 1) - 1
    facts = {"samples": len(source), "bytes": sum(sizes), "formats": results}
    is_wrong = any(result.get("wrong_samples") for result in results.values())
    return Result(facts, _text(facts), int(is_wrong))
