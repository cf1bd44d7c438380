"""The formats beside each other, and beside their usual libraries."""

from __future__ import annotations

import argparse
import ctypes
import functools
import gc
import shutil
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import contenders
import inputs
import torch
from harness import CORES, first_epoch, own_memory, timing, whole_epochs
from tables import median_rate, print_header, print_row, ratio
from usual_files import READERS, WRITERS
from workloads import WORKLOADS

import minimal_dataset as md

_MILLION = 1_000_000
_TUNING_SECONDS = 0.4

Maker = Callable[[], Iterable[Any]]


def _copy(folder: Path, format: str, writer: str) -> Path:
    """The images in one format, made once: by its usual library, or by `pack`."""
    dest = folder.with_name(f"{folder.name}-formats") / f"{format}-{writer}"
    if writer == "usual" and format == "folder":
        return folder
    stamp, recipe = dest.with_suffix(".made"), folder.with_suffix(".made").read_text()
    if not stamp.exists() or stamp.read_text() != recipe:
        shutil.rmtree(dest, ignore_errors=True)
        dest.mkdir(parents=True)
        WRITERS[format](folder, dest) if writer == "usual" else md.pack(folder, dest, format)
        stamp.write_text(recipe)
    return dest


def _epochs(makers: Sequence[Maker], rounds: int) -> list[list[timing.Timing]]:
    """Of each maker's new loaders. They take turns, in this one process."""
    return whole_epochs([lambda make=make: first_epoch(make()) for make in makers], rounds)


def train(arguments: argparse.Namespace) -> None:
    """The `train` workload from each format."""
    folder = inputs.photos(arguments.images, arguments.scratch, *arguments.samples)
    for writer in arguments.writers:
        makers = [
            functools.partial(
                contenders.ours, WORKLOADS["train"], _copy(folder, name, writer), CORES
            )
            for name in arguments.formats
        ]
        if not arguments.rounds:
            continue
        results = [own[1:] for own in _epochs(makers, 1 + arguments.rounds)]
        fastest = max(results, key=median_rate)
        print_header(f"Files ({writer}) | Samples/s | Of the fastest")
        for name, own in zip(arguments.formats, results, strict=True):
            print_row(name, f"{median_rate(own):,.0f}", ratio(own, fastest))


def tables(arguments: argparse.Namespace) -> None:
    """The `train` workload from a frame and from Hugging Face's forms."""
    import datasets
    import pandas

    folder = inputs.photos(arguments.images, arguments.scratch, *arguments.samples)
    listed = md.ImageFolder(folder).samples
    frame = pandas.DataFrame(listed, columns=["path", "label"]).sample(frac=1, random_state=0)
    datasets.disable_progress_bars()
    saved = arguments.scratch / "saved-to-disk"
    shutil.rmtree(saved, ignore_errors=True)
    paths = datasets.Dataset.from_pandas(frame, preserve_index=False)
    paths = paths.rename_column("path", "image").cast_column("image", datasets.Image())
    paths.save_to_disk(saved)  # which takes the files' bytes in
    opened = {
        "Image folder": contenders.our_dataset(folder),
        "The same, with a frame": contenders.our_dataset(folder, metadata=frame),
        "`save_to_disk` folder": contenders.our_dataset(saved),
        "`Dataset`, shuffled": contenders.our_dataset(datasets.load_from_disk(saved).shuffle(0)),
        "`Dataset` of paths": contenders.our_dataset(paths),
    }
    makers = [functools.partial(contenders.our_loader, each, CORES) for each in opened.values()]
    if not arguments.rounds:
        return
    results = [own[1:] for own in _epochs(makers, 1 + arguments.rounds)]
    print_header("Source | Samples/s | Of the folder")
    for name, own in zip(opened, results, strict=True):
        print_row(name, f"{median_rate(own):,.0f}", ratio(own, results[0]))


def _our_reads(source: Path) -> Maker:
    return functools.partial(contenders.our_loader, md.open(source, decode=False))


def _their_reads(format: str, source: Path) -> tuple[int, Maker]:
    """At the best number of workers, which for cheap samples may be none."""
    dataset = READERS[format](source)
    shuffle = not isinstance(dataset, torch.utils.data.IterableDataset)

    def make(workers: int) -> Iterable[Any]:
        return contenders.torch_loader(dataset, workers, shuffle=shuffle)

    counts = sorted({0, CORES, 2 * CORES})
    best = max(counts, key=lambda count: first_epoch(make(count), _TUNING_SECONDS).rate)
    return best, functools.partial(make, best)


