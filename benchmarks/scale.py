"""How the time to open, the memory and the time for a sample grow with samples and with shards."""

from __future__ import annotations

import argparse
import functools
import resource
import shutil
from pathlib import Path

import inputs
from harness import in_new_process, own_memory, timing
from tables import print_header, print_row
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


def _measure(source: Path, cache: Path, whole_epoch: bool) -> tuple[float, int, float, float, int]:
    """Seconds and bytes to open; seconds to the first batch and for a sample; the peak bytes."""
    import minimal_dataset as md

    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
    before, watch = own_memory("VmRSS"), timing.Stopwatch()
    dataset = md.open(source, decode=False, cache_dir=cache)
    opened, held = watch.seconds, own_memory("VmRSS") - before
    batches = iter(md.DataLoader(dataset, BATCH_SIZE, shuffle=True, seed=0))
    samples, first = len(next(batches)[1]), watch.seconds
    if whole_epoch:
        samples += sum(len(labels) for _, labels in batches)
        if samples != len(dataset):
            raise RuntimeError(f"{source}: {samples} of {len(dataset)} samples came")
    each = (watch.seconds - first) / samples
    return opened, held, first - opened, each, own_memory("VmHWM") - before


def _run(scratch: Path, format: str, samples: int, shards: int) -> None:
    source, cache = scratch / "scale", scratch / "scale-cache"
    source.mkdir(parents=True)
    try:
        _WRITERS[format](source, samples, shards)
        scan, *_ = in_new_process(_measure, source, cache, False)
        again, held, first, each, peak = in_new_process(_measure, source, cache, True)
    finally:
        shutil.rmtree(source)
        shutil.rmtree(cache, ignore_errors=True)
    opening = f"{scan:.2f}", f"{again:.2f}", f"{held >> 20:,}"
    loading = f"{first:.2f}", f"{each * 1e6:.1f}", f"{peak >> 20:,}"
    print_row(format, f"{samples:,}", f"{shards:,}", *opening, *loading)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, default=inputs.SCRATCH, help="needs 3 GB")
    parser.add_argument("--formats", nargs="+", choices=_WRITERS, default=list(_WRITERS))
    arguments = parser.parse_args()
    print_header(
        "Format | Samples | Shards | First open, s | Second open, s | Open, MB | First batch, s "
        "| µs a sample | Peak MB"
    )
    for format in arguments.formats:
        for samples, shards in _SIZES:
            _run(arguments.scratch, format, samples, shards)


if __name__ == "__main__":
    main()
