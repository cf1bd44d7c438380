"""Measure real training steps on this machine's device, for DummyModel.

Each time is saved at once, and those that FILE already has are not measured again.
"""

from __future__ import annotations

import argparse
import functools
import gc
import itertools
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _checks
from minimal_dataset._metrics.units import printable
from minimal_dataset._progress import Progress
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text
from minimal_dataset.tools.simulator import delays
from minimal_dataset.tools.simulator.delays import StepConfig
from minimal_dataset.tools.timing import Stopwatch

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_OPTIMIZERS: dict[str, Callable[[Any], torch.optim.Optimizer]] = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=1e-3, momentum=0.9),
    "adam": lambda parameters: torch.optim.Adam(parameters, lr=1e-4),
}
_CLASSES = 1000
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
_NO_TORCHVISION = "calibrate measures torchvision's models; install torchvision"

_models = functools.partial(_checks.package, "torchvision.models", _NO_TORCHVISION)
_count = functools.partial(_arguments.count, limit=2**31)
_counts = functools.partial(_arguments.counts, limit=2**31)


def _names(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [part.strip().lower() for part in text.split(",")]
        for name in names:
            if choices and name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return names

    return parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(option: str, parse: Callable[[str], object], default: str | None, text: str) -> None:
        metavar = "N" if parse is _count else "NAME" if parse is str else "A,B"
        text += f" (default: {default})" if default else ""
        parser.add_argument(option, type=parse, default=default, metavar=metavar, help=text)

    parser.add_argument("file", metavar="FILE", help="the delay file to write, or to add to")
    add("--models", _names(), "resnet18,resnet50,vit_b_16,swin_t", "torchvision's classifiers")
    add("--batch-sizes", _counts, "16,32,64,128,256", "samples a step")
    add("--optimizers", _names(*_OPTIMIZERS), "sgd,adam", "the optimizers")
    add(
        "--precisions",
        _names(*_PRECISIONS),
        None,
        "of fp32, bf16 and fp16 (default: fp32 on a CPU, else those that the device has)",
    )
    add("--image-size", _count, "224", "the side of the images")
    add("--warmup", _count, "5", "steps before timing")
    add("--steps", _count, "20", "steps to average")
    add("--device", str, None, "such as cuda:1 (default: the first GPU, else the CPU)")
    add("--name", str, None, "what DummyModel is to call the device (default: its own name)")
    parser.add_argument(
        "--merge", nargs="+", metavar="OTHER", help="add these files' times, and measure nothing"
    )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _find_device(name: str | None) -> torch.device:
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


def _usual_precisions(device: torch.device) -> list[str]:
    """Those that people train in on such a device."""
    if device.type == "cpu":
        return ["fp32"]
    lacks_bf16 = device.type == "cuda" and not torch.cuda.is_bf16_supported()
    return ["fp32", "fp16"] if lacks_bf16 else list(_PRECISIONS)


def _time_steps(
    config: StepConfig, batch_size: int, device: torch.device, warmup: int, steps: int
) -> float:
    side = config.image_size or 0
    images = torch.randn(batch_size, 3, side, side, device=device)
    labels = torch.randint(_CLASSES, (batch_size,), device=device)
    options = {"image_size": side} if config.model.startswith("vit_") else {}
    model = _models().get_model(config.model, weights=None, **options).to(device)
    optimizer = _OPTIMIZERS[config.optimizer](model.parameters())
    dtype = _PRECISIONS[config.precision or "fp32"]
    # From its usual scale, it would skip the optimizer for the first several steps.
    scaler = torch.GradScaler(device.type, init_scale=1.0, enabled=dtype == torch.float16)

    def train(count: int) -> float:
        watch = Stopwatch()
        for _ in range(count):
            optimizer.zero_grad()
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                output = model(images)
                loss = torch.nn.functional.cross_entropy(getattr(output, "logits", output), labels)
            torch.autograd.backward(scaler.scale(loss))
            scaler.step(optimizer)
            scaler.update()
        getattr(torch, device.type).synchronize(device)
        return watch.seconds

    train(warmup)
    return round(train(steps) / steps * 1000, 3)


def _measure(
    config: StepConfig, batch_size: int, device: torch.device, arguments: argparse.Namespace
) -> float | None:
    """None where it runs out of memory."""
    try:
        return _time_steps(config, batch_size, device, arguments.warmup, arguments.steps)
    except (MemoryError, RuntimeError, ValueError, AssertionError) as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY):
            return None
        raise ValueError(
            f"{config} cannot be trained at batch size {batch_size}: {_first_line(error)}"
        ) from None


def _calibrate(arguments: argparse.Namespace) -> delays.Delays:
    models = _models().list_models(_models())
    if unknown := [name for name in arguments.models if name not in models]:
        raise ValueError(f"unknown model {unknown[0]!r}; torchvision has {', '.join(models)}")
    device = _find_device(arguments.device)
    backend, name = getattr(torch, device.type), arguments.name
    if name is None:
        name = getattr(backend, "get_device_name", lambda _: device.type)(device)
    if not delays.is_name(name):
        raise ValueError(f"--name must be printable text, not {name!r}")
    precisions = arguments.precisions or _usual_precisions(device)
    ways = [name], arguments.models, arguments.optimizers, precisions, [arguments.image_size]
    configs = dict.fromkeys(map(StepConfig._make, itertools.product(*ways)))
    known = delays.add(arguments.file)
    # Small batches first: on a CPU, running out of memory may end the process.
    wanted = ((config, size) for size in arguments.batch_sizes for config in configs)
    missing = [key for key in wanted if key not in known]
    with Progress() as progress:
        for done, (config, batch_size) in enumerate(missing):
            progress.update(f"timing {config} at batch size {batch_size}", done, len(missing))
            is_too_large = any(
                other == config and size < batch_size and step_ms is None
                for (other, size), step_ms in known.items()
            )
            step_ms = None if is_too_large else _measure(config, batch_size, device, arguments)
            known = delays.add(arguments.file, {(config, batch_size): step_ms})
            gc.collect()
            getattr(backend, "empty_cache", lambda: None)()
    return known


def _table(known: delays.Delays) -> str:
    sizes = sorted({size for _, size in known})
    cells = {key: "no memory" if ms is None else f"{ms:.1f}" for key, ms in known.items()}
    rows = [
        [config.gpu, str(config), *(cells.get((config, size), "") for size in sizes)]
        for config in sorted({config for config, _ in known})
    ]
    return table_text([["gpu", "model", *map(str, sizes)], *rows], text_columns=2)


def run(arguments: argparse.Namespace) -> Result:
    if arguments.merge:
        known = delays.add(arguments.file, *map(delays.read, arguments.merge))
    else:
        known = _calibrate(arguments)
    title = f"Milliseconds a step by batch size, in {printable(arguments.file)}"
    return Result(delays.to_document(known), f"{title}\n{_table(known)}")
