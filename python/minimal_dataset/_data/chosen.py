"""Some of a dataset's indices: the core's selection, and what users may make one of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._memory import memory_of


def integers(values: Any, name: str) -> torch.Tensor:
    """A list, an array, a tensor or a frame's column, as a dense tensor of int64 or bool."""
    if isinstance(values, range):
        return torch.arange(len(values), device="cpu") * values.step + values.start
    try:
        if not isinstance(values, torch.Tensor) and hasattr(values, "__array__"):
            values = values.__array__().copy()  # torch takes none that is read-only or reversed
        tensor = torch.as_tensor(values, device="cpu")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} takes a list or array of integers or booleans: {error}") from None
    if tensor.dim() != 1 or (len(tensor) and (tensor.is_floating_point() or tensor.is_complex())):
        raise TypeError(
            f"{name} takes a flat list or array of integers or booleans, not "
            f"{str(tensor.dtype).removeprefix('torch.')} of shape {list(tensor.shape)}"
        )
    return (tensor if tensor.dtype is torch.bool else tensor.long()).contiguous()


def mask_or_indices(which: Any, length: int) -> torch.Tensor:
    """Checked, and with no negative index."""
    tensor = integers(range(length)[which] if isinstance(which, slice) else which, "select")
    if tensor.dtype is torch.bool:
        if len(tensor) != length:
            raise ValueError(f"the mask has {len(tensor):,} values for {length:,} samples")
        return tensor
    ends = set(map(int, tensor.aminmax() if len(tensor) else ()))
    if len(tensor) == length > 2 and ends <= {0, 1}:
        raise TypeError("select was given a 0 or 1 for each sample; for a mask, compare it with 1")
    for end in ends:
        if not -length <= end < length:
            raise IndexError(f"index {end} is out of range for {length} samples")
    return tensor % max(length, 1)


def as_tensor(buffer: Any, dtype: torch.dtype = torch.int64) -> torch.Tensor:
    """It shares the memory, which must be writable."""
    return torch.frombuffer(buffer, dtype=dtype) if len(buffer) else torch.tensor([], dtype=dtype)


def gathered(values: torch.Tensor | Sequence[Any], indices: torch.Tensor) -> Any:
    if isinstance(values, torch.Tensor):
        return values[indices]
    return list(map(values.__getitem__, indices.tolist()))


class Chosen:
    """Of what `mask_or_indices` gives. It never changes."""

    def __init__(self, which: torch.Tensor, limit: int) -> None:
        given = {"mask" if which.dtype is torch.bool else "indices": memory_of(which)}
        self.handle = _core.Selection(limit=limit, **given)
        self.limit = limit
        self.length, self.identity = self.handle.describe()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.handle.indices(0, self.length), self.limit)

    def __deepcopy__(self, memo: object) -> Chosen:
        return self

    def __getitem__(self, position: int) -> int:
        return memoryview(self.handle.indices(position, 1)).cast("q")[0]

    def indices(self) -> torch.Tensor:
        return as_tensor(self.handle.indices(0, self.length))


def _restored(indices: bytearray, limit: int) -> Chosen:
    return Chosen(as_tensor(indices), limit)
