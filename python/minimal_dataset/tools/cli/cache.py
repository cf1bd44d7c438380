"""Show what the cache holds, or clear it.

Clearing removes the cache's own files and no others. It is safe while jobs are running, unless they
read a .tar.gz, which was unpacked there.
"""

from __future__ import annotations

import argparse

from minimal_dataset._metrics.units import printable, size_text
from minimal_dataset._remote import cache
from minimal_dataset.tools.cli._result import Result, table_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", help="default: as for md.open()")
    parser.add_argument("--clear", action="store_true", help="remove all that it holds")


def run(arguments: argparse.Namespace) -> Result:
    folder = cache.folder(arguments.cache_dir)
    if folder is None:
        raise ValueError("there is no home folder; name the cache with --cache-dir or MD_CACHE_DIR")
    contents = cache.clear(folder) if arguments.clear else cache.describe(folder)
    rows = [
        (title, f"{amount.files:,} files", size_text(amount.bytes))
        for title, amount in (("Fetched data", contents.data), ("Indexes", contents.indexes))
    ]
    rows.append(("Copies", f"{contents.copies.files:,} datasets", size_text(contents.copies.bytes)))
    title = f"{'Removed from' if arguments.clear else 'In'} {printable(folder)}:"
    amounts = {name: amount._asdict() for name, amount in contents._asdict().items()}
    facts = {"folder": folder, "cleared": arguments.clear, **amounts}
    return Result(facts, f"{title}\n{table_text(rows)}")
