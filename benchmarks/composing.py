"""Selections, mixtures and buckets: beside the plain loader, at scale, and beside Pillow's."""

from __future__ import annotations

import functools
import math
import os
import random
import shutil
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import inputs
from harness import CORES, Contender, in_new_process, own_memory, race, timing
from servers import serving
from slow_server import totals
from tables import median_rate, print_header, print_row, ratio
from workloads import BATCH_SIZE, MEAN, STD, WORKLOADS

PARTS = ("orders", "ranks", "rows", "pillow")
FORMATS = ("tar", "parquet", "pages")
SOURCES = 3
BUDGETS_IN_DATA = 4
BUCKET_BATCH = 32


class Run(NamedTuple):
    rate: float
    fetched: int


class Case(NamedTuple):
    name: str
    dataset: Any
    used: float  # the share of all the data's blocks that an epoch draws from
    baseline: int = 0  # the number of the case that it is compared with
    group_by: Any = None


def in_pages(folder: Path) -> None:
    """Rewrites Parquet files with compressed pages of 100 images, which can only be read whole."""
    import pyarrow.parquet

    (folder / "_MANIFEST").unlink()
    for number, file in enumerate(sorted(folder.iterdir())):
        table = pyarrow.parquet.read_table(file)
        file.unlink()
        pyarrow.parquet.write_table(table, folder / f"{number}.parquet", 100, use_dictionary=False)


def packed_sources(photos: Path, format: str) -> list[Path]:
    import minimal_dataset as md

    folders = [photos.with_name(f"{photos.name}-{format}") / str(i) for i in range(SOURCES)]
    if not all(folder.exists() for folder in folders):
        data = md.open(photos)
        order = random.Random(0).sample(range(len(data)), len(data))
        for i, folder in enumerate(folders):
            md.pack(data.select(order[i::SOURCES]), folder, format.replace("pages", "parquet"))
            if format == "pages":
                in_pages(folder)
        os.sync()
    return folders


def size_of(folders: list[Path]) -> int:
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir())


def served(folders: list[Path], server: str) -> list[str]:
    """The server lists no folder, but a pack has a manifest."""
    return [
        f"{server}/{folder.name}"
        + (
            ""
            if (folder / "_MANIFEST").exists()
            else f"/{{0..{len(os.listdir(folder)) - 1}}}.parquet"
        )
        for folder in folders
    ]


def aspects_of(data: Any) -> Any:
    sizes = data.column("__size__")
    return (8 * (sizes[:, 0] / sizes[:, 1]).log()).round().long()


