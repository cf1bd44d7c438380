"""`install`. Only `__iter__` of torch's class is replaced, so its loaders, their samplers and
their subclasses stay what they are, whenever they were imported or made."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader

from minimal_dataset import _machine
from minimal_dataset._errors import Error
from minimal_dataset._loading.engines.pool import torch_iterator
from minimal_dataset._loading.explain import why_no_gain
from minimal_dataset._metrics.monitor import MonitoredIterator
from minimal_dataset._metrics.tracker import MetricsTracker
from minimal_dataset._unchanged import report
from minimal_dataset._unchanged.stand_in import StandIn, obstacle

_ATTRIBUTE = "_minimal_dataset"


class _Takeover:
    """What goes with one of torch's loaders."""

    def __init__(self) -> None:
        self.metrics = MetricsTracker()
        self._epochs = itertools.count()
        self._stand_in: StandIn | None = None
        self._name = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # so a pickled loader needs nothing of ours

    def choose(self, loader: Any) -> StandIn | str:
        """What runs its next pass; or why that is left to torch."""
        if reason := obstacle(loader):
            return reason
        try:
            if self._stand_in is None or not self._stand_in.fits(loader):
                self._stand_in = StandIn(loader)
                self._stand_in.metrics = self.metrics
            return why_no_gain(*self._stand_in.follow(loader)) or self._stand_in
        except (Error, TypeError, ValueError, LookupError, NotImplementedError) as error:
            return f"ours refuses it: {error}"

    def iterate(self, loader: Any) -> Iterator[Any]:
        chosen, recorder = self.choose(loader), self.metrics.recorder
        self._name = self._name or report.name_of(loader.dataset)
        steps, reason = ((), chosen) if isinstance(chosen, str) else (chosen.steps(), "")
        recorder.on_finish = report.account_of(self._name, tuple(steps), reason).add
        if isinstance(chosen, str):
            return MonitoredIterator(loader, recorder, self._epochs.__next__, torch_iterator)
        return chosen.begin(loader)


def _takeover_of(loader: Any) -> _Takeover:
    takeover = vars(loader)[_ATTRIBUTE] = vars(loader).get(_ATTRIBUTE) or _Takeover()
    return takeover


def iterate(loader: Any) -> Any:
    """It takes the place of `__iter__`."""
    try:
        _machine.cpu_share()
    except ValueError:  # the launchers' variables mean something else to this program
        return torch_iterator(loader)
    if torch.utils.data.get_worker_info():
        return torch_iterator(loader)
    return _takeover_of(loader).iterate(loader)


def _explain(loader: Any) -> str:
    chosen = _takeover_of(loader).choose(loader)
    return f"It is left to torch, since {chosen}." if isinstance(chosen, str) else chosen.explain()


class _Metrics:
    """No property, since a subclass may assign its own."""

    def __get__(self, loader: Any, kind: type) -> Any:
        return self if loader is None else _takeover_of(loader).metrics


def install() -> None:
    """Makes every `torch.utils.data.DataLoader` of this process load as ours does, and gives it
    `explain()` and `metrics`. A report on each goes to standard error when the program ends."""
    for name, value in {"__iter__": iterate, "explain": _explain, "metrics": _Metrics()}.items():
        setattr(TorchLoader, name, value)
