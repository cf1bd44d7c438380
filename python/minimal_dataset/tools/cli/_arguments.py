"""The arguments that subcommands share, and the datasets and transforms that they name."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import json
import math
import os
import re
import sys
from types import ModuleType
from typing import Any

import minimal_dataset as md
from minimal_dataset._core import FORMATS
from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.locating import Request
from minimal_dataset._data.sources import folder_url
from minimal_dataset._data.table import Containers, Table
from minimal_dataset._remote.options import sorted_out
from minimal_dataset.tools.sweep import baseline

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", re.IGNORECASE)
_IMPORTABLE = re.compile(r"(?:[^:]*\.py|[A-Za-z_][\w.]*):\w+")
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_EVAL_MARGIN = 256 / 224


def count(text: str, limit: float = math.inf) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < limit:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def counts(text: str, limit: float = math.inf) -> list[int]:
    return sorted({count(part, limit) for part in text.split(",")})


def duration(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def size(text: str) -> int:
    """An argument such as 512MB, in bytes. Units are powers of 1,024."""
    if not (found := _SIZE.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 4096, 64KB or 1.5GB")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2].lower() or " "))


def _storage_option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected KEY=VALUE")
    if name in ("anon", "remote", "timeout", "retries", "max_connections", "headers"):
        try:
            return name, json.loads(value.lower() if value.isalpha() else value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"the value of {name} should be JSON") from None
    if name == "port" or value.lower() in ("true", "false") or value.startswith("{"):  # a driver's
        with contextlib.suppress(ValueError):
            return name, json.loads(value.lower() if value.isalpha() else value)
    return name, value


def add_source(parser: argparse.ArgumentParser, format_option: str = "--format") -> None:
    """The arguments that `open_source` reads."""
    add = parser.add_argument
    add("source", nargs="+", metavar="SOURCE", help="a folder, file, URL, glob or brace range")
    add(format_option, dest="source_format", choices=FORMATS, help="the source's; else detected")
    add("--fields", type=lambda text: text.split(","), metavar="A,B", help="the fields to read")
    add("--labels", metavar="CSV", help="labels for data that holds none")
    add(
        "--metadata",
        metavar="TABLE",
        help="a file whose rows are the samples; or COCO or YOLO labels",
    )
    add(
        "--annotated", choices=("stored", "upright"), help="how those lie where EXIF turns an image"
    )
    add(
        "--key", metavar="COLUMN", help="the column of that, or of the labels, that names the files"
    )
    add("--image-root", metavar="DIR", help="the folder that images' paths must lie under")
    add("--max-samples", type=int, metavar="N", help="take only the first samples")
    add("--cache-dir", metavar="DIR", help="where indexes and fetched data are kept")
    add("--index", metavar="DIR", help="where the index command saved the source's indexes")
    add(
        "--storage-option",
        type=_storage_option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for remote storage, such as endpoint_url=URL or anon=true; may be repeated",
    )


def source(arguments: argparse.Namespace) -> str | list[str]:
    """A list would allow one folder to hold several splits."""
    names: list[str] = arguments.source
    return names[0] if len(names) == 1 else names


def storage_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("source", "dest", "index", "metadata", "labels", "image_root")
    return sorted_out(dict(arguments.storage_option), *map(vars(arguments).get, names))


def _file_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "format": arguments.source_format,
        "cache_dir": arguments.cache_dir,
        "index": arguments.index,
        "storage_options": storage_options(arguments),
    }


def open_table(arguments: argparse.Namespace, name: str | None = None) -> Table:
    """The source with all its fields; or else `name`, in whatever format it has."""
    if name:
        return Table(
            Containers.of(name, None, arguments.cache_dir, None, storage_options(arguments))
        )
    table = Request(arguments.metadata, arguments.key).open(
        source(arguments), **_file_options(arguments)
    )
    table.image_root = (
        folder_url(arguments.image_root) if arguments.image_root else table.image_root
    )
    return table


def open_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `open` that they stand for."""
    names = ("fields", "labels", "metadata", "annotated", "key", "image_root", "max_samples")
    return {name: getattr(arguments, name) for name in names} | _file_options(arguments)


def open_source(arguments: argparse.Namespace, **options: Any) -> md.BaseDataset:
    """`options` are further keywords of `open`, or replace the arguments' own."""
    return md.open(source(arguments), **open_options(arguments) | options)


def add_workload(parser: argparse.ArgumentParser) -> None:
    """The arguments that `open_workload` reads."""
    add_source(parser)
    parser.add_argument(
        "--transform",
        default="train",
        metavar="NAME",
        help="train (random crop and flip; the default), eval (resize and centre crop), resize, "
        "flip (no resizing), or your own as MODULE:NAME",
    )
    parser.add_argument(
        "--size", type=count, default=224, metavar="N", help="the images' side (default: 224)"
    )


def is_importable(text: str) -> bool:
    """Whether it has the form MODULE:NAME, and names no file."""
    return bool(_IMPORTABLE.fullmatch(text)) and not os.path.lexists(text)


def imported(text: str) -> Any:
    module, _, name = text.partition(":")
    folder, module = os.path.split(module.removesuffix(".py"))
    if folder not in sys.path:
        sys.path.append(folder)  # with none, the current one, as under `python -m`
    if (found := getattr(importlib.import_module(module), name, None)) is None:
        raise ValueError(f"{module} has nothing named {name!r}")
    return found


def _own_transform(text: str) -> Any:
    if not callable(found := imported(text)) or isinstance(found, type):
        raise ValueError(f"--transform: {text} is no transform")
    return found


def transform(arguments: argparse.Namespace, library: ModuleType = md.transforms) -> Any:
    """`library` is our transforms, or torchvision's."""
    name, size = arguments.transform, arguments.size
    if is_importable(name):
        return _own_transform(name)
    steps = {
        "train": [library.RandomResizedCrop(size), library.RandomHorizontalFlip()],
        "eval": [library.Resize(round(size * _EVAL_MARGIN)), library.CenterCrop(size)],
        "resize": [library.Resize((size, size))],
        "flip": [library.RandomHorizontalFlip()],
    }
    if name not in steps:
        raise ValueError(f"unknown --transform {name!r}; use {', '.join(steps)} or MODULE:NAME")
    return library.Compose([*steps[name], library.ToTensor(), library.Normalize(_MEAN, _STD)])


def open_workload(arguments: argparse.Namespace, **options: Any) -> md.BaseDataset:
    """The source, with the transform if it has images."""
    steps, dataset = transform(arguments), open_source(arguments, **options)
    if len(dataset) == 0:
        raise ValueError(f"{reader_of(dataset).table.name}: there is no sample to load")
    if reader_of(dataset).images:
        dataset.transform = steps
    return dataset


def open_baseline(arguments: argparse.Namespace, dataset: md.BaseDataset) -> tuple[str, Any]:
    """What torch's loader gets in the workload's place, after its key in the descriptions."""
    open_stored = functools.partial(open_source, arguments, decode=False)
    return baseline.choose(dataset, functools.partial(transform, arguments), open_stored)
