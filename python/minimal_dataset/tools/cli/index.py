"""Save a source's indexes, so that a cluster scans it once.

Other machines then open it with `index=DEST`, under the same name and with the same fields.
"""

from __future__ import annotations

import argparse
import os

from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.sources import without_secrets
from minimal_dataset._metrics.units import printable, time_text
from minimal_dataset._progress import Progress
from minimal_dataset._remote.options import Access
from minimal_dataset._store.output import location
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result
from minimal_dataset.tools.timing import Stopwatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _arguments.add_source(parser)
    parser.add_argument("dest", metavar="DEST", help="a folder, here or remote")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier index in DEST")


def run(arguments: argparse.Namespace) -> Result:
    watch, dest = Stopwatch(), location(arguments.dest)
    reader = reader_of(_arguments.open_source(arguments))
    access = Access(_arguments.storage_options(arguments))
    with Progress() as progress:
        storage = access.for_core([dest])
        reader.handle.save_index(os.fsencode(dest), storage, progress, arguments.overwrite)
    dest, files = without_secrets(dest), len(reader.table.files)
    facts = {"dest": dest, "files": files, "samples": reader.table.length, "seconds": watch.seconds}
    text = (
        f"Saved the index of {reader.table.length:,} samples in {files:,} files to {dest}, in "
        f"{time_text(watch.seconds)}"
    )
    return Result(facts, printable(text))
