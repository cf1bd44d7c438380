"""The time to open one 2 GB Parquet file, and the memory that a shuffled epoch over it takes."""

from __future__ import annotations

import argparse
import multiprocessing
import re
import time
from pathlib import Path

import inputs
from workloads import BATCH_SIZE, WORKLOADS

_FILE_BYTES = 2 << 30
_BATCH_BYTES = BATCH_SIZE * 3 * 224 * 224 * 4
_BATCHES_IN_FLIGHT = 3 + 2  # the loader's, and the two that a loop holds as it moves on


def _write(folder: Path, path: Path, group_rows: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Bytes after an image's end make each copy differ, or a dictionary would hold them only once.
    images = [file.read_bytes() + file.name.encode() for file in sorted(folder.glob("*/*"))]
    table = pa.table({"image": images, "label": [i % 1000 for i in range(len(images))]})
    with pq.ParquetWriter(path, table.schema) as writer:
        while path.stat().st_size < _FILE_BYTES:
            writer.write_table(table, row_group_size=group_rows)


def memory(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def _measure(path: Path, group_rows: int, budget: int) -> None:
    import minimal_dataset as md

    transform = WORKLOADS["train"].transform(md.transforms, md.transforms.ToTensor())
    before, start = memory("VmRSS"), time.perf_counter()
    dataset = md.open(path, transform)
    opening = time.perf_counter() - start
    loader = md.DataLoader(dataset, BATCH_SIZE, shuffle=True, memory_budget=budget)
    samples = sum(len(labels) for _, labels in loader)
    read = loader.metrics.summary()["storage"]["bytes"] / path.stat().st_size
    allowed = budget + _BATCHES_IN_FLIGHT * _BATCH_BYTES
    print(
        f"| {group_rows:,} | {samples:,} | {opening * 1e3:.1f} | {budget >> 20:,} | "
        f"{allowed >> 20:,} | {memory('VmHWM') - before >> 20:,} | {read:.2f}× |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    arguments = parser.parse_args()
    folder = inputs.photos(arguments.images, arguments.scratch)
    path = arguments.scratch / "large.parquet"
    print("| Rows a group | Samples | Open, ms | Budget, MB | With batches | Peak growth | Read |")
    print("|" + " ---: |" * 7, flush=True)
    try:
        for group_rows, budget in ((100, 256 << 20), (1000, 1 << 30)):
            _write(folder, path, group_rows)
            context = multiprocessing.get_context("spawn")  # for a peak of its own
            process = context.Process(target=_measure, args=(path, group_rows, budget))
            process.start()
            process.join()
    finally:
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
