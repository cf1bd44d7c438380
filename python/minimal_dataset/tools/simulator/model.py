"""A model that takes a GPU's time and does none of its work."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Sized
from typing import Any

import torch

from minimal_dataset import _checks
from minimal_dataset.tools.simulator import delays as step_times

# A backward pass does about twice the arithmetic of a forward pass.
_FORWARD_SHARE = 1 / 3
# A step time includes the loss, so up to this much between the passes counts towards it.
_LOSS_SECONDS = 0.005

# Unlike torch.set_num_threads, it is cheap, and affects the calling thread alone.
_set_openmp_threads = getattr(ctypes.CDLL(None), "omp_set_num_threads", lambda count: None)


class _OneThread:
    """Keeps torch's work on the calling thread until this object is dropped.

    After a loss, its other threads would spin for milliseconds, on cores that a GPU leaves free.
    """

    def __init__(self) -> None:
        self._thread, self._count = threading.get_ident(), torch.get_num_threads()
        _set_openmp_threads(1)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting() and self._count > 1 and self._thread == threading.get_ident():
            _set_openmp_threads(self._count)


class _Clock:
    """Sleeps to deadlines, so that lateness within a step does not add up."""

    def __init__(self) -> None:
        self._idle_since = 0.0

    def spend(self, seconds: float, start: float, credit: float = 0.0) -> None:
        self._idle_since = start + seconds - min(max(start - self._idle_since, 0.0), credit)
        time.sleep(max(self._idle_since - time.monotonic(), 0.0))


class _SleepingStep(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, bias: torch.Tensor, batch_size: int, seconds: float, clock: _Clock
    ) -> torch.Tensor:
        start = time.monotonic()
        ctx.seconds, ctx.clock = seconds, clock
        ctx.one_thread = _OneThread() if bias.is_cpu else None
        logits = bias.repeat(batch_size, 1)
        clock.spend(seconds * _FORWARD_SHARE, start)
        return logits

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        start = time.monotonic()
        total = gradient.sum(0)
        ctx.one_thread = None
        ctx.clock.spend(ctx.seconds * (1 - _FORWARD_SHARE), start, _LOSS_SECONDS)
        return total, None, None, None


class DummyModel(torch.nn.Module):
    """Stands in for a classifier: its forward and backward passes sleep for a GPU's step time.

    Its logits are one learned bias for each class, so losses, optimizers and DDP work as usual.

    Args:
        gpu: The GPU whose step time is taken, scaled to each batch's size. The H100 and H200 were
            measured. The other built-in times are from Pascal Nague's Minimal Dependency Dataset
            Library for PyTorch (DFKI, 2026), and are probably several times too long.
        step_ms: Instead of `gpu`, the time of a step at any batch size.
        model: The model whose time is taken. It may go on to say how that was trained:
            "resnet50/sgd/bf16".
        num_classes: The width of the logits.
        delays: A file from `minimal-dataset calibrate`, in place of the built-in times.
    """

    def __init__(
        self,
        gpu: str | None = None,
        *,
        step_ms: float | None = None,
        model: str = "resnet50",
        num_classes: int = 1000,
        delays: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(gpu, str | None) or not isinstance(model, str):
            raise TypeError("gpu and model must be names; give a time as step_ms=")
        self._time: float | step_times.Curve
        if step_ms is None:
            known = step_times.BUILT_IN if delays is None else step_times.read(delays)
            try:
                self._time = step_times.find_curve(known, gpu, model)
            except ValueError as error:
                raise ValueError(f"{delays}: {error}" if delays else str(error)) from None
        elif gpu is not None or delays is not None:
            raise ValueError("give step_ms, or else gpu or delays, but not both")
        elif step_times.is_time(step_ms):
            self._time = float(step_ms)
        else:
            raise ValueError(f"step_ms must be 0 or more milliseconds, not {step_ms!r}")
        self.bias = torch.nn.Parameter(torch.zeros(_checks.integer("num_classes", num_classes, 1)))
        self._clock = _Clock()

    def step_ms(self, batch_size: int) -> float:
        """The time of a forward and a backward pass together."""
        return self._time if isinstance(self._time, float) else self._time.at(batch_size)

    def forward(self, inputs: Sized) -> torch.Tensor:
        """Logits of shape (len(inputs), num_classes). The inputs' values are not read."""
        seconds = self.step_ms(len(inputs)) / 1000
        logits: torch.Tensor = _SleepingStep.apply(self.bias, len(inputs), seconds, self._clock)
        return logits

    def extra_repr(self) -> str:
        if isinstance(self._time, float):
            return f"step_ms={self._time:g}"
        return f"gpu={self._time.config.gpu!r}, model={str(self._time.config)!r}"
