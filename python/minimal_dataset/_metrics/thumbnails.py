"""A model's input as pictures that a browser shows."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Sequence

import torch

Images = torch.Tensor | Sequence[torch.Tensor]

MOST_IMAGES = 24
_LONGEST_SIDE = 256
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels


def _check(images: Images) -> None:
    if isinstance(images, torch.Tensor):
        if images.dim() != 4 or images.shape[1] not in (1, 3) or images.numel() == 0:
            raise ValueError(
                f"images must be of shape (N, 3 or 1, H, W), not {tuple(images.shape)}"
            )
        return
    if not isinstance(images, list | tuple):
        raise TypeError(f"images must be a tensor or a list of them, not {type(images).__name__}")
    if not images:
        raise ValueError("images is empty; leave it out for a page with none")
    for index, image in enumerate(images):
        if not isinstance(image, torch.Tensor):
            raise TypeError(f"images[{index}] must be a tensor, not {type(image).__name__}")
        if image.dim() != 3 or len(image) not in (1, 3) or image.numel() == 0:
            shape = tuple(image.shape)
            raise ValueError(f"images[{index}] must be of shape (3 or 1, H, W), not {shape}")
        if (len(image), image.dtype) != (len(images[0]), images[0].dtype):
            raise ValueError(f"images[{index}] must have the channels and dtype of images[0]")


def _to_bytes(pixels: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """Of a row for each channel. And whether they were stretched, which undoes a normalisation."""
    if pixels.dtype == torch.uint8:
        return pixels, False
    values = pixels.float().nan_to_num(0, 0, 0)
    is_stretched = bool(values.min() < 0 or values.max() > 1)
    if is_stretched:
        low, high = values.aminmax(dim=1, keepdim=True)
        values = (values - low) / (high - low).clamp(min=1e-12)
    return (values * 255).round().to(torch.uint8), is_stretched


def _shrink(image: torch.Tensor) -> torch.Tensor:
    if (scale := _LONGEST_SIDE / max(image.shape[1:])) >= 1:
        return image
    height, width = (max(round(side * scale), 1) for side in image.shape[1:])
    means = torch.nn.functional.adaptive_avg_pool2d(image.float(), (height, width))
    return means.round().to(torch.uint8)


def _png(image: torch.Tensor) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    channels, height, width = image.shape
    # Filter 1 stores each byte's difference from the pixel to its left.
    differences = image - torch.nn.functional.pad(image[:, :, :-1], (1, 0))
    rows = torch.nn.functional.pad(differences.permute(1, 2, 0).flatten(1), (1, 0), value=1)
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0)
    parts = {b"IHDR": header, b"IDAT": zlib.compress(bytes(rows.flatten().tolist())), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items())


def data_url(picture: torch.Tensor) -> str:
    """Of grey, RGB or RGBA bytes, CHW."""
    return f"data:image/png;base64,{base64.b64encode(_png(picture)).decode()}"


def pictures(images: Images) -> tuple[list[torch.Tensor], str]:
    """A batch's first images, small and as bytes, and a sentence on what they are."""
    _check(images)
    first = [image.detach().cpu() for image in images[:MOST_IMAGES]]
    pixels = torch.cat([image.flatten(1) for image in first], dim=1)
    shown, is_stretched = _to_bytes(pixels)
    shapes = [image.shape for image in first]
    sides = (dict.fromkeys((min(side), max(side))) for side in zip(*shapes, strict=True))
    note = (
        f"{' x '.join('–'.join(map(str, ends)) for ends in sides)}, "
        f"{str(pixels.dtype).removeprefix('torch.')}, "
        f"from {pixels.float().min():.3g} to {pixels.float().max():.3g}."
    )
    if is_stretched:
        note += " Each channel is stretched to the screen's range."
    parts = shown.split_with_sizes([height * width for _, height, width in shapes], dim=1)
    return [_shrink(part.reshape(shape)) for part, shape in zip(parts, shapes, strict=True)], note