def cases(sources: list[Any]) -> list[Case]:
    import torch

    import minimal_dataset as md
    from minimal_dataset import transforms as T
    from minimal_dataset._data.resolve import Resolver

    def blocks(dataset: Any) -> int:
        return Resolver(dataset).native.view.info.blocks

    def opened(source: Any, *steps: Any) -> Any:
        ending = [T.ToTensor(), T.Normalize(MEAN, STD)]
        transform = (
            T.Compose([*steps, *ending]) if steps else WORKLOADS["train"].transform(T, ending[0])
        )
        return md.open(source, transform, cache_size=0)

    data = opened(sources)
    draws = torch.rand(len(data), generator=torch.Generator().manual_seed(0))
    selections = {share: data.select(draws < share) for share in (0.75, 0.5, 0.25)}
    mixture = md.mix(list(map(opened, sources)), [2, 1, 1], 2 * (len(data) // SOURCES))
    aspects = aspects_of(data)
    buckets = opened(sources, T.ResizeToBucket(T.bucket_sizes(256 * 256, 16, 2)))
    return [
        Case("plain", data, 1),
        *(
            Case(f"a random {share:.0%}", chosen, blocks(chosen) / blocks(data))
            for share, chosen in selections.items()
        ),
        Case("three sources, 2:1:1", mixture, len(mixture) / len(data)),
        Case(f"{len(aspects.unique())} groups, by aspect", data, 1, group_by=aspects),
        Case(
            "plain, resized to 256×256",
            opened(sources, T.Resize((256, 256))),
            1,
        ),
        Case("buckets of that area", buckets, 1, baseline=6),
    ]


def run_case(case: Case, budget: int, server: str | None) -> Run:
    import minimal_dataset as md

    options = {"group_by": case.group_by, "memory_budget": budget}
    loader = md.DataLoader(case.dataset, BATCH_SIZE, shuffle=True, **options)
    before = totals(server)["bytes"] if server else 0
    watch, fetched, samples = timing.Stopwatch(), 0, 0
    for number, batch in enumerate(loader):
        samples += len(batch[0])
        if server and number == len(loader) - 4:  # before the next epoch's first reads begin
            fetched = totals(server)["bytes"] - before
    rate = samples / watch.seconds
    loader.close()
    return Run(rate, fetched)


def compare_orders(folders: list[Path], server: str | None, rounds: int) -> None:
    size = size_of(folders)
    every = cases(served(folders, server) if server else folders)
    measures = [
        functools.partial(run_case, case, size // BUDGETS_IN_DATA, server) for case in every
    ]
    results = timing.take_turns(measures, rounds)
    title = f"{size / 2**20:,.0f} MB of {folders[0].parent.name}, {'remote' if server else 'local'}"
    print()
    print_header(f"{title} | Samples/s | Speed | Fetched, of the blocks used")
    for case, runs in zip(every, results, strict=True):
        fetched = max(run.fetched for run in runs) / (size * case.used)
        speed = "" if case.name.startswith("plain") else ratio(runs, results[case.baseline])
        print_row(case.name, f"{median_rate(runs):,.0f}", speed, f"{fetched:.2f}×" * bool(server))


def compare_ranks(folders: list[Path], server: str) -> None:
    """What all ranks fetch together, one after another and with no decoding."""
    import minimal_dataset as md

    size = size_of(folders)
    data = md.open(served(folders, server), decode=False, cache_size=0)
    aspects = aspects_of(data)
    print()
    print_header(f"{folders[0].parent.name}, ranks | Fetched, with groups by aspect")
    for world_size in (2, 8):
        options = {"group_by": aspects, "world_size": world_size, "seed": 0, "num_workers": 0}
        before = totals(server)["bytes"]
        for rank in range(world_size):
            for _ in md.DataLoader(data, BUCKET_BATCH, shuffle=True, rank=rank, **options):
                pass
        print_row(world_size, f"{(totals(server)['bytes'] - before) / size:.2f}×")


def scores(scratch: Path, rows: int) -> Path:
    import numpy
    import pyarrow
    import pyarrow.parquet

    if not (path := scratch / f"scores-{rows}.parquet").exists():
        values = numpy.random.default_rng(0).random(rows, numpy.float32)
        pyarrow.parquet.write_table(pyarrow.table({"score": values}), path, use_dictionary=False)
    return path


def select_rows(path: Path) -> None:
    import minimal_dataset as md

    def step(name: str, work: Callable[[], Any]) -> Any:
        Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
        before, start = own_memory("VmRSS"), time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        held, peak = (max(own_memory(name) - before, 0) / 1e6 for name in ("VmRSS", "VmHWM"))
        print_row(name, f"{seconds:.2f}", f"{held:,.0f}", f"{peak:,.0f}")
        return result

    data = md.open(path)
    print()
    print_header(f"Of {len(data):,} rows | Seconds | MB more | At the peak")
    mask = step("`column`, of `float32`", lambda: data.column("score")) > 0.5
    chosen = step("`select`, of half", lambda: data.select(mask))
    loader = md.DataLoader(chosen, 1024, shuffle=True, shuffle_window=32 << 20)
    step("The first batch, with a window of 32 MB", lambda: next(iter(loader)))


def captioned(photos: Path) -> Path:
    """A text file beside each image, as diffusion trainers take them."""
    if not (folder := photos.with_suffix(".captioned")).exists():
        (scratch := photos.with_suffix(".part")).mkdir()
        for file in photos.glob("*/*"):
            shutil.copyfile(file, scratch / file.name)
            (scratch / file.name).with_suffix(".txt").write_text(f"a photo of {file.parent.name}")
        scratch.rename(folder)
    return folder


def our_buckets(folder: Path, sizes: list[tuple[int, int]], workers: int) -> Iterable[Any]:
    import minimal_dataset as md
    from minimal_dataset import transforms as T

    steps = [T.ResizeToBucket(sizes, "lanczos"), T.ToTensor(), T.Normalize([0.5], [0.5])]
    data = md.open(folder, T.Compose(steps), fields=["image", "__size__", "__crop__", "txt"])
    return md.DataLoader(data, BUCKET_BATCH, shuffle=True, num_workers=workers)


class PillowBuckets:
    def __init__(self, folder: Path, sizes: list[tuple[int, int]]) -> None:
        from PIL import Image

        self.files = sorted(file for file in folder.iterdir() if file.suffix != ".txt")
        self.buckets = []
        for file in self.files:
            with Image.open(file) as image:
                aspect = image.height / image.width
            self.buckets.append(min(sizes, key=lambda s: abs(math.log(s[0] / s[1] / aspect))))

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        import torch
        from PIL import Image
        from torchvision.transforms import functional

        image, (rows, columns) = Image.open(self.files[index]).convert("RGB"), self.buckets[index]
        scale = max(rows / image.height, columns / image.width)
        width, height = round(image.width * scale), round(image.height * scale)
        top, left = random.randint(0, height - rows), random.randint(0, width - columns)
        resized = image.resize((width, height), Image.Resampling.LANCZOS)
        pixels = functional.to_tensor(resized.crop((left, top, left + columns, top + rows)))
        numbers = torch.tensor(image.size[::-1]), torch.tensor([top, left])
        caption = self.files[index].with_suffix(".txt").read_text()
        return functional.normalize(pixels, [0.5], [0.5]), *numbers, caption

    def batches(self) -> list[list[int]]:
        members = defaultdict(list)
        for index in random.sample(range(len(self.files)), len(self.files)):
            members[self.buckets[index]].append(index)
        batches = [
            own[first : first + BUCKET_BATCH]
            for own in members.values()
            for first in range(0, len(own), BUCKET_BATCH)
        ]
        return random.sample(batches, len(batches))


def pillow_buckets(folder: Path, sizes: list[tuple[int, int]], workers: int) -> Iterable[Any]:
    import torchvision  # noqa: F401 (or each worker would spend its first seconds on that)
    from torch.utils.data import DataLoader

    warnings.filterwarnings("ignore", "This DataLoader will create")
    data = PillowBuckets(folder, sizes)
    return DataLoader(data, batch_sampler=data.batches(), num_workers=workers)


def main() -> None:
    from minimal_dataset.transforms import bucket_sizes

    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--samples", type=int, default=30_000, help="3 GB of ImageNet")
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--side", type=int, default=512, help="of the square bucket")
    arguments = parser.parse_args()

    for format in arguments.formats if {"orders", "ranks"} & {*arguments.parts} else ():
        photos = inputs.photos(arguments.images, arguments.scratch, arguments.samples)
        folders = packed_sources(photos, format)
        with serving(folders[0].parent) as server:
            for source in (None, server) if "orders" in arguments.parts else ():
                compare_orders(folders, source, arguments.rounds)
            if "ranks" in arguments.parts:
                compare_ranks(folders, server)
    if "rows" in arguments.parts:
        in_new_process(select_rows, in_new_process(scores, arguments.scratch, arguments.rows))
    if "pillow" in arguments.parts:
        folder = captioned(inputs.photos(arguments.images, arguments.scratch))
        sizes = bucket_sizes(arguments.side**2)
        contenders = [
            Contender("minimal-dataset", functools.partial(our_buckets, folder, sizes), [CORES]),
            Contender("Pillow, under torch's", functools.partial(pillow_buckets, folder, sizes)),
        ]
        print()
        race(contenders, arguments.rounds)


if __name__ == "__main__":
    main()
