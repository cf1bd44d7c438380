"""Measuring the training steps of torchvision's models."""

from __future__ import annotations

import gc
import importlib
import os
import time
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import torch

from minimal_dataset.tools.simulator import delays
from minimal_dataset.tools.simulator.delays import Setting

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
OPTIMIZERS: dict[str, Callable[[Any], torch.optim.Optimizer]] = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=1e-3, momentum=0.9),
    "adam": lambda parameters: torch.optim.Adam(parameters, lr=1e-4),
}
_CLASSES = 1000
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "ALLOC_FAILED")


class Method(NamedTuple):
    device: torch.device
    warmup: int  # steps that are not timed
    steps: int


def _models() -> ModuleType:
    try:
        return importlib.import_module("torchvision.models")
    except ImportError:
        raise ValueError("calibrate measures torchvision's models; install torchvision") from None


def check_models(names: Sequence[str]) -> None:
    known = _models().list_models(_models())
    for name in names:
        if name not in known:
            raise ValueError(f"unknown model {name!r}; torchvision has {', '.join(known)}")


def find_device(name: str | None) -> torch.device:
    """The named device, or else the accelerator if there is one."""
    if name is None:
        kinds = (
            k for k in ("cuda", "xpu") if hasattr(torch, k) and getattr(torch, k).is_available()
        )
        name = next(kinds, "cpu")
    try:
        probe = torch.ones(1, device=name)
        probe.add(1).item()
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"the device {name!r} cannot be used: {_first_line(error)}") from None


def device_name(device: torch.device) -> str:
    backend = getattr(torch, device.type)
    return backend.get_device_name(device) if hasattr(backend, "get_device_name") else device.type


def usual_precisions(device: torch.device) -> list[str]:
    """Those that people train in on such a device."""
    if device.type == "cpu":
        return ["fp32"]
    lacks_bf16 = device.type == "cuda" and not torch.cuda.is_bf16_supported()
    return ["fp32", "fp16"] if lacks_bf16 else list(PRECISIONS)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _time_steps(setting: Setting, batch_size: int, method: Method) -> float:
    device, warmup, steps = method
    side = setting.image_size or 0
    images = torch.randn(batch_size, 3, side, side, device=device)
    labels = torch.randint(_CLASSES, (batch_size,), device=device)
    options = {"image_size": side} if setting.model.startswith("vit_") else {}
    model = _models().get_model(setting.model, weights=None, **options).to(device)
    optimizer = OPTIMIZERS[setting.optimizer](model.parameters())
    dtype = PRECISIONS[setting.precision or "fp32"]
    # From its usual scale, it would skip the optimizer for the first several steps.
    scaler = torch.GradScaler(device.type, init_scale=1.0, enabled=dtype == torch.float16)

    def run(count: int) -> float:
        for _ in range(count):
            optimizer.zero_grad()
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                output = model(images)
                loss = torch.nn.functional.cross_entropy(getattr(output, "logits", output), labels)
            torch.autograd.backward(scaler.scale(loss))
            scaler.step(optimizer)
            scaler.update()
        getattr(torch, device.type).synchronize(device)
        return time.perf_counter()

    start = run(warmup)
    return round((run(steps) - start) / steps * 1000, 3)


def _measure(setting: Setting, batch_size: int, method: Method) -> float | None:
    """None where it runs out of memory."""
    try:
        return _time_steps(setting, batch_size, method)
    except (MemoryError, RuntimeError, ValueError, AssertionError) as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY):
            return None
        raise ValueError(
            f"{setting} cannot be trained at batch size {batch_size}: {_first_line(error)}"
        ) from None


def calibrate(
    path: str | os.PathLike[str],
    settings: Sequence[Setting],
    batch_sizes: Sequence[int],
    method: Method,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> None:
    """Measures what the file lacks, and saves each result at once."""
    known = delays.add(path)
    # Small batches first: on a CPU, running out of memory may end the process.
    wanted = dict.fromkeys((setting, size) for size in sorted(batch_sizes) for setting in settings)
    missing = [key for key in wanted if key not in known]
    for done, (setting, batch_size) in enumerate(missing):
        progress(f"timing {setting} at batch size {batch_size}", done, len(missing))
        is_too_large = any(
            other == setting and size < batch_size and step_ms is None
            for (other, size), step_ms in known.items()
        )
        step_ms = None if is_too_large else _measure(setting, batch_size, method)
        known = delays.add(path, {(setting, batch_size): step_ms})
        gc.collect()
        getattr(getattr(torch, method.device.type), "empty_cache", lambda: None)()
