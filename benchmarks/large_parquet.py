"""The time to open one 2 GB Parquet file, and the memory that a shuffled epoch over it takes."""

from __future__ import annotations

from pathlib import Path

import inputs
from harness import in_new_process, own_memory, timing
from tables import print_header, print_row
from workloads import BATCH_SIZE, WORKLOADS

_FILE_BYTES = 2 << 30
_BATCH_BYTES = BATCH_SIZE * 3 * 224 * 224 * 4
_BATCHES_IN_FLIGHT = 3 + 2  # the loader's, and the two that a loop holds as it moves on


def _write(folder: Path, path: Path, group_rows: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    images = list(map(inputs.distinct_bytes, sorted(folder.glob("*/*"))))
    table = pa.table({"image": images, "label": [i % 1000 for i in range(len(images))]})
    with pq.ParquetWriter(path, table.schema) as writer:
        while path.stat().st_size < _FILE_BYTES:
            writer.write_table(table, row_group_size=group_rows)


def _measure(path: Path, group_rows: int, budget: int) -> None:
    import minimal_dataset as md

    transform = WORKLOADS["train"].transform(md.transforms, md.transforms.ToTensor())
    before, watch = own_memory("VmRSS"), timing.Stopwatch()
    dataset = md.open(path, transform)
    opening = watch.seconds
    loader = md.DataLoader(dataset, BATCH_SIZE, shuffle=True, memory_budget=budget)
    samples = sum(len(labels) for _, labels in loader)
    read = loader.metrics.summary()["storage"]["bytes"] / path.stat().st_size
    allowed = budget + _BATCHES_IN_FLIGHT * _BATCH_BYTES
    sizes = (f"{size >> 20:,}" for size in (budget, allowed, own_memory("VmHWM") - before))
    print_row(f"{group_rows:,}", f"{samples:,}", f"{opening * 1e3:.1f}", *sizes, f"{read:.2f}×")


def main() -> None:
    arguments = inputs.argument_parser(__doc__).parse_args()
    folder = inputs.photos(arguments.images, arguments.scratch)
    path = arguments.scratch / "large.parquet"
    print_header(
        "Rows a group | Samples | Open, ms | Budget, MB | With batches | Peak growth | Read", 0
    )
    try:
        for group_rows, budget in ((100, 256 << 20), (1000, 1 << 30)):
            _write(folder, path, group_rows)
            in_new_process(_measure, path, group_rows, budget)
    finally:
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
