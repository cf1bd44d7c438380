"""Trains a small network through the loader, and prints the loader's verdict.

With no argument it draws its own labelled images, and trains on them twice: from their folder,
and packed into shards on a slow web server. It needs nothing but torch.
"""

from __future__ import annotations

import argparse
import itertools
import os
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import slow_server
import torch
from torch import nn

import minimal_dataset as md
from minimal_dataset import transforms as T

SIDE = 64
IMAGES_IN_CLASS = 400
EPOCHS = 4
MOST_STEPS = 50  # in an epoch, so that a large dataset of the user's takes no longer
PAGE = Path(__file__).parent.parent / "build" / "demo.html"


def png(pixels: torch.Tensor) -> bytes:
    """Of a uint8 HWC tensor."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    height, width, _ = pixels.shape
    rows = nn.functional.pad(pixels.flatten(1), (1, 0))  # each begins with its filter: none
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes(rows.flatten().tolist()), 1))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


def draw_shapes(folder: Path) -> None:
    """A folder for each shape, in random places, sizes and colours."""
    axis = torch.linspace(-1, 1, SIDE)
    for number in range(IMAGES_IN_CLASS):
        left, top, size = (torch.rand(3) * 0.4 + torch.tensor([-0.2, -0.2, 0.35])).tolist()
        x, y = ((axis - left) / size).abs()[None, :], ((axis - top) / size).abs()[:, None]
        shapes = {
            "circle": x.hypot(y) < 1,
            "cross": (x.minimum(y) < 0.25) & (x.maximum(y) < 1),
            "ring": (x.hypot(y) - 0.85).abs() < 0.15,
            "square": x.maximum(y) < 1,
        }
        for name, inside in shapes.items():
            pixels = torch.where(inside[..., None], torch.rand(3) * 120 + 135, torch.rand(3) * 90)
            path = folder / name / f"{number:04}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(png(pixels.to(torch.uint8)))


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((3, 16, 32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def train(source: str | Path, page: Path | None = None) -> None:
    transform = T.Compose(
        [
            T.RandomResizedCrop(48, scale=(0.6, 1.0)),
            T.RandomHorizontalFlip(),
            T.ToTensor(),
            T.Normalize((0.5, 0.5, 0.5), (0.25, 0.25, 0.25)),
        ]
    )
    dataset = md.open(source, transform)
    if len(dataset.fields) < 2:
        sys.exit(f"{source}: the demo needs labels, such as a folder for each class")
    loader = md.DataLoader(dataset, batch_size=64, shuffle=True, seed=0, on_error="replace")
    print(f"\n{loader.explain()}\n")

    model = small_network(len(dataset.classes) or max(dataset.targets) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        right = seen = 0
        for images, labels in itertools.islice(loader, MOST_STEPS):
            scores = model(images)
            loss = nn.functional.cross_entropy(scores, labels, ignore_index=-1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            right += int((scores.argmax(1) == labels).sum())
            seen += len(labels)
        print(f"Epoch {epoch}: {right / seen:.0%} of {seen:,} training images right")
    loader.close()

    print(f"\n{loader.metrics.report()}")
    if page:
        names = dict(enumerate(dataset.classes))
        captions = [names.get(label, label) for label in labels.tolist()]
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(loader.metrics.html(images, captions))
        print(f"\nPage: {page.resolve()}")


def train_over_http(images: Path, served: Path, page: Path) -> None:
    md.pack(images, served / "shapes", shard_size=64 << 10)
    os.environ["no_proxy"] = "127.0.0.1"
    with slow_server.Server(served, delay=0.03, rate=50e6) as server:
        print(f"\nPacked them into Parquet at {server.url}/shapes, which adds 30 ms to a request")
        train(f"{server.url}/shapes", page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a dataset in any format (default: drawn shapes)")
    parser.add_argument("--page", type=Path, default=PAGE, help="where the report's page goes")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    if arguments.data is not None:
        train(arguments.data, arguments.page)
        return
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch, "shapes")
        draw_shapes(images)
        print(f"Drew {4 * IMAGES_IN_CLASS:,} images of four shapes")
        train(images)
        train_over_http(images, Path(scratch, "served"), arguments.page)


if __name__ == "__main__":
    try:
        main()
    except (md.Error, OSError, ValueError) as error:
        sys.exit(str(error))
