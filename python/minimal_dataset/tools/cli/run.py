"""Run a script with no change, with every DataLoader of torch's made ours.

It takes what `python` takes, or a launcher such as `torchrun`, with its arguments. Python
processes that the script starts are included.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

_STARTUP = Path(__file__).parents[2] / "_unchanged" / "startup"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT", help="a file, -m MODULE, or a launcher")
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="ARGS")


def become(command: Sequence[str]) -> NoReturn:
    """This process is replaced, so the script has its own signals, `__main__` and exit status."""
    is_program = not os.path.exists(command[0]) and shutil.which(command[0])
    command = command if is_program else [sys.executable, *command]
    path = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
    os.execvpe(command[0], list(command), {**os.environ, "PYTHONPATH": path})
