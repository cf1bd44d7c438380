"""What is seen to as a pass begins: that the ranks agree, and that its order can be read."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Sequence, Sized
from typing import Any

from torch.utils.data import Subset

from minimal_dataset import _machine
from minimal_dataset._data.resolve import Native
from minimal_dataset._errors import StorageError, Warnings
from minimal_dataset._loading import access
from minimal_dataset._loading.agreement import Agreement
from minimal_dataset._loading.drawing import Probe
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.runner import Plan
from minimal_dataset._loading.sampling import CustomSampling, OwnSampling
from minimal_dataset._loading.share import Share

_TELLING_INDICES = 16  # which different draws do not share by chance


def _bytes_of(indices: Any) -> bytes:
    return array("q", indices.tolist() if hasattr(indices, "tolist") else indices).tobytes()


def _data_of(plan: Plan) -> list[object]:
    """Of a dataset that is written in Python, no more than lengths and indices can be seen."""
    if isinstance(plan.seen, Native):
        return [plan.seen.view.identity]
    dataset, facts = plan.dataset, list[object]()
    while type(dataset) is Subset:
        facts.append(_bytes_of(dataset.indices))
        dataset = dataset.dataset
    return [*facts, len(dataset) if isinstance(dataset, Sized) else None]


def _shared(plan: Plan, position: Position) -> dict[str, object]:
    """What the ranks must have in common, by the remedy if they do not."""
    sampling, order, data = plan.sampling, plan.sampling.sampler, _data_of(plan)
    if isinstance(sampling, OwnSampling):
        seed = order.seed if order.shuffle else None
    elif isinstance(share := sampling.custom.sampler, Share):
        seed, plain = order._shared_seed, share._sampler
        data += [len(plain), _bytes_of(getattr(plain, "indices", ()))]
    else:
        return {}
    return {
        "different data; give all the same dataset, sampler and subset, or pass distributed=False "
        "if each has its own share already": data,
        "different seeds; pass the same seed= to all, without adding the rank": seed,
        "different kinds of shuffle; give all the same batch_size, memory_budget and "
        "shuffle_window, and the same kind of storage": (position.window > 0, position.block_rows),
    }


def _chose_the_shuffle(plan: Plan) -> bool:
    """The loader did, and not the user."""
    return plan.sampling.kind == "shuffled" and plan.settings.shuffle_window is None


class Guard:
    """One for each loader."""

    def __init__(self) -> None:
        self.warnings = Warnings()
        self._agreement = Agreement()
        self._states = 0  # that were loaded
        self._lacks_room = False  # for a copy, in this pass

    def note_loaded_state(self, plan: Plan, position: Position) -> None:
        self._states += 1
        is_of_version_1 = position.reshuffles is None
        is_unasked = _chose_the_shuffle(plan)
        view = plan.seen.view if isinstance(plan.seen, Native) else None
        if is_of_version_1 and is_unasked and position.window and view and view.is_grouped:
            self.warnings.once(
                "mixing",
                "this state goes on with its shuffle within a window, which mixes badly data that "
                "is stored in class order, as this is; pass shuffle_window=None",
            )

    def object_to_whole(self, is_shuffled: bool) -> None:
        message = (
            f"all {_machine.group_size()} ranks would load every sample. Pass distributed=True to "
            "give each its share, or distributed=False if that is what you want"
        )
        if is_shuffled:
            raise ValueError(message)
        self.warnings.once("ranks", message)

    def begin(self, plan: Plan, position: Position) -> Probe:
        self._lacks_room = False
        if self._can_ask(plan):
            self._compare_ranks(plan, position)
        return functools.partial(self._probe, plan)

    @staticmethod
    def _can_ask(plan: Plan) -> bool:
        """Ranks that are not the group's own may well differ, as those of a pipeline do."""
        return 1 < _machine.group_size() == plan.sampling.sampler.world_size

    def _compare_ranks(self, plan: Plan, position: Position) -> None:
        topics = {
            f"{self._states}/{number}": pair
            for number, pair in enumerate(_shared(plan, position).items())
        }
        for topic, (_, value) in topics.items():
            self._agreement.tell(topic, value)
        for topic, (remedy, _) in topics.items():
            told, alike = self._agreement.ask(topic)
            if alike < told:
                raise ValueError(f"the ranks' samples would overlap, since they have {remedy}")

    def _compare_samplers(self, plan: Plan, indices: Sequence[Any]) -> None:
        sampling, topic = plan.sampling, f"{self._states}/indices"
        if isinstance(sampling, CustomSampling) and sampling.custom.having("rank") is None:
            sampler = sampling.custom.sampler
            if isinstance(sampler, Share):
                return
            if not self._agreement.has_told(topic):
                self._agreement.tell(topic, (_data_of(plan), indices))
            if self._agreement.ask(topic)[1] == _machine.group_size():
                raise ValueError(
                    f"your {type(sampler).__name__} gives every rank the same indices, and "
                    "distributed=True shards only torch's own samplers. Shard it yourself, or "
                    "leave distributed= out, so that Lightning or Accelerate does"
                )

    def _probe(self, plan: Plan, indices: Sequence[Any]) -> None:
        if len(indices) >= _TELLING_INDICES and self._can_ask(plan):
            self._compare_samplers(plan, indices)
        if isinstance(plan.seen, str) or self._lacks_room:
            return
        view, budget = plan.seen.view, plan.settings.memory_budget
        if view.is_copied or not access.outgrows(view, budget):
            return
        if not access.is_scattered(view, indices, view.info.length // plan.sampling.ranks()[1]):
            return
        if (refusal := access.copy(view, budget)) is None:
            return
        name = view.readers[0].table.name
        if _chose_the_shuffle(plan):
            raise StorageError(
                f"{name}: it is stored in class order, in blocks that can only be read whole, and "
                f"{refusal}. Or pass shuffle_window= to accept a poor shuffle within so many bytes"
            )
        self._lacks_room = True
        self.warnings.once(
            "reads",
            f"{name}: this order reads a whole block for each sample, since {refusal}. Or let the "
            "loader shuffle: with no sampler, and with distributed=True if there are several ranks",
        )
