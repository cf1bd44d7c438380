"""Worker processes, which are those of torch's own loader."""

from __future__ import annotations

import dataclasses
import inspect
import os
import weakref
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader

from minimal_dataset._deferred import checks
from minimal_dataset._loading.engines.mailbox import Mailbox
from minimal_dataset._loading.engines.shared_memory import Receiver, as_it_is
from minimal_dataset._loading.engines.work import Work
from minimal_dataset._loading.engines.worker import Worker
from minimal_dataset._loading.options import FOR_PROCESSES
from minimal_dataset._metrics.record import PassRecord

_CAN_REORDER = "in_order" in inspect.signature(TorchLoader.__init__).parameters


def _start(number: int) -> None:
    dataset = getattr(torch.utils.data.get_worker_info(), "dataset", None)
    worker: Any = vars(dataset).get("_datapipe", dataset)  # torch wraps a DataPipe
    worker.start(number)


def torch_iterator(loader: Any) -> Any:
    """What `iter` gives, unless torch's `__iter__` has been replaced."""
    if not (loader.persistent_workers and loader.num_workers):
        return loader._get_iterator()
    if hasattr(loader._iterator, "_reset"):
        loader._iterator._reset(loader)
    else:
        loader._iterator = loader._get_iterator()
    return loader._iterator


class _Loader(TorchLoader[Any]):
    def check_worker_number_rationality(self) -> None:
        """The loader that the user made has given that warning."""


class Pool:
    """It serves one pass, or with persistent workers one after another."""

    def __init__(self, work: Work, mailboxes: int) -> None:
        self.work = work
        self.mailboxes = [Mailbox() for _ in range(mailboxes)]
        self.receiver = Receiver()
        self.passes = 0
        self._process = os.getpid()

    def make_loader(self, worker: Worker, **arguments: Any) -> None:
        options = self.work.options
        if options.num_workers:
            arguments.update({name: getattr(options, name) for name in FOR_PROCESSES})
            arguments.update(worker_init_fn=_start, num_workers=options.num_workers)
            arguments.update({"in_order": options.in_order} if _CAN_REORDER else {})
            arguments["prefetch_factor"] = options.batches_per_process
        self.loader = _Loader(
            worker,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=as_it_is,
            pin_memory=options.pins,
            **arguments,
        )

    def can_do(self, work: Work) -> bool:
        """Whether its persistent workers are this process's, are alive, and have that work."""
        if self._process != os.getpid() or self.work.dataset is not work.dataset:
            return False
        ours, wanted = (dataclasses.replace(each, dataset=None) for each in (self.work, work))
        workers = getattr(self.loader._iterator, "_workers", ())
        return ours == wanted and all(worker.is_alive() for worker in workers)

    def begin(self, seeds: torch.Generator | None, record: PassRecord) -> tuple[Any, int]:
        """torch's iterator, and the number of its pass."""
        if self.work.options.defer_images and self.loader.num_workers:
            checks.preload()
        self.passes += 1
        self.loader.generator = seeds
        iterator = torch_iterator(self.loader)
        if self.loader.num_workers and self.passes == 1:
            # If the collector took its queues with it, it could not tell the workers to stop, and
            # would wait five seconds for each.
            weakref.finalize(iterator, as_it_is, (iterator._index_queues, self.receiver))
        record.watch_processes(iterator)
        return iterator, self.passes

    def end(self, iterator: Any) -> None:
        """At once, although a traceback may hold the iterator."""
        if iterator is not None and self.loader.num_workers and not self.loader.persistent_workers:
            iterator._shutdown_workers()

    def check(self, number: int) -> None:
        if number != self.passes:
            raise RuntimeError("a later pass has taken this one's persistent workers")
