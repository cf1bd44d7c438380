"""All use of Pillow, which is optional: the fallback decoder, and images to and from tensors."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import sys
import threading
from array import array
from typing import Any

import torch

# Pillow's names for the kinds that the core recognises. Only that plugin gets to see the bytes.
_PLUGINS = {"JPEG 2000": ("JPEG2000",), "JPEG XL": ("JXL",), "HEIF": ("AVIF", "HEIF")}

FOR_STEPS = "a transform that runs in Python before ToTensor"
_ORIENTATION = 0x0112  # EXIF's tag
_NEARLY_BLACK, _FEW_BRIGHT = 1 << 12, 100  # as in png.c

# Worker threads import Pillow. A fork in the middle would leave the child with half a module.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


@functools.cache
def version() -> tuple[int, ...]:
    """Pillow must have been imported, as it is by torchvision."""
    return tuple(map(int, sys.modules["PIL"].__version__.split(".")[:2]))


def resizes_across_first() -> bool:
    """Later versions choose by the sizes. Bytes are clipped between the passes, so it shows."""
    return version() < (13,)


@functools.cache
def _import() -> Any:
    with _importing:
        import PIL.Image

        PIL.Image.init()
    return PIL


def require(purpose: str) -> Any:
    try:
        return _import()
    except ImportError as error:
        raise ImportError(f"{purpose} needs Pillow; run `pip install pillow`") from error


def preload() -> None:
    """Before a fork, so that no child has to import it."""
    with contextlib.suppress(ImportError):
        _import()


def is_image(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, getattr(module, "Image", ()))


def interleave(tensor: torch.Tensor) -> bytearray:
    """The elements of a CHW tensor, in HWC order."""
    pixels = tensor.permute(1, 2, 0)
    data = bytearray(tensor.numel() * tensor.element_size())
    torch.frombuffer(data, dtype=tensor.dtype).view(pixels.shape).copy_(pixels)
    return data


def from_tensor(tensor: torch.Tensor, mode: str | None = None) -> Any:
    """A Pillow image of the elements of a CHW tensor: by default in the mode that it suits."""
    pillow = require(FOR_STEPS)
    channels, height, width = tensor.shape
    if mode == "1":
        return from_tensor(tensor).convert(mode)
    mode = mode or (
        "I;16" if tensor.dtype is torch.uint16 else {1: "L", 4: "RGBA"}.get(channels, "RGB")
    )
    return pillow.Image.frombytes(mode, (width, height), interleave(tensor))


def to_tensor(image: Any) -> torch.Tensor:
    """A CHW tensor of an image's elements, which lie in memory as they did in the image."""
    if image.mode == "1":
        image = image.convert("L")
    dtype = {"I": torch.int32, "I;16": torch.uint16, "F": torch.float32}.get(
        image.mode, torch.uint8
    )
    elements = torch.frombuffer(bytearray(image.tobytes()), dtype=dtype)
    return elements.view(image.height, image.width, len(image.getbands())).permute(2, 0, 1)


def metadata(data: bytes, is_upright: bool) -> dict[Any, Any]:
    """The `info` of a stored image, such as its EXIF and ICC profile, from the header alone."""
    try:
        info = dict(_import().Image.open(io.BytesIO(data)).info)
    except Exception:  # the core has decoded it, so the rest can do without
        return {}
    info.pop("transparency", None)  # which is about the palette that it no longer has
    for key in ("exif", "xmp", "XML:com.adobe.xmp") if is_upright else ():
        info.pop(key, None)  # or a step would turn it again
    return info


def mode_of(data: bytes) -> str:
    """From the header alone; RGB if that cannot be read."""
    try:
        return str(_import().Image.open(io.BytesIO(data)).mode)
    except Exception:
        return "RGB"


def _narrowed(image: Any, kind: str, is_deep: bool) -> Any:
    """Takes the high bytes of 16-bit grey, as for PNG. Pillow has done so for colour."""
    if image.mode.startswith("I;16") or (image.mode == "I" and kind == "PPM"):
        values = image.convert("I").tobytes("raw", "I;16B")
        image = _import().Image.frombytes("L", image.size, high := values[::2])
        zeros = array("H", values).count(0)
    elif is_deep:
        high = image.convert("RGB").tobytes()
        zeros = high.count(0) if any(high) else 0  # which may have been up to 255
    else:
        return image
    bright = len(high.translate(None, bytes(range(_NEARLY_BLACK >> 8))))
    if bright * _FEW_BRIGHT < len(high) - bright - zeros:
        raise ValueError(
            "its 16-bit values are so low that in 8 bits it would be nearly black; scale it up, "
            'or read it with md.Image(name, "L16")'
        )
    return image


def _orientation(image: Any) -> int:
    with contextlib.suppress(Exception):  # broken EXIF is never fatal
        return range(9).index(image.getexif()[_ORIENTATION])
    return 0


def _numbers(image: Any) -> bytes:
    """Of one channel, in 32 bits."""
    if image.mode == "P":
        image = _import().Image.frombytes("L", image.size, image.tobytes())
    numbers = (
        image.convert("L").point(bool).convert("I") if image.mode == "1" else image.convert("I")
    )
    if image.mode == "F" or not 0 <= min(span := numbers.getextrema()) <= max(span) < 1 << 16:
        raise ValueError(f"its values, of Pillow's mode {image.mode}, are no 16-bit integers")
    return bytes(numbers.tobytes())


def _pixels(image: Any, kind: str, mode: str | None, is_deep: bool) -> bytes:
    if mode == "mask" and len(image.getbands()) > 1:
        image, *others, alpha = image.convert("RGBA").split()
        has_colours = any(other.tobytes() != image.tobytes() for other in others)
        if has_colours or len(image.getcolors()) == 1 < len(alpha.getcolors()):
            fault = "colours" if has_colours else "transparency"
            raise ValueError(
                f"it has {fault} in place of class numbers; store it as a paletted PNG"
            )
    if mode in ("mask", "L16"):
        return _numbers(image if mode == "mask" or image.mode[0] in "IF" else image.convert("L"))
    image = image if mode == "clipped" else _narrowed(image, kind, is_deep)
    return bytes(image.convert("RGBA" if mode == "RGBA" else "RGB").tobytes())


def decode(
    kind: str, data: bytes, mode: str | None, max_pixels: int
) -> tuple[int, int, bytes, int, bool]:
    """The fallback decoder. The text of an exception becomes the cause of a bad sample."""
    pillow = require(f"this {kind} image")
    plugins = [name for name in _PLUGINS.get(kind, (kind.upper(),)) if name in pillow.Image.OPEN]
    if not plugins:
        raise ValueError(
            f"Pillow has no decoder for {kind}; install a plugin, or convert the image"
        )
    try:
        image = pillow.Image.open(io.BytesIO(data), formats=plugins)
        is_deep = bool(re.search(r"RGBA?;16[BLN]|, 65535\)", str(image.tile)))  # TIFF; PPM
        stored = _orientation(image)
        if image.width * image.height <= max_pixels:
            image.load()
    except pillow.UnidentifiedImageError:
        raise ValueError(f"bad {kind}: its header is damaged, or Pillow cannot read it") from None
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"bad {kind}: {error}") from error
    if image.width * image.height > max_pixels:
        raise ValueError(
            f"an image of {image.width}x{image.height} pixels is over the limit of {max_pixels} "
            "pixels; raise the pixels limit if that size is real"
        )
    orientation = _orientation(image) or -stored  # Pillow turns a TIFF as it loads it
    pixels = _pixels(image, kind, mode, is_deep)
    return image.height, image.width, pixels, orientation, image.mode[0] == "I"
