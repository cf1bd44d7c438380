"""Step times: the built-in ones, and the file that holds a user's."""

from __future__ import annotations

import bisect
import json
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from minimal_dataset._metrics.files import replace_file

_FORMAT = "minimal-dataset delays"
_VERSION = 1
# Where a model was measured in several ways and the user does not say which.
_USUAL = ("sgd", "fp32", "224")


class StepConfig(NamedTuple):
    """What was measured, but for the batch size. None stands for what is not known."""

    gpu: str
    model: str
    optimizer: str
    precision: str | None
    image_size: int | None

    @property
    def words(self) -> list[str]:
        return [str(word) for word in self[1:] if word is not None]

    def __str__(self) -> str:
        return "/".join(self.words)


# Milliseconds a step, by config and batch size; None where the step ran out of memory.
Delays = dict[tuple[StepConfig, int], float | None]

# By `minimal-dataset calibrate` with torch 2.11, at batch sizes 16, 32, 64, 128 and 256.
_MEASURED = {
    ("H100", "fp32"): (21.7, 20.6, 37.2, 70.9, 137.5),
    ("H100", "bf16"): (22.1, 22.2, 31.0, 59.5, 114.4),
    ("H100", "fp16"): (23.3, 23.4, 29.3, 49.5, 94.3),
    ("H200", "fp32"): (18.5, 18.8, 32.0, 59.9, 115.8),
    ("H200", "bf16"): (18.1, 21.9, 28.4, 54.4, 104.4),
    ("H200", "fp16"): (19.3, 18.9, 23.8, 44.1, 84.4),
}
# From Pascal Nague's Minimal Dependency Dataset Library for PyTorch (DFKI, 2026), at batch size
# 256. It lists 9 to 16 models tested beside each figure, so they may be averages over models.
_PUBLISHED = {"RTXB6000": 537, "L40S": 663, "A100-40GB": 702, "B200": 711, "RTXA6000": 1042}

BUILT_IN: Delays = {
    (StepConfig(gpu, "resnet50", "sgd", precision, 224), 16 << doublings): step_ms
    for (gpu, precision), times in _MEASURED.items()
    for doublings, step_ms in enumerate(times)
}
BUILT_IN |= {
    (StepConfig(gpu, "resnet50", "sgd", None, None), 256): step_ms
    for gpu, step_ms in _PUBLISHED.items()
}


class Curve(NamedTuple):
    """The step times of one config, by ascending batch size."""

    config: StepConfig
    sizes: list[int]
    times: list[float]

    def at(self, batch_size: int) -> float:
        """A straight line between measurements; beyond them, in proportion to the nearest."""
        above = bisect.bisect_left(self.sizes, batch_size)
        if above in (0, len(self.sizes)):
            nearest = min(above, len(self.sizes) - 1)
            return self.times[nearest] * batch_size / self.sizes[nearest]
        share = (batch_size - self.sizes[above - 1]) / (self.sizes[above] - self.sizes[above - 1])
        return self.times[above - 1] * (1 - share) + self.times[above] * share


def _listed(names: Iterable[object]) -> str:
    return ", ".join(sorted(set(map(str, names)))) or "none"


def find_curve(delays: Delays, gpu: str | None, model: str) -> Curve:
    """`model` may go on to say how it was trained, as in "resnet50/adam/bf16"."""
    measured = {key: step_ms for key, step_ms in delays.items() if step_ms is not None}
    configs = {config for config, _ in measured}
    gpus = {config.gpu for config in configs}
    named = gpus if gpu is None else gpus & {gpu} or {g for g in gpus if g.lower() == gpu.lower()}
    if len(named) != 1:
        fault = "name a GPU, or give a step time" if gpu is None else f"unknown GPU {gpu!r}"
        raise ValueError(f"{fault}; the known GPUs are {_listed(gpus)}")
    configs = {config for config in configs if config.gpu in named}
    name, *wishes = model.lower().split("/")
    found = [c for c in configs if c.model.lower() == name and set(wishes) <= set(c.words)]
    for word in _USUAL:
        found = [config for config in found if word in config.words] or found
    if len(found) != 1:
        raise ValueError(
            f"{'ambiguous' if found else 'unknown'} model {model!r}; those known for "
            f"{named.pop()} are {_listed(found or configs)}; `minimal-dataset calibrate` "
            "measures others"
        )
    sizes = sorted(size for config, size in measured if config == found[0])
    return Curve(found[0], sizes, [measured[found[0], size] for size in sizes])


def is_name(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and value != ""


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 < value < 2**63


def is_time(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e9


_MEMBERS = {
    "gpu": (is_name, "a name"),
    "model": (is_name, "a name"),
    "optimizer": (is_name, "a name"),
    "precision": (is_name, "a name"),
    "image_size": (_is_count, "a positive integer"),
    "batch_size": (_is_count, "a positive integer"),
    "step_ms": (lambda value: value is None or is_time(value), "milliseconds, or null"),
}


def _parse(document: Any) -> Delays:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError("it is not a delay file; `minimal-dataset calibrate` writes one")
    if document.get("version") != _VERSION:
        raise ValueError(
            f"it has version {document.get('version')!r}, and only {_VERSION} is known; "
            "upgrade minimal-dataset"
        )
    if not isinstance(document.get("steps"), list):
        raise ValueError('it has no list of "steps"')
    delays: Delays = {}
    for number, step in enumerate(document["steps"], 1):
        for member, (is_right, wanted) in _MEMBERS.items():
            if not isinstance(step, dict) or not is_right(step.get(member, math.nan)):
                raise ValueError(f'step {number} needs "{member}": {wanted}')
        config = StepConfig(*(step[member] for member in StepConfig._fields))
        delays[config, step["batch_size"]] = step["step_ms"]
    return delays


def read(path: str | os.PathLike[str]) -> Delays:
    data = Path(path).expanduser().read_bytes()
    try:
        return _parse(json.loads(data))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path}: it is not a delay file, or is damaged: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def to_document(delays: Delays) -> dict[str, Any]:
    steps = [
        {**config._asdict(), "batch_size": size, "step_ms": delays[config, size]}
        for config, size in sorted(delays)
    ]
    return {"format": _FORMAT, "version": _VERSION, "steps": steps}


def add(path: str | os.PathLike[str], *additions: Delays) -> Delays:
    """Adds to a file, or makes it, in one step, and returns all that it then holds.

    A new time replaces an old one, but running out of memory does not.
    """
    target = Path(path).expanduser().resolve()
    merged = read(path) if target.exists() else {}
    for key, step_ms in (item for delays in additions for item in delays.items()):
        merged[key] = merged.get(key) if step_ms is None else step_ms
    text = f"{json.dumps(to_document(merged), indent=1)}\n"
    try:
        replace_file(target, text.encode(), is_durable=True)  # it may hold hours of measuring
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), os.fspath(path)) from None
    return merged
