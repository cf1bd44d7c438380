"""Show what the cache holds, or clear it.

Clearing removes the cache's own files and no others. It is safe while jobs are running, unless they
read a .tar.gz, which was unpacked there.
"""

from __future__ import annotations

import argparse

from minimal_dataset._metrics.units import printable, size_text
from minimal_dataset._remote import cache
from minimal_dataset.tools.cli._result import Result, table_text

_ROWS = (
    ("data", "Fetched data", "files"),
    ("indexes", "Indexes", "files"),
    ("copies", "Copies", "datasets"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", help="default: as for md.open()")
    parser.add_argument("--clear", action="store_true", help="remove all that it holds")


def run(arguments: argparse.Namespace) -> Result:
    folder = cache.folder(arguments.cache_dir)
    if folder is None:
        raise ValueError("there is no home folder; name the cache with --cache-dir or MD_CACHE_DIR")
    contents = cache.clear(folder) if arguments.clear else cache.contents(folder)
    rows = [
        (title, f"{len(contents[kind]):,} {unit}", size_text(sum(contents[kind])))
        for kind, title, unit in _ROWS
    ]
    title = f"{'Removed from' if arguments.clear else 'In'} {printable(folder)}:"
    amounts = {kind: {"files": len(sizes), "bytes": sum(sizes)} for kind, sizes in contents.items()}
    facts = {"folder": folder, "cleared": arguments.clear, **amounts}
    return Result(facts, f"{title}\n{table_text(rows)}")
