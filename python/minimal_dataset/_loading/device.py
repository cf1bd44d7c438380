"""The engine that puts another's batches on a device."""

from __future__ import annotations

from typing import Any

import torch

from minimal_dataset._loading.engine import END, Engine, Made
from minimal_dataset._loading.nested import map_leaves


def check(device: Any) -> torch.device | None:
    if device is None:
        return None
    checked = torch.device(device)
    if checked.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={device!r} needs a GPU, and torch finds none")
    return checked


class DeviceEngine:
    """On a GPU, each batch is copied on a side stream while the one before is in use."""

    def __init__(self, source: Engine, device: torch.device) -> None:
        self._source = source
        self._device = device
        self._stream: Any = None
        self._ahead: tuple[Made, list[torch.Tensor], Any] | None = None
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
            self._device = self._stream.device

    def _begin_copy(self, made: Made | None) -> tuple[Made, list[torch.Tensor], Any] | None:
        """The batch, its tensors on the device, and the event of their arrival."""
        if made is None or made is END or made.error:
            return made and (made, [], None)
        copies = []

        def move(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor):
                return leaf
            copies.append(leaf.to(self._device, non_blocking=self._stream is not None))
            return copies[-1]

        if self._stream is None:
            return made._replace(value=map_leaves(move, made.value)), [], None
        with torch.cuda.stream(self._stream):
            value = map_leaves(move, made.value)
        return made._replace(value=value), copies, self._stream.record_event()

    def take(self, seconds: float) -> Made | None:
        current, self._ahead = self._ahead or self._begin_copy(self._source.take(seconds)), None
        if current is None:
            return None
        made, copies, arrival = current
        if arrival is not None:
            consumer = torch.cuda.current_stream(self._device)
            consumer.wait_event(arrival)
            for tensor in copies:
                # Or the allocator would give it back to the side stream while kernels read it.
                tensor.record_stream(consumer)
            try:
                self._ahead = self._begin_copy(self._source.take(0))
            except Exception as error:  # it belongs to the next batch
                self._ahead = (Made(0, error=error), [], None)
        return made

    def close(self) -> None:
        self._ahead = None
        self._source.close()
