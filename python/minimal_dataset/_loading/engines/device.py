"""The engine that puts another's batches on a device."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, NamedTuple

import torch

from minimal_dataset._loading.engines import pinning
from minimal_dataset._loading.engines.base import BatchResult, Engine, retry
from minimal_dataset._loading.nested import map_leaves


@functools.cache
def _side_stream(gpu: int) -> Any:
    """One for the process, since the allocator reuses a block only on the stream that it had."""
    return torch.cuda.Stream(torch.device("cuda", gpu))  # type: ignore[no-untyped-call]


class _Copy(NamedTuple):
    batch: BatchResult
    tensors: list[torch.Tensor]  # that the side stream allocated
    arrival: Any  # its event, where there is one


class DeviceEngine:
    """On a GPU, each batch is copied on a side stream while the one before is in use.

    A batch whose copy fails, as for lack of memory, is kept for the next call.
    """

    def __init__(self, source: Engine, device: torch.device) -> None:
        self._source = source
        self._device = device
        self._stream: Any = None
        self._host: BatchResult | None = None
        self._copy: _Copy | None = None
        if device.type == "cuda":
            pinning.require_gpu(device)
            gpu = torch.cuda.current_device() if device.index is None else device.index
            self._stream = _side_stream(gpu)
            self._device = self._stream.device

    def _copy_tensors(self, batch: BatchResult) -> _Copy:
        if self._stream is None or not batch.is_ready:
            return _Copy(batch, [], None)
        tensors = []

        def move(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor) or not leaf.is_cpu:
                return leaf
            tensors.append(leaf.to(self._device, non_blocking=True))
            return tensors[-1]

        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            value = map_leaves(move, batch.value, whole="to")
        return _Copy(batch._replace(value=value), tensors, self._stream.record_event())

    def _fill(self, seconds: float) -> None:
        try:
            self._host = self._host or self._source.take(seconds)
        except Exception as error:
            self._host = retry(error)
        if self._host:
            self._copy, self._host = self._copy_tensors(self._host), None

    def _move_rest(self, leaf: Any) -> Any:
        """Objects with a `to` of their own hide their tensors, so they go on the user's stream."""
        return leaf.to(self._device) if callable(getattr(leaf, "to", None)) else leaf

    def take(self, seconds: float) -> BatchResult | None:
        if self._copy is None:
            self._fill(seconds)
        if self._copy is None:
            return None
        batch, tensors, arrival = self._copy
        if arrival is not None:
            consumer = torch.cuda.current_stream(self._device)
            consumer.wait_event(arrival)
            for tensor in tensors:
                # Or the allocator would give it back to the side stream while kernels read it.
                tensor.record_stream(consumer)
        if batch.is_ready:
            batch = batch._replace(value=map_leaves(self._move_rest, batch.value, whole="to"))
        self._copy = None
        if arrival is not None:
            with contextlib.suppress(Exception):  # it is tried again when that batch is due
                self._fill(0)
        return batch

    def close(self) -> None:
        self._host = self._copy = None
        self._source.close()
