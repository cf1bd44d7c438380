"""One image, for a dataset that is written in Python."""

from __future__ import annotations

import errno
import functools
import os
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._data.outputs import to_tensor
from minimal_dataset._errors import SampleError, from_core
from minimal_dataset._memory import memory_of

_STEPS: dict[str, list[dict[str, Any]]] = {"RGB": [], "L": [{"kind": "grayscale", "channels": 1}]}


@functools.cache
def _transform(mode: str, exif_rotate: bool) -> _core.Transform:
    return _core.Transform(_STEPS[mode], exif_rotate)


def _read(path: str) -> bytes:
    limit = _core.limit("value_bytes")
    try:
        with open(path, "rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > limit:
                raise SampleError(f"its {size:,} bytes are over the value_bytes limit of {limit:,}")
            return file.read(size or limit)  # a pipe has no size
    except OSError as error:
        raise from_core("storage", f"{path}: {error.strerror}", error.errno or errno.EIO) from None


def _bytes_of(data: Any) -> bytes:
    if isinstance(data, torch.Tensor) and data.dtype is torch.uint8 and data.is_cpu:
        dense = data.contiguous()
        return bytes(memory_of(dense))
    try:
        return data if type(data) is bytes else bytes(memoryview(data))
    except TypeError:
        raise TypeError(f"read_image takes a path or bytes, not {type(data).__name__}") from None


def read_image(
    path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview | torch.Tensor,
    mode: str = "RGB",
    *,
    exif_rotate: bool = False,
) -> torch.Tensor:
    """Decodes a local file or its bytes to a `uint8` CHW tensor, without the GIL.

    Args:
        mode: "RGB", or "L" for one channel of grey.
        exif_rotate: Turn it upright by its EXIF orientation, as `cv2.imread` does.
    """
    if not isinstance(mode, str) or mode.upper() not in _STEPS:
        raise ValueError(f'mode must be "RGB" or "L", not {mode!r}')
    path = os.fsdecode(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
    try:
        data = _bytes_of(path_or_bytes) if path is None else _read(path)
        return to_tensor(_transform(mode.upper(), bool(exif_rotate)).apply(data, 0, False))
    except SampleError as error:
        if path is None:
            raise
        raise SampleError(f"{path}: {error}", file=path, cause=str(error)) from None
