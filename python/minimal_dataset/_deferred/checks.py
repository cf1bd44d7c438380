"""Turning deferral on in a process, for the work that the installed libraries do as the core does.

Builds differ: Pillow-SIMD resizes with fewer bits, and IJG's libjpeg upsamples in another way.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import random
import sys
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset._deferred import convolution, hooks, tensors
from minimal_dataset._deferred.proxy import FILTERS, enabled, tally

OLDEST_PILLOW = (10, 4)
_SIZE = (56, 50)
_MEAN_AND_STD = ([0.4, 0.5, 0.6], [0.2, 0.3, 0.7])
# A compiler that fuses multiplication and addition changes these too, but seldom. Blends show it.
_AS_EXACT_AS_BLEND = {"affine", "blur", "box", "hsv"}

_Program = Callable[[], list[Any]]


def _programs() -> dict[str, _Program]:
    from PIL import Image, ImageFilter, JpegImagePlugin

    noise = Image.frombytes("RGB", _SIZE, random.Random(0).randbytes(3 * _SIZE[0] * _SIZE[1]))
    files = [io.BytesIO() for _ in range(4)]
    for subsampling, file in enumerate(files[:3]):
        noise.save(file, "JPEG", quality=90, subsampling=subsampling)
    noise.convert("L").save(files[3], "JPEG")

    def opened(number: int = 0) -> Any:
        return JpegImagePlugin.JpegImageFile(io.BytesIO(files[number].getvalue()))

    def resized(resample: int) -> list[Any]:
        image = opened()
        return [image.resize(size, resample) for size in ((21, 40), (48, 13), (70, 55))]

    def warped() -> list[Any]:
        image = opened()
        return [image.rotate(19, 2), image.rotate(-7, 3, fillcolor=(9, 99, 199))]

    def normalized() -> list[Any]:
        v1, v2, results = sys.modules[tensors.V1], sys.modules.get(tensors.V2), []
        image = v1.pil_to_tensor(noise).float()
        for each in (image, image.contiguous()):
            results.append(v1.normalize(each, *_MEAN_AND_STD))
            for form in (each, v2.to_image(each)) if v2 else ():
                results.append(v2.normalize(form, *_MEAN_AND_STD))  # type: ignore[union-attr]
        return results

    programs: dict[str, _Program] = {
        "decode": lambda: [opened(number).copy() for number in range(len(files))],
        "tobytes": lambda: [opened(0).tobytes(), opened(3).tobytes()],
        "grey": lambda: [opened(3).convert("RGB")],
        "crop": lambda: [opened(2).crop((17, 19, 40, 41))],
        "transpose": lambda: [*map(opened().transpose, Image.Transpose)],
        **{name: functools.partial(resized, number) for number, name in FILTERS.items()},
        "affine": warped,
        "hsv": lambda: [noise.convert("HSV"), Image.merge("HSV", noise.split()).convert("RGB")],
        "smooth": lambda: [noise.filter(ImageFilter.SMOOTH)],
        "blur": lambda: [noise.filter(ImageFilter.GaussianBlur(sigma)) for sigma in (0.7, 2.9)],
        "blend": lambda: [Image.blend(noise, noise.rotate(180), i / 10) for i in (3, 7, 11, 19)],
    }
    if tensors.V1 in sys.modules:
        programs["to_tensor"] = lambda: [sys.modules[tensors.V1].to_tensor(opened())]
        programs["normalize"] = normalized
    return programs


def _contents(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return type(value), value.dtype, value.shape, value.stride(), value.numpy().tobytes()
    if isinstance(value, bytes):
        return value
    layout = "RGBX" if value.mode == "RGB" else value.mode
    return value.mode, value.size, value.tobytes("raw", layout)


def _outcome(program: _Program) -> list[Any] | None:
    try:
        return [*map(_contents, program())]
    except Exception:
        return None


@functools.cache
def _enable() -> list[str]:
    """Gives the work that is left off."""
    try:
        if _pillow.version() < OLDEST_PILLOW:
            return ["all"]
        programs = _programs()
    except Exception:
        return ["all"]
    expected = {name: _outcome(program) for name, program in programs.items()}
    with contextlib.ExitStack() as undo:
        hooks.install(undo)
        tensors.install(undo)
        convolution.install(undo)
        for name, program in programs.items():
            enabled.add(name)
            if expected[name] is None or _outcome(program) != expected[name]:
                enabled.remove(name)
                if _outcome(program) != expected[name]:  # the hooks alone have changed it
                    enabled.clear()
                    return ["all"]
        undo.pop_all()
    if "blend" not in enabled:
        enabled.difference_update(_AS_EXACT_AS_BLEND)
    enabled.add("conv2d")  # which makes its own checks
    tally.clear()
    return sorted(programs.keys() - enabled)


def preload() -> None:
    """Before a fork, so that no child has to import what the checks need."""
    if "PIL.Image" in sys.modules:
        with contextlib.suppress(Exception):
            importlib.import_module("PIL.ImageFilter")
            sys.modules["PIL.Image"].preinit()


def enable() -> None:
    """For a worker process, before each batch: its code may import Pillow late, or never."""
    if "PIL.Image" in sys.modules:
        for name in _enable():
            tally["left_off", name] = 1


def take_tally() -> dict[tuple[str, str], int]:
    """What has happened since the last call."""
    counts = dict(tally)
    tally.clear()
    return counts
