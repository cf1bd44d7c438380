"""What the subcommands share: their result, their arguments, and plain tables."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._metrics.units import printable as printable
from minimal_dataset._store.output import FORMATS

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", re.IGNORECASE)


class Result(NamedTuple):
    facts: Any  # plain JSON, for programs
    text: str  # the same, for a person
    status: int = 0  # 1 where the data is at fault


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first columns are aligned to the left, and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if i < text_columns else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def size(text: str) -> int:
    """An argument such as 512MB, in bytes. Units are powers of 1,024."""
    if not (found := _SIZE.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 4096, 64KB or 1.5GB")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2].lower() or " "))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected KEY=VALUE")
    if name in ("anon", "remote", "timeout", "retries", "max_connections", "headers"):
        try:
            return name, json.loads(value.lower() if value.isalpha() else value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"the value of {name} should be JSON") from None
    return name, value


def add_source(parser: argparse.ArgumentParser, format_option: str = "--format") -> None:
    """The arguments that `open_source` reads."""
    add = parser.add_argument
    add("source", nargs="+", metavar="SOURCE", help="a folder, file, URL, glob or brace range")
    add(format_option, dest="source_format", choices=FORMATS, help="the source's; else detected")
    add("--fields", type=lambda text: text.split(","), metavar="A,B", help="the fields to read")
    add("--labels", metavar="CSV", help="labels for data that holds none")
    add("--max-samples", type=int, metavar="N", help="take only the first samples")
    add("--cache-dir", metavar="DIR", help="where indexes and fetched data are kept")
    add(
        "--storage-option",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for remote storage, such as endpoint_url=URL or anon=true; may be repeated",
    )


def source(arguments: argparse.Namespace) -> str | list[str]:
    """A list would allow one folder to hold several splits."""
    names: list[str] = arguments.source
    return names[0] if len(names) == 1 else names


def source_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """How the files are reached."""
    return {
        "format": arguments.source_format,
        "cache_dir": arguments.cache_dir,
        "storage_options": dict(arguments.storage_option),
    }


def open_source(arguments: argparse.Namespace, **options: Any) -> BaseDataset:
    """`options` are further keywords of `open`."""
    return BaseDataset(
        source(arguments),
        fields=arguments.fields,
        labels=arguments.labels,
        max_samples=arguments.max_samples,
        **source_options(arguments),
        **options,
    )
