"""A small network, trained for one epoch on Parquet in class order that outgrows the budget."""

from __future__ import annotations

import io
import random
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import inputs
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image
from tables import print_header, print_row
from torch import nn

import minimal_dataset as md

CLASSES, BATCH_SIZE, SIDE = 100, 128, 32
BUDGETS_IN_DATA = 4


def write(photos: Sequence[Path], path: Path, each: int, seed: int) -> None:
    """A class is the crops of one photograph."""
    draw, images = random.Random(seed), []
    for file in photos:
        with Image.open(file) as opened:
            photo = opened.convert("RGB").resize((3 * SIDE, 3 * SIDE))
        for _ in range(each):
            left, top = draw.randint(0, 2 * SIDE), draw.randint(0, 2 * SIDE)
            photo.crop((left, top, left + SIDE, top + SIDE)).save(image := io.BytesIO(), "PNG")
            images.append(image.getvalue())
    table = pa.table({"image": images, "label": [i // each for i in range(len(images))]})
    pq.write_table(table, path, compression="zstd", use_dictionary=False)


def network() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES))


def accuracy(loader: Any, test: Any, seed: int) -> float:
    torch.manual_seed(seed)
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, len(loader))
    for images, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        schedule.step()
    model.eval()
    with torch.no_grad():
        right = [model(images).argmax(1) == labels for images, labels in md.DataLoader(test, 500)]
    return float(torch.cat(right).float().mean())


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--samples", type=int, default=60_000)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    photos = inputs.originals(arguments.images)[:CLASSES]
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        paths = Path(scratch, "train.parquet"), Path(scratch, "test.parquet")
        write(photos, paths[0], arguments.samples // len(photos), 0)
        write(photos, paths[1], 50, 1)
        train, test = (md.open(path, md.transforms.ToTensor()) for path in paths)
        budget = paths[0].stat().st_size // BUDGETS_IN_DATA

        def ours(seed: int, **options: Any) -> Any:
            return md.DataLoader(train, BATCH_SIZE, True, seed=seed, **options)

        def exact(seed: int) -> Any:
            order = torch.randperm(len(train), generator=torch.Generator().manual_seed(seed))
            return md.DataLoader(train, BATCH_SIZE, sampler=order)

        print(f"A budget of {budget >> 20} MB\n")
        print_header("Shuffle | Accuracy, %")
        for name, make in {
            "`torch.randperm`, in memory": exact,
            "The default": lambda seed: ours(seed, memory_budget=budget),
            "`shuffle_window` of the budget": lambda seed: ours(seed, shuffle_window=budget),
        }.items():
            runs = [100 * accuracy(make(seed), test, seed) for seed in range(arguments.seeds)]
            print_row(name, f"{statistics.fmean(runs):.1f} ({min(runs):.1f}–{max(runs):.1f})")


if __name__ == "__main__":
    main()