def reads(arguments: argparse.Namespace) -> None:
    """Shuffled reads of the `tiny` images' stored bytes."""
    folder = inputs.tiny(arguments.images, arguments.scratch, *arguments.samples)
    print_header(
        "Format | Library, samples/s | Workers | Ours, its files | Faster by | Ours, packed "
        "| Faster by"
    )
    for name in arguments.formats:
        usual, packed = _copy(folder, name, "usual"), _copy(folder, name, "pack")
        makers = [_our_reads(usual), _our_reads(packed)]
        if not arguments.rounds:
            continue
        _epochs(makers, 1)
        workers, theirs = _their_reads(name, usual)
        base, *ours = _epochs([theirs, *makers], arguments.rounds)
        cells = [text for own in ours for text in (f"{median_rate(own):,.0f}", ratio(own, base))]
        print_row(name, f"{median_rate(base):,.0f}", workers, *cells)


def _million(scratch: Path, format: str, count: int) -> Path:
    """With ImageNet's classes and keys, and a few bytes for each image."""
    dest = scratch / f"index-{count}" / format
    if dest.exists():
        return dest
    if format != "parquet":
        md.pack(_million(scratch, "parquet", count), dest, format)
        return dest
    classes = [f"n{1440764 + 997 * number:08}" for number in range(1000)]
    with md.Writer(dest, classes=classes) as writer:
        for number in range(count):
            name = classes[number * len(classes) // count]
            key = f"{name}/{name}_{number * 7919 % 100_003}.JPEG"
            writer.write(
                {"__key__": key, "image": b"\xff\xd8\xff" * (1 + number % 50), "label": name}
            )
    return dest


def _opening(source: Path, cache: Path, **options: Any) -> tuple[float, int]:
    """The seconds until a sample has been read, and the memory that the dataset then holds."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    before, watch = own_memory("VmRSS"), timing.Stopwatch()
    dataset = md.open(source, decode=False, cache_dir=cache, **options)
    dataset[len(dataset) // 2]
    return watch.seconds, own_memory("VmRSS") - before


def index(arguments: argparse.Namespace) -> None:
    """The cost of opening a million samples."""
    (count,) = arguments.samples or [_MILLION]
    print_header(
        "Format | First open, s | Second open, s | Index file, bytes a sample | Memory, the same"
    )
    for name in arguments.formats:
        source, cache = _million(arguments.scratch, name, count), arguments.scratch / "index-cache"
        if not arguments.rounds:
            continue
        shutil.rmtree(cache, ignore_errors=True)
        first, _ = _opening(source, cache)
        later = [_opening(source, cache) for _ in range(arguments.rounds)]
        seconds, memory = map(statistics.median, zip(*later, strict=True))
        stored = sum(path.stat().st_size for path in cache.rglob("*.index"))
        sizes = (f"{size / count:.1f}" for size in (stored, memory))
        print_row(name, f"{first:.2f}", f"{seconds:.2f}", *sizes)


def long_table(arguments: argparse.Namespace) -> None:
    """The cost of opening a table of ten million rows, which name a million samples."""
    (count,) = arguments.samples or [_MILLION]
    source, cache = _million(arguments.scratch, "tar", count), arguments.scratch / "index-cache"
    keys = md.open(source, fields=["__key__"], cache_dir=cache)
    table = source.with_name("table.csv")
    if not table.exists():
        batches = md.DataLoader(keys, 4096)
        names = [name for (batch,) in batches for name in batch]
        with table.open("w") as file:
            file.write("file_name,label,score,caption\n")
            file.writelines(
                f"{names[row % count]},{row % 1000},{row % 997 / 8},a photo of thing {row}\n"
                for row in range(10 * count)
            )
    if not arguments.rounds:
        return
    shutil.rmtree(cache, ignore_errors=True)
    options = {"metadata": table, "fields": ["image", "label", "score", "caption"]}
    first, _ = _opening(source, cache, **options)
    peak = own_memory("VmHWM")
    later = [_opening(source, cache, **options) for _ in range(arguments.rounds)]
    seconds, memory = map(statistics.median, zip(*later, strict=True))
    print_header("File, MB | First open, s | Its peak, MB | Second open, s | Memory, bytes a row")
    sizes = (f"{size >> 20:,}" for size in (table.stat().st_size, peak))
    print_row(next(sizes), f"{first:.1f}", next(sizes), f"{seconds:.2f}", memory // (10 * count))


def main() -> None:
    parts = {part.__name__: part for part in (train, tables, reads, index, long_table)}
    parser = inputs.argument_parser(__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=parts, default=list(parts))
    add("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    add(
        "--writers",
        nargs="+",
        choices=("usual", "pack"),
        default=("usual", "pack"),
        help="of train",
    )
    add("--rounds", type=int, default=5, help="0 only makes the inputs")
    add("--samples", type=int, nargs=1, default=[], help="fewer than the usual, for a quick look")
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(f"\n### {parts[name].__doc__}\n", flush=True)
        parts[name](arguments)


if __name__ == "__main__":
    main()
