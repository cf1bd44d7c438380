"""Measure real training steps on this machine's device, for DummyModel.

Each time is saved at once, and those that FILE already has are not measured again.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable

from minimal_dataset._progress import Progress
from minimal_dataset.tools.cli import _common
from minimal_dataset.tools.simulator import calibration, delays


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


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
    add("--optimizers", _names(*calibration.OPTIMIZERS), "sgd,adam", "the optimizers")
    add(
        "--precisions",
        _names(*calibration.PRECISIONS),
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


def _measure(arguments: argparse.Namespace) -> None:
    calibration.check_models(arguments.models)
    device = calibration.find_device(arguments.device)
    name = calibration.device_name(device) if arguments.name is None else arguments.name
    if not delays.is_name(name):
        raise ValueError(f"--name must be printable text, not {name!r}")
    precisions = arguments.precisions or calibration.usual_precisions(device)
    ways = itertools.product(
        [name], arguments.models, arguments.optimizers, precisions, [arguments.image_size]
    )
    settings = list(map(delays.Setting._make, ways))
    with Progress() as progress:
        calibration.calibrate(
            arguments.file,
            settings,
            arguments.batch_sizes,
            calibration.Method(device, arguments.warmup, arguments.steps),
            progress.update,
        )


def _table(known: delays.Delays) -> str:
    sizes = sorted({size for _, size in known})
    cells = {key: "no memory" if ms is None else f"{ms:.1f}" for key, ms in known.items()}
    rows = [
        [setting.gpu, str(setting), *(cells.get((setting, size), "") for size in sizes)]
        for setting in sorted({setting for setting, _ in known})
    ]
    return _common.table([["gpu", "model", *map(str, sizes)], *rows], text_columns=2)


def run(arguments: argparse.Namespace) -> _common.Result:
    if arguments.merge:
        delays.add(arguments.file, *map(delays.read, arguments.merge))
    else:
        _measure(arguments)
    known = delays.read(arguments.file)
    title = f"Milliseconds a step by batch size, in {_common.printable(arguments.file)}"
    return _common.Result(delays.to_document(known), f"{title}\n{_table(known)}")
