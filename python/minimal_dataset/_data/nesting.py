"""Python's values as the MessagePack in which the core holds nested ones."""

from __future__ import annotations

import decimal
import os
import struct
from array import array
from collections.abc import Mapping
from typing import Any

# First bytes, from its specification. The widest form of each will do.
_SINGLES = {None: b"\xc0", False: b"\xc2", True: b"\xc3"}
_SIZED = struct.Struct(">BI")
_BYTES, _TEXT, _LIST, _MAP = 0xC6, 0xDB, 0xDD, 0xDF


def plain(value: Any) -> Any:
    """In Python's own types, where it is an array, a scalar of NumPy, a path or a decimal."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, decimal.Decimal):
        return float(value)
    return None if type(value).__name__ in ("NAType", "NaTType") else value  # pandas' nulls


def encode(value: Any) -> bytes:
    """A TypeError's or ValueError's message lacks the field."""
    if value is None or isinstance(value, bool):
        return _SINGLES[value]
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise ValueError(f"{value} does not fit in 64 bits")
        return struct.pack(">Bq", 0xD3, value) if value < 0 else struct.pack(">BQ", 0xCF, value)
    if isinstance(value, float):
        return struct.pack(">Bd", 0xCB, value)
    if isinstance(value, str):
        data = value.encode(errors="surrogateescape")
        return _SIZED.pack(_TEXT, len(data)) + data
    if isinstance(value, bytes | bytearray):
        return _SIZED.pack(_BYTES, len(value)) + value
    if isinstance(value, array) and value.typecode in "qd":  # as msgpack-numpy has it
        return _NUMPY[value.typecode] + encode(len(value)) + encode("data") + encode(bytes(value))
    if isinstance(value, list | tuple):
        return _SIZED.pack(_LIST, len(value)) + b"".join(map(encode, value))
    if isinstance(value, Mapping):
        pairs = (encode(key) + encode(item) for key, item in value.items())
        return _SIZED.pack(_MAP, len(value)) + b"".join(pairs)
    if (converted := plain(value)) is value:
        raise TypeError(f"a {type(value).__name__} is no number, text, bytes, list or dict")
    return encode(converted)


# A map of four entries, up to the one length in its shape.
_NUMPY = {
    code: b"\x84" + b"".join(map(encode, ("nd", True, "type", dtype, "shape"))) + b"\x91"
    for code, dtype in (("q", "<i8"), ("d", "<f8"))
}
