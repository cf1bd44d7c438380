"""What the detection and segmentation examples share: drawn shapes, and a network to see them."""

import struct
import zlib
from pathlib import Path

import torch
from torch import nn

# Whether a point is inside, by its distances from the centre, from 0 to 1.
SHAPES = {
    "circle": lambda x, y: x.hypot(y) < 1,
    "cross": lambda x, y: x.minimum(y) < 0.3,
    "square": lambda x, y: x.maximum(y) < 1,
}


def write_png(path: Path, pixels: torch.Tensor) -> None:
    """Of a uint8 HWC tensor, grey or RGB."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    rows = nn.functional.pad(pixels.flatten(1), (1, 0))  # each begins with its filter: none
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, channels - 1, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes(rows.flatten().tolist()), 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b""))


def _between(low: int, high: int) -> int:
    return int(torch.randint(low, high + 1, ()))


def draw_scene(path: Path) -> tuple[torch.Tensor, list[tuple[int, list[int]]]]:
    """Gives the image's mask, and each shape's label, from 1, and its box as xywh."""
    height, width = _between(56, 112), _between(56, 112)
    pixels = (torch.rand(3) * 90).repeat(height, width, 1)
    mask, objects = torch.zeros(height, width, dtype=torch.uint8), []
    for _ in range(_between(1, 3)):
        label, side = _between(1, len(SHAPES)), _between(16, 36)
        left, top = _between(0, width - side), _between(0, height - side)
        axis = (torch.arange(1 - side, side, 2) / side).abs()
        inside = list(SHAPES.values())[label - 1](axis[None, :], axis[:, None])
        pixels[top : top + side, left : left + side][inside] = torch.rand(3) * 120 + 135
        mask[top : top + side, left : left + side][inside] = label
        objects.append((label, [left, top, side, side]))
    write_png(path, pixels.to(torch.uint8))
    return mask, objects


def small_backbone(stride: int, channels: int) -> nn.Module:
    """Four convolutions, which shrink an image by `stride`, a power of two."""
    layers: list[nn.Module] = []
    for depth in range(4):
        step, before = 2 if 2**depth < stride else 1, channels if depth else 3
        layers += [nn.Conv2d(before, channels, 3, step, 1), nn.BatchNorm2d(channels), nn.ReLU()]
    return nn.Sequential(*layers)
