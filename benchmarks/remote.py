"""`train` from a slow loopback server, beside the same files on the disk, and WebDataset."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import fsspec
import inputs
from contenders import our_dataset, our_loader
from harness import CORES, batch_size, first_epoch, timing, touch_free_memory
from servers import BUCKET, bucket_options, serving
from slow_server import totals
from tables import median_rate, print_header, print_row, ratio
from workloads import BATCH_SIZE, WORKLOADS

import minimal_dataset as md

PARTS = ("parquet", "tar", "webdataset")
SHARDS = 8
BUDGETS_IN_DATA = 4
PEER_SECONDS = 4


class Run(NamedTuple):
    rate: float  # samples a second
    first_batch_seconds: float
    fetched: int = 0  # bytes
    fetched_again: int | None = None  # in a second epoch
    cpu_seconds: float = 0  # for a sample, without the server's


class Distant(fsspec.AbstractFileSystem):
    """Local files, as slow as the server's. It shows our cost without a client's or a server's."""

    protocol = "distant"

    def __init__(self, delay_ms: float, mb_per_second: float) -> None:
        super().__init__()
        self._delay, self._rate = delay_ms / 1e3, mb_per_second * 1e6
        self._files = fsspec.filesystem("file")

    def info(self, path: str) -> Any:
        time.sleep(self._delay)
        return self._files.info(path)

    def cat_file(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        data: bytes = self._files.cat_file(path, start, end)
        time.sleep(self._delay + len(data) / self._rate)
        return data


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def packed(photos: Path, format: str) -> Path:
    """Shuffled, since data in class order is read another way, which shuffle.py measures."""
    folder = photos.with_name(f"{photos.name}-remote") / format
    stamp = photos.with_suffix(".made")
    if not folder.exists() or folder.stat().st_mtime < stamp.stat().st_mtime:
        size = size_of(photos) * 21 // 20 // SHARDS
        md.pack(photos, folder, format, shard_size=size, shuffle=True, overwrite=True)
        os.sync()
    return folder


def our_epoch(
    folder: Path, server: str | None = None, keeps: bool = False, root: str = "", **driver: Any
) -> Run:
    """From `md.open`, with no index or data in the cache, to the last batch. `root` is the URL
    of the folder's parent for a driver with those options."""
    source = f"{root or server or folder.parent}/{folder.name}"

    def served() -> int:
        return totals(server)["bytes"] if server else 0

    os.sync()  # or the last run's writes would go on in this one
    touch_free_memory(size_of(folder) // 2)
    with tempfile.TemporaryDirectory(dir=folder.parent) as cache:
        options = {"cache_dir": cache, "cache_size": None if keeps else 0}
        options |= {"storage_options": driver} if driver else {}
        budget, before, watch = size_of(folder) // BUDGETS_IN_DATA, served(), timing.Stopwatch()
        cpu = time.process_time()
        loader = our_loader(our_dataset(source, **options), memory_budget=budget)
        with contextlib.closing(loader):
            samples, _, _, first, last = watch.time(loader, batch_size)
        cpu = time.process_time() - cpu
        run = Run(samples / last, first, served() - before, cpu_seconds=cpu / samples)
        if not keeps:
            return run
        stored = md.open(source, decode=False, **options)
        before = served()
        first_epoch(our_loader(stored, memory_budget=budget))
        return run._replace(fetched_again=served() - before)


def webdataset_run(folder: Path, server: str, workers: int) -> Run:
    """Its speed from its first batches on, so that starting costs it nothing."""
    import webdataset
    from torchvision import transforms

    urls = [f"{server}/{folder.name}/{path.name}" for path in sorted(folder.glob("*.tar"))]
    dataset = (
        webdataset.WebDataset(urls, shardshuffle=len(urls))
        .shuffle(1000)
        .decode("pil")
        .to_tuple("jpg;jpeg;png;webp", "cls")
        .map_tuple(WORKLOADS["train"].transform(transforms, transforms.ToTensor()), int)
        .batched(BATCH_SIZE)
    )
    watch, times = timing.Stopwatch(), []
    for _ in webdataset.WebLoader(dataset, batch_size=None, num_workers=workers):
        times.append(watch.seconds)
        is_round = len(times) % workers == 0 and len(times) > workers  # they deliver together
        if is_round and times[-1] - times[workers - 1] > PEER_SECONDS:
            break
    return Run((len(times) - workers) * BATCH_SIZE / (times[-1] - times[workers - 1]), times[0])


def best_webdataset_run(folder: Path, server: str, counts: Iterable[int]) -> Run:
    return max(webdataset_run(folder, server, workers) for workers in counts)


def compare(title: str, size: int, contenders: dict[str, Callable[[], Run]], rounds: int) -> None:
    """In turns. Speeds are given as a share of the first contender's, round by round."""
    results = timing.take_turns(list(contenders.values()), rounds)
    print()
    print_header(
        f"{title} | Samples/s | Speed | CPU µs a sample | First batch, s | Bytes fetched "
        "| In epoch 2"
    )
    for name, runs in zip(contenders, results, strict=True):
        fetched = max(run.fetched for run in runs)
        again = [run.fetched_again for run in runs if run.fetched_again is not None]
        print_row(
            name,
            f"{median_rate(runs):,.0f}",
            "" if runs is results[0] else ratio(runs, results[0]),
            f"{statistics.median(run.cpu_seconds for run in runs) * 1e6:,.0f}"
            if runs[0].cpu_seconds
            else "",
            f"{statistics.median(run.first_batch_seconds for run in runs):.2f}",
            f"{fetched / size:.3f}×" if fetched else "",
            f"{max(again):,} bytes" if again else "",
        )


def warm_up(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as source, open(os.devnull, "wb") as nowhere:
            shutil.copyfileobj(source, nowhere, 1 << 20)
    with contextlib.closing(our_loader(our_dataset(folder), memory_budget=64 << 20)) as loader:
        next(iter(loader))


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=40_000, help="4 GB of ImageNet")
    parser.add_argument("--delay-ms", type=float, default=30, help="added to every request")
    parser.add_argument("--mb-per-second", type=float, default=50, help="of each connection")
    parser.add_argument("--peer-workers", type=int, nargs="+", default=[CORES, 2 * CORES])
    arguments = parser.parse_args()

    fsspec.register_implementation(Distant.protocol, Distant)
    photos = inputs.photos(arguments.images, arguments.scratch, arguments.samples)
    for part in arguments.parts:
        folder = packed(photos, "parquet" if part == "parquet" else "tar")
        warm_up(folder)
        speed = {"delay_ms": arguments.delay_ms, "mb_per_second": arguments.mb_per_second}
        with serving(folder.parent, **speed) as server:
            ours = functools.partial(our_epoch, folder)
            if part == "webdataset":
                peer = functools.partial(
                    best_webdataset_run, folder, server, arguments.peer_workers
                )
                contenders = {
                    "WebDataset, Pillow": peer,
                    "minimal-dataset": functools.partial(ours, server),
                }
            else:
                contenders = {
                    "local": ours,
                    "remote": functools.partial(ours, server),
                    "remote, filling the cache": functools.partial(ours, server, True),
                    "fsspec, gcsfs": functools.partial(
                        ours, server, root=BUCKET, **bucket_options(server)
                    ),
                    "fsspec, a driver that only waits": functools.partial(
                        ours, root=f"distant://{folder.parent.resolve()}", **speed
                    ),
                }
            size = size_of(folder)
            compare(f"{size / 2**20:,.0f} MB of {folder.name}", size, contenders, arguments.rounds)


if __name__ == "__main__":
    main()
