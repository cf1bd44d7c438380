"""How the time to open, the memory and the time for a sample grow with samples and with shards."""

from __future__ import annotations

import argparse
import concurrent.futures
import functools
import multiprocessing
import os
import re
import resource
import shutil
import time
from pathlib import Path

from workloads import BATCH_SIZE

_OPEN_FILES = 1024
_CLASSES = 1000
_STUB = b"\xff\xd8\xff" + bytes(45)
_SIZES = ((1_000_000, 1000), (10_000_000, 1000), (1_000_000, 10_000))  # samples, shards


def _write_parquet(dest: Path, samples: int, shards: int, group_rows: int | None = None) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = samples // shards
    images = pa.array([_STUB + number.to_bytes(4) for number in range(rows)])
    for shard in range(shards):
        numbers = range(shard * rows, (shard + 1) * rows)
        keys, labels = [f"{n:09}" for n in numbers], [n % _CLASSES for n in numbers]
        table = pa.table({"__key__": keys, "image": images, "label": labels})
        pq.write_table(table, dest / f"{shard:05}.parquet", group_rows, use_dictionary=False)


def _write_zip(dest: Path, samples: int, shards: int) -> None:
    """Copies of one shard. Zip is indexed like tar, whose headers alone would take 10 GB."""
    import zipfile

    with zipfile.ZipFile(dest / "00000.zip", "w") as archive:
        for number in range(samples // shards):
            archive.writestr(f"{number * 7919:09}.jpg", _STUB)
            archive.writestr(f"{number * 7919:09}.cls", str(number % _CLASSES))
    for shard in range(1, shards):
        shutil.copyfile(dest / "00000.zip", dest / f"{shard:05}.zip")


_WRITERS = {
    "parquet": _write_parquet,
    "parquet-40": functools.partial(_write_parquet, group_rows=40),  # as packed photographs are
    "zip": _write_zip,
}


def _memory(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def _measure(source: Path, cache: Path, whole_epoch: bool) -> tuple[float, int, float, float, int]:
    """Seconds and bytes to open; seconds to the first batch and for a sample; the peak bytes."""
    import minimal_dataset as md

    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
    before, start = _memory("VmRSS"), time.perf_counter()
    dataset = md.open(source, decode=False, cache_dir=cache)
    opened, held = time.perf_counter(), _memory("VmRSS") - before
    batches = iter(md.DataLoader(dataset, BATCH_SIZE, shuffle=True, seed=0))
    samples, first = len(next(batches)[1]), time.perf_counter()
    if whole_epoch:
        samples += sum(len(labels) for _, labels in batches)
        if samples != len(dataset):
            raise RuntimeError(f"{source}: {samples} of {len(dataset)} samples came")
    each = (time.perf_counter() - first) / samples
    return opened - start, held, first - opened, each, _memory("VmHWM") - before


def _row(scratch: Path, format: str, samples: int, shards: int) -> str:
    source, cache = scratch / "scale", scratch / "scale-cache"
    context = multiprocessing.get_context("spawn")
    source.mkdir(parents=True)
    try:
        _WRITERS[format](source, samples, shards)
        with concurrent.futures.ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh:
            scan, *_ = fresh.submit(_measure, source, cache, False).result()
            again, held, first, each, peak = fresh.submit(_measure, source, cache, True).result()
    finally:
        shutil.rmtree(source)
        shutil.rmtree(cache, ignore_errors=True)
    return (
        f"| {format} | {samples:,} | {shards:,} | {scan:.2f} | {again:.2f} | {held >> 20:,} "
        f"| {first:.2f} | {each * 1e6:.1f} | {peak >> 20:,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("MD_BENCH_DIR", Path(__file__).parent.parent / "build" / "bench")
    parser.add_argument("--scratch", type=Path, default=default, help="needs 3 GB")
    parser.add_argument("--formats", nargs="+", choices=_WRITERS, default=list(_WRITERS))
    arguments = parser.parse_args()
    print(
        "| Format | Samples | Shards | First open, s | Second open, s | Open, MB | First batch, s "
        "| µs a sample | Peak MB |\n| --- |" + " ---: |" * 8
    )
    for format in arguments.formats:
        for samples, shards in _SIZES:
            print(_row(arguments.scratch, format, samples, shards), flush=True)


if __name__ == "__main__":
    main()
