"""A model's input as pictures that a browser shows."""

from __future__ import annotations

import base64
import struct
import zlib

import torch

MOST_IMAGES = 24
_LONGEST_SIDE = 256


def _to_bytes(images: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """And whether they had to be stretched, which undoes a normalisation."""
    if images.dtype == torch.uint8:
        return images, False
    values = images.float().nan_to_num(0, 0, 0)
    is_stretched = bool(values.min() < 0 or values.max() > 1)
    if is_stretched:
        low, high = values.amin((0, 2, 3), keepdim=True), values.amax((0, 2, 3), keepdim=True)
        values = (values - low) / (high - low).clamp(min=1e-12)
    return (values * 255).round().to(torch.uint8), is_stretched


def _png(image: torch.Tensor) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    channels, height, width = image.shape
    # Filter 1 stores each byte's difference from the pixel to its left.
    differences = image - torch.nn.functional.pad(image[:, :, :-1], (1, 0))
    rows = torch.nn.functional.pad(differences.permute(1, 2, 0).flatten(1), (1, 0), value=1)
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    parts = {b"IHDR": header, b"IDAT": zlib.compress(bytes(rows.flatten().tolist())), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items())


def pictures(images: torch.Tensor) -> tuple[list[str], str]:
    """Data URLs of a batch's first images, and a sentence on what they are."""
    if not isinstance(images, torch.Tensor):
        raise TypeError(f"images must be a batch, as a tensor, not {type(images).__name__}")
    if images.dim() != 4 or images.shape[1] not in (1, 3) or images.numel() == 0:
        raise ValueError(f"images must be of shape (N, 3 or 1, H, W), not {tuple(images.shape)}")
    images = images[:MOST_IMAGES].detach().cpu()
    shown, is_stretched = _to_bytes(images)
    note = (
        f"{' x '.join(map(str, images.shape[1:]))}, {str(images.dtype).removeprefix('torch.')}, "
        f"from {images.float().min():.3g} to {images.float().max():.3g}."
    )
    if is_stretched:
        note += " Each channel is stretched to the screen's range."
    if (scale := _LONGEST_SIDE / max(shown.shape[2:])) < 1:
        size = [max(round(side * scale), 1) for side in shown.shape[2:]]
        shown = torch.nn.functional.adaptive_avg_pool2d(shown.float(), (size[0], size[1]))
        shown = shown.round().to(torch.uint8)
    encoded = (base64.b64encode(_png(image)).decode() for image in shown)
    return [f"data:image/png;base64,{data}" for data in encoded], note
