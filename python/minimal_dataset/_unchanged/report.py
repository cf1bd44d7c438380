"""What is said of each loader when the program ends."""

from __future__ import annotations

import contextlib
import dataclasses
import multiprocessing.util
import os
import re
import sys
import sysconfig
import textwrap
import traceback
from typing import Any

from minimal_dataset._errors import tell_no_gain
from minimal_dataset._loading.options import is_iterable
from minimal_dataset._metrics import recorder
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.report import deferred_text
from minimal_dataset._metrics.summary import summarise
from minimal_dataset._metrics.units import count_text, printable, time_text

_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen")
_WIDTH, _INDENT = 100, 13
_MOST_SHOWN = 10
_TELLING_SECONDS = 0.5
_SIZE = re.compile(r" \(.*\)")


@dataclasses.dataclass
class Account:
    """Of all the passes over one loader, or over those that a program makes again and again."""

    name: str
    steps: tuple[tuple[str, str], ...]
    reason: str  # why it is left to torch
    longest: PassRecord = dataclasses.field(default_factory=PassRecord)
    passes: int = 0
    batches: int = 0
    elapsed: int = 0
    waited: int = 0

    def add(self, record: PassRecord) -> None:
        elapsed, waited = record.times()
        self.passes, self.batches = self.passes + 1, self.batches + record.batches
        self.elapsed, self.waited = self.elapsed + elapsed, self.waited + waited
        self.longest = max(self.longest, record, key=PassRecord.times)
        has_c = self.reason or record.deferred or not record.is_python_alone
        if record.batches and not has_c:
            reason = "none of its work could be done in C; only its batches travel faster"
            tell_no_gain(_SIZE.sub("", self.name), reason, "little")

    def _change(self, summary: dict[str, Any]) -> str:
        """Where all cores run Python, the verdict could only ask for more."""
        if summary["seconds"] < _TELLING_SECONDS:
            return "Its passes were too short to tell."
        if summary["cause"] == "none":
            return "None. The loader keeps up."
        in_python = next((text for topic, text in self.steps if topic == "In Python"), "")
        if (summary["bottleneck"], summary["cause"]) == ("python", "cores") and in_python:
            if not self.longest.is_python_alone:
                return f"Use steps that run in C in place of {in_python.partition(' (')[0]}."
            if summary["deferred"]["images"] and in_python.endswith("is written in Python"):
                return "Open the files with md.open, so that reading and transforms all run in C."
        return str(summary["advice"])

    def text(self) -> str:
        summary = summarise(self.longest)
        lines = [("In C", f"nothing, since {self.reason}")] if self.reason else list(self.steps)
        if deferred := deferred_text(summary["deferred"]):
            lines = [("In C", f"Pillow's work, in the longest pass on {deferred}"), *lines]
        elif not self.reason and self.longest.is_python_alone:
            lines = [("In C", "nothing"), *lines]
        waited = (
            f"{time_text(self.waited / 1e9)} of {time_text(self.elapsed / 1e9)} "
            f"({self.waited / max(self.elapsed, 1):.0%}), for "
            f"{count_text(self.batches, 'batch', 'batches')} in "
            f"{count_text(self.passes, 'pass', 'passes')}"
        )
        lines = [*lines, ("Waited", waited), ("Change", self._change(summary))]
        fill = textwrap.TextWrapper(_WIDTH, subsequent_indent=" " * _INDENT).fill
        body = (fill(f"  {topic}:".ljust(_INDENT) + printable(text)) for topic, text in lines)
        return "\n".join([f"minimal-dataset: {printable(self.name)}", *body])


_accounts: dict[object, Account] = {}
os.register_at_fork(after_in_child=_accounts.clear)


def _print_all() -> None:
    recorder.finish_all()
    used = [each for each in _accounts.values() if each.batches and each.longest.rank == 0]
    for account in sorted(used, key=lambda each: -each.waited)[:_MOST_SHOWN]:
        print(account.text(), file=sys.stderr, flush=True)


def _users_line() -> str:
    package = os.path.dirname(os.path.dirname(__file__))
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith((package, *_LIBRARIES)):
            return f" at {os.path.basename(frame.f_code.co_filename)}:{line}"
    return ""


def name_of(dataset: Any) -> str:
    size = ""
    with contextlib.suppress(Exception):
        size = "" if is_iterable(dataset) else f" ({count_text(len(dataset), 'sample')})"
    return f"the loader of {type(dataset).__name__}{size}{_users_line()}"


def account_of(name: str, steps: tuple[tuple[str, str], ...], reason: str) -> Account:
    if not _accounts:  # `atexit` would miss a rank that multiprocessing started
        multiprocessing.util.Finalize(None, _print_all, exitpriority=1)
    if reason:
        tell_no_gain(_SIZE.sub("", name), reason)
    return _accounts.setdefault((name, steps, reason), Account(name, steps, reason))
