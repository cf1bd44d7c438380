"""How well the default shuffle mixes files that are stored in class order, and what that costs."""

from __future__ import annotations

import contextlib
import functools
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import inputs
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import webdataset
from contenders import our_dataset, our_loader
from harness import batch_size, in_new_process, own_memory, timing
from servers import serving
from tables import print_header, print_row, ratio
from workloads import BATCH_SIZE

import minimal_dataset  # noqa: F401, so that its memory is no part of the growth

CLASSES, RANKS, SHARDS = 100, 8, 8
UNIFORM = CLASSES * (1 - (1 - 1 / CLASSES) ** BATCH_SIZE)  # classes in a batch


class Kind(NamedTuple):
    write: Callable[[pa.Table, Path], object]  # into a folder
    is_remote: bool = False


def by_pyarrow(table: pa.Table, folder: Path, **options: Any) -> None:
    pq.write_table(table, folder / "0.parquet", **options)


def as_tars(table: pa.Table, folder: Path) -> None:
    rows = -(-len(table) // SHARDS)
    with webdataset.ShardWriter(f"{folder}/%d.tar", rows, verbose=0) as writer:
        for number, (image, label) in enumerate(zip(*table.columns, strict=True)):
            writer.write({"__key__": f"{number:06}", "jpg": image.as_py(), "cls": label.as_py()})


KINDS = {
    "pyarrow's defaults": Kind(by_pyarrow),
    "pyarrow, zstd": Kind(functools.partial(by_pyarrow, compression="zstd")),
    "DuckDB": Kind(lambda rows, to: duckdb.from_arrow(rows).to_parquet(f"{to}/0.parquet")),
    "Polars": Kind(lambda rows, to: polars.DataFrame(rows).write_parquet(to / "0.parquet")),
    "Row groups of 100, HTTP": Kind(functools.partial(by_pyarrow, row_group_size=100), True),
    "Tars, HTTP": Kind(as_tars, True),
}


def in_class_order(photos: Path) -> pa.Table:
    files = sorted(photos.glob("*/*"), key=lambda file: file.name)
    images = pa.array(list(map(inputs.distinct_bytes, files)), pa.large_binary())
    labels = [number * CLASSES // len(files) for number in range(len(files))]
    return pa.table({"image": images, "label": labels})


def mixing(labels: Sequence[int]) -> tuple[float, float]:
    """Classes in a batch as a share of a uniform shuffle's: in the worst ten, and in all."""
    starts = range(0, len(labels) - BATCH_SIZE + 1, BATCH_SIZE)
    shares = [len(set(labels[start : start + BATCH_SIZE])) / UNIFORM for start in starts]
    tens = (statistics.fmean(shares[i : i + 10]) for i in range(max(len(shares) - 9, 1)))
    return min(tens), statistics.fmean(shares)


def epoch(loader: Any) -> timing.Timing:
    return timing.Stopwatch().time(loader, batch_size)


def measure(name: str, source: str, photos: Path, scratch: Path, rounds: int) -> None:
    """Prints a row of the table. Nothing has been cached."""
    os.environ.update(TMPDIR=str(scratch / "copies"), XDG_CACHE_HOME=str(scratch / "cache"))
    before, watch, first, labels = own_memory("VmRSS"), timing.Stopwatch(), 0.0, list[int]()
    loader = our_loader(our_dataset(source), seed=0)
    for _, batch in loader:
        first = first or watch.seconds
        labels += batch.tolist()
    disk = sum(path.stat().st_size for path in scratch.glob("copies/*/*"))
    epoch(loader)
    peak = own_memory("VmHWM") - before  # of two epochs
    stored = sorted(labels)
    ranks = [
        our_loader(our_dataset(source), seed=0, rank=r, world_size=RANKS) for r in range(RANKS)
    ]
    shares = [mixing([stored[index] for index in rank.sampler]) for rank in ranks]
    folder = our_loader(our_dataset(photos))
    print_row(
        name,
        "{:.2f}, {:.2f}".format(*mixing(labels)),
        "{:.2f}, {:.2f}".format(*map(min, zip(*shares, strict=True))),
        f"{first:.1f}",
        f"{disk >> 20:,}",
        ratio(*timing.take_turns([lambda: epoch(loader), lambda: epoch(folder)], rounds)),
        f"{peak >> 20:,}",
    )


@contextlib.contextmanager
def source_of(kind: Kind, folder: Path) -> Iterator[str]:
    if not kind.is_remote:
        yield str(folder)
        return
    names = sorted(path.name for path in folder.iterdir())
    with serving(folder) as server:
        yield f"{server}/{names[0] if len(names) == 1 else '{' + ','.join(names) + '}'}"


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--samples", type=int, default=24_000, help="2.6 GB of ImageNet")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    arguments = parser.parse_args()
    photos = inputs.photos(arguments.images, arguments.scratch, arguments.samples)
    table = in_class_order(photos)
    print_header(
        f"Data | Mixing: worst ten, epoch | The worst of {RANKS} ranks | First batch, s "
        "| Extra disk, MB | Later epochs, of a folder's speed | Peak growth, MB"
    )
    for name in arguments.kinds:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            (folder := Path(scratch, "data")).mkdir()
            KINDS[name].write(table, folder)
            os.sync()
            with source_of(KINDS[name], folder) as source:
                in_new_process(measure, name, source, photos, folder.parent, arguments.rounds)


if __name__ == "__main__":
    main()
