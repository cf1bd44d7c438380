"""Warnings of a loader that works, but probably not as was meant. Each is given once."""

from __future__ import annotations

import statistics
from collections.abc import Callable

from minimal_dataset import _core
from minimal_dataset._data.outputs import Kind, columns_of
from minimal_dataset._data.part import Reader
from minimal_dataset._errors import Error, warn
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.recognise import View
from minimal_dataset._loading.runner import Plan
from minimal_dataset._metrics.record import PassRecord

_GOOD_MIXING = 0.8  # of the classes that a uniform shuffle puts in a batch
_BATCHES_TRIED = 32
_SMALLEST_BATCH_TRIED = 32
_USUAL_CLASSES = 100
_PROBES, _PROBE_LENGTH = 6, 8
_BATCHES_BETWEEN_CHECKS = 16


def _mixing(view: View, order: object, classes: int, batch_size: int) -> float:
    """A batch's classes, as a share of a uniform shuffle's, if the data lay in class order."""
    total, length = sum(reader.length for reader in view.readers), _core.order_length(order)
    size = min(max(batch_size, _SMALLEST_BATCH_TRIED), length)
    places = range(total) if view.indices is None else view.indices
    counts = []
    for step in range(_BATCHES_TRIED):
        start = (length - size) * (2 * step + 1) // (2 * _BATCHES_TRIED)
        indices, _ = _core.order_draws(order, start, start + size)
        counts.append(len({places[max(i, ~i)] * classes // total for i in indices}))
    return statistics.fmean(counts) / (classes * (1 - (1 - 1 / classes) ** size))


def _ordered_classes(reader: Reader, label: int) -> int | None:
    """About how many classes there are, if a few short runs of labels show them stored in order."""
    labels = _core.dataset_new(reader.table.handle, [reader.outputs[label]], reader.length)
    size = min(_PROBE_LENGTH, reader.length)
    starts = [(reader.length - size) * probe // (_PROBES - 1) for probe in range(_PROBES)]
    runs = [columns_of(_core.dataset_scan(labels, start, size))[0] for start in starts]
    if not all(type(value) is int for run in runs for value in run):
        return None
    steady = [run[0] for run in runs if len(set(run)) <= 2 and run[0] == run[len(run) // 2 - 1]]
    if len(steady) < _PROBES - 1 or len(set(steady)) < 2:
        return None
    return int(max(steady) - min(steady)) + 1


class Warnings:
    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, topic: str, message: str) -> None:
        if topic not in self._given:
            self._given.add(topic)
            warn(message)

    def check_mixing(
        self, view: View, make_order: Callable[[], object], window: int, size: int
    ) -> None:
        """Looks at the first shuffle within a window; at labels, only if their order could harm."""
        reader = max(view.readers, key=lambda reader: reader.length)
        kinds = [output.kind for output in reader.outputs]
        label = next((i for i, kind in enumerate(kinds) if kind in (Kind.LABEL, Kind.GIVEN)), None)
        if "mixing" in self._given or label is None:
            return
        self._given.add("mixing")
        if _core.order_length(order := make_order()) == 0:
            return
        if min(_mixing(view, order, n, size) for n in (_USUAL_CLASSES, 10**3)) >= _GOOD_MIXING:
            return
        try:
            classes = _ordered_classes(reader, label)
        except Error:
            return  # the pass itself will report it
        if classes and (share := _mixing(view, order, classes, size)) < _GOOD_MIXING:
            warn(
                f"{reader.table.name}: labels are stored in order, and a shuffle within "
                f"{window / 2**20:,.0f} MB gives a batch about {share:.0%} of the classes that a "
                "full one would. Raise memory_budget, or store the data shuffled once, with "
                "md.pack(source, dest, shuffle=True)"
            )

    def check_reads(self, plan: Plan, position: Position, record: PassRecord) -> None:
        """Where the order does not follow the blocks, each may be read many times."""
        if isinstance(seen := plan.seen, str) or position.window or "reads" in self._given:
            return
        info = seen.view.info
        if not info.packed_bytes or (
            record.batches % _BATCHES_BETWEEN_CHECKS and not position.finished
        ):
            return
        used = record.samples * info.bytes / info.length
        needed = max(min(info.bytes, used + plan.settings.memory_budget), used)
        if (read := record.read_counters()["storage"]["bytes"]) > 2 * needed:
            self.once(
                "reads",
                f"{seen.view.readers[0].table.name}: this order has read {read / used:.0f} times "
                "the bytes of its samples, which lie in blocks that can only be read whole. Use "
                'shuffle=True with shuffle_window="auto" in place of a sampler, raise '
                "memory_budget, or copy the data with md.pack, where each sample is one read",
            )
