"""Memory by its address, without NumPy."""

from __future__ import annotations

import ctypes
from typing import Any

_WRITABLE = 0x200  # PyBUF_WRITE
_from_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)


def memory_at(address: int, size: int) -> memoryview:
    """It keeps nothing alive."""
    view: memoryview = _from_memory(address, size, _WRITABLE) if size else memoryview(bytearray())
    return view


def memory_of(dense: Any) -> memoryview:
    """Of a storage or a tensor with no gaps, on the CPU, which must outlive it."""
    size = dense.nbytes
    return memory_at(dense.data_ptr(), size() if callable(size) else size)
