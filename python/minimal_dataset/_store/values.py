"""From the values of a user's sample to the arrays that the core stores."""

from __future__ import annotations

import ctypes
import io
import os
import struct
import sys
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset._data import nesting
from minimal_dataset._data.table import Field

_TYPES = frozenset(
    {"bool", "float16", "bfloat16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
_MOST_DIMENSIONS = 8


class Stored(NamedTuple):
    """md_array. It shares nothing with the value that it was made from."""

    type: str
    shape: tuple[int, ...]
    data: bytes


def _string(type_name: str, data: bytes) -> Stored:
    return Stored(type_name, (len(data),), data)


def integer(value: int) -> Stored:
    try:
        return Stored("int64", (), struct.pack("q", value))
    except struct.error:
        raise ValueError("it does not fit in int64") from None


def _tensor(value: torch.Tensor) -> Stored:
    type_name = str(value.dtype).removeprefix("torch.")
    if type_name not in _TYPES or value.dim() > _MOST_DIMENSIONS:
        raise TypeError(f"a {value.dim()}-dimensional array of {type_name} cannot be stored")
    if value.dim() == 0 and "int" in type_name:
        return integer(int(value.item()))
    value = value.detach().cpu().to_dense().resolve_neg().contiguous()
    data = ctypes.string_at(value.data_ptr(), value.numel() * value.element_size())
    return Stored(type_name, tuple(value.shape), data)


def _array(value: Any) -> Stored:
    """Of torch or NumPy."""
    if not isinstance(value, torch.Tensor):
        native = value.dtype.newbyteorder("=")
        value = torch.from_numpy(sys.modules["numpy"].array(value, dtype=native, order="C"))
    return _tensor(value)


def _nested(value: Any) -> Stored:
    try:
        return _string("nested", nesting.encode(_with_files(value)))
    except RecursionError:
        raise ValueError("it is nested too deeply, or holds itself") from None


def _with_files(value: Any) -> Any:
    """With the bytes of each image and path in it, and arrays as msgpack-numpy has them."""
    if isinstance(value, Mapping):
        return {key: _with_files(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_files, value))
    if getattr(value, "ndim", 0) and getattr(value.dtype, "kind", "f") in "biuf":
        value = value.float() if value.dtype is torch.bfloat16 else value
        type_name, shape, data = _array(value)
        code = f"<{type_name[0]}{getattr(torch, type_name).itemsize}"
        return {"nd": True, "type": code, "data": data, "shape": shape}
    stored = convert(value) if isinstance(value, os.PathLike) or _pillow.is_image(value) else None
    return stored.data if stored else value


def _list(items: Sequence[Any]) -> Stored:
    kinds = set(map(type, items))
    if kinds <= {int}:
        return Stored("int64", (len(items),), array("q", items).tobytes())
    if kinds <= {int, float}:
        return Stored("float64", (len(items),), array("d", items).tobytes())
    if kinds & {str, bytes, dict, type(None)}:
        return _nested(items)
    try:
        tensor = torch.tensor(items)
    except (TypeError, ValueError, RuntimeError):
        return _nested(items)
    return _tensor(
        torch.tensor(items, dtype=torch.float64) if tensor.is_floating_point() else tensor
    )


def _picture(image: Any) -> Stored:
    file = io.BytesIO()
    (image.convert("RGB") if image.mode in ("CMYK", "YCbCr") else image).save(file, "PNG")
    return _string("bytes", file.getvalue())


def convert(value: Any) -> Stored | None:
    """A TypeError's or ValueError's message lacks the field and the sample."""
    if value is None:
        return None
    if isinstance(value, bytes | bytearray | memoryview):
        return _string("bytes", bytes(value))
    if isinstance(value, str):
        return _string("text", value.encode(errors="surrogateescape"))
    if isinstance(value, bool):
        return Stored("bool", (), bytes([value]))
    if isinstance(value, int):
        return integer(value)
    if isinstance(value, float):
        return Stored("float64", (), struct.pack("d", value))
    if isinstance(value, list | tuple):
        return _list(value)
    if isinstance(value, Mapping):
        return _nested(value)
    if isinstance(value, torch.Tensor):
        return _tensor(value)
    if isinstance(value, os.PathLike):
        with open(value, "rb") as file:
            return _string("bytes", file.read())
    if _pillow.is_image(value):
        return _picture(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.generic):
        return _array(value)
    raise TypeError(
        f"a {type(value).__name__} cannot be stored; give bytes, text, a number, an array, "
        "or lists and dicts of those"
    )


def tells_type(value: Stored | None) -> bool:
    return value is not None and value != Stored("int64", (0,), b"")


def column_for(name: str, values: Sequence[Stored | None]) -> Field:
    """The field that suits its first values."""
    telling = [value for value in values if value and tells_type(value)]
    if not telling:
        return Field(name, "int64", is_list=True) if any(values) else Field(name, "text")
    type_name, shape, data = telling[0]
    if any(value.type == "nested" for value in telling):
        return Field(name, "nested")
    if type_name in ("bytes", "text"):
        is_image = type_name == "bytes" and (name == "image" or bool(_core.image_kind(data)))
        return Field(name, type_name, is_image=is_image)
    return Field(name, "npy") if len(shape) > 1 else Field(name, type_name, is_list=bool(shape))


def fit(value: Stored | None, column: Field) -> Stored | None:
    """Python's integers serve as floats, and its empty list as any list."""
    if column.type == "nested":
        return value if tells_type(value) else value and _nested([])
    if value is None or value.type != "int64" or column.type == "int64":
        return value
    if column.is_list and not tells_type(value):
        return value._replace(type=column.type)
    if column.type == "float64":
        return Stored(column.type, value.shape, array("d", array("q", value.data)).tobytes())
    return value
