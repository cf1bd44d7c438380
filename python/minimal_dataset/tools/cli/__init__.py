"""The `minimal-dataset` command.

A subcommand is a module named in `_COMMANDS`. Its docstring's first line is its help, and it has
`add_arguments(parser)` and `run(arguments) -> Result`. `--json` is added and handled here.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import minimal_dataset as md
from minimal_dataset._metrics.units import printable
from minimal_dataset.tools.cli import run
from minimal_dataset.tools.cli._result import Result

_COMMANDS = (
    "run",
    "check",
    "info",
    "verify",
    "pack",
    "index",
    "cache",
    "profile",
    "sweep",
    "formats",
    "calibrate",
)
_NAME = "minimal-dataset"
_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_KEYWORD = re.compile(r'(?<= )(fields|format|index|labels|overwrite)=(?:True|"(\w+)")?(?=[ ,;]|$)')


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISTAKE, f"{self.prog}: {printable(message)}; see {self.prog} --help\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=_NAME, description="Run scripts faster, and inspect, store and measure datasets."
    )
    parser.add_argument("--version", action="version", version=f"{_NAME} {md.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        module.add_arguments(command)
        if module is not run:
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(run=module.run)
    return parser


def _tell(message: object) -> None:
    """The library's advice names its keywords, which are options here."""
    text = _KEYWORD.sub(lambda found: f"--{found[1]} {found[2] or ''}".rstrip(), str(message))
    print(f"{_NAME}: {printable(text)}", file=sys.stderr)


def _run(arguments: argparse.Namespace) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("default", md.DataWarning)
        warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
        result: Result = arguments.run(arguments)
    print(json.dumps(result.facts, indent=2) if arguments.json else result.text, flush=True)
    return result.status


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["run"] and words[1:2] not in ([], ["-h"], ["--help"]):
        run.become(words[1:])  # whose options, and "--", are not ours to read
    arguments = _parser().parse_args(words)
    try:
        return _run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (md.Error, OSError, TypeError, ValueError, ImportError, MemoryError) as error:
        _tell(error)
        return _MISTAKE
    except KeyboardInterrupt:
        _tell("interrupted")
        return _INTERRUPTED
