"""A sampler of the user's: how far ahead it is read, and whether it can be resumed."""

import copy
import itertools
import json
import pickle
import random
from unittest import mock

import pytest
import torch
from torch.utils import data

import minimal_dataset as md
from support.loading import column, epoch_of, open_cropped, plain, write_folder

PLACES = [{}, {"num_workers": 0}, {"num_workers": 2}, {"num_workers": 2, "thread_safe": True}]


@pytest.fixture(params=["core", "steps", "python"])
def dataset(request, folder):
    if request.param == "python":
        return [(i, i) for i in range(101)]
    dataset = open_cropped(folder)
    if request.param == "steps":
        dataset.transform.transforms.append(torch.clone)
    return dataset


class Reacting:
    """Gives the index that training last asked for."""

    wish = 0

    def __iter__(self):
        return (self.wish for _ in range(60))

    def train(self, step):
        self.wish = step


class EditingItsList:
    def __iter__(self):
        self.indices = [0] * 60
        return iter(self.indices)

    def train(self, step):
        self.indices[:] = [step] * 60


class EditingAListInside(EditingItsList):
    def __iter__(self):
        self.box = {"indices": [0] * 60}
        return iter(self.box["indices"])

    def train(self, step):
        self.box["indices"][:] = [step] * 60


@pytest.mark.parametrize("kind", [Reacting, EditingItsList, EditingAListInside])
@pytest.mark.parametrize("options", [*PLACES, {"thread_safe": True}, {"device": "cpu"}], ids=str)
def test_a_sampler_reacts_to_training_as_it_does_under_torch(dataset, kind, options):
    def run(make, **arguments):
        sampler, seen = kind(), []
        for step, batch in enumerate(make(dataset, 4, sampler=sampler, **arguments), 1):
            sampler.train(step)
            seen += batch[1].tolist()
        return seen

    theirs = run(data.DataLoader, num_workers=options.get("num_workers", 0))
    assert run(md.DataLoader, **options) == theirs


def test_a_sampler_that_cannot_react_is_read_far_ahead(folder):
    class Listing:
        def __iter__(self):
            self.rest = iter(list(range(101)))
            return self.rest

    sampler = Listing()
    next(iter(md.DataLoader(md.open(folder), 2, sampler=sampler)))
    assert list(sampler.rest) == []


def test_a_generators_replacements_are_its_own_whatever_the_workers_and_after_a_resume(tmp_path):
    class Even:
        def __iter__(self):
            yield from range(0, 40, 2)

    write_folder(tmp_path, 40, 1)
    for number in (10, 30):
        (tmp_path / f"class0/{number:04}.jpg").write_bytes(b"")

    def make(workers):
        options = {"num_workers": workers, "on_error": "replace", "seed": 0}
        return md.DataLoader(open_cropped(tmp_path), sampler=Even(), **options)

    with pytest.warns(md.DataWarning, match="replaced"):  # noqa: PT031
        whole = list(make(None))
        assert epoch_of(make(3)) == plain(whole)
        resumed = make(0)
        resumed.load_state_dict(stopped_after(make(0), 15))
        assert epoch_of(resumed) == plain(whole[15:])
    assert set(column(whole, 1)) == set(range(0, 40, 2)) - {10, 30}


def stopped_after(loader, steps):
    list(itertools.islice(loader, steps))
    return pickle.loads(pickle.dumps(loader.state_dict()))


class DrawingAnew:
    def __init__(self):
        self.random = random.Random(0)

    def __len__(self):
        return 40

    def __iter__(self):
        yield from self.random.sample(range(40), 40)


class SavingItsGenerator(DrawingAnew):
    def state_dict(self):
        return {"random": self.random.getstate()}

    def load_state_dict(self, state):
        self.random.setstate(state["random"])


class DrawingAsItGoes(SavingItsGenerator):
    def __iter__(self):
        return (self.random.randrange(40) for _ in range(40))


class SavingItsAttributes(DrawingAnew):
    def state_dict(self):
        return {**vars(self), "random": self.random.getstate()}

    def load_state_dict(self, state):
        self.random.setstate(state.pop("random"))
        vars(self).update(state)


class SavingWhatIsLeft(SavingItsAttributes):
    left = ()

    def __iter__(self):
        self.left = self.left or self.random.sample(range(40), 40)
        while self.left:
            yield self.left.pop()


class CountingLate(SavingItsAttributes):
    epoch = done = 0

    def __iter__(self):
        for index in random.Random(self.epoch).sample(range(40), 40)[self.done :]:
            yield index
            self.done += 1
        self.epoch, self.done = self.epoch + 1, 0


class SkippingOnce(data.DistributedSampler):
    """It keeps its count after an epoch, and skips that many if it is loaded."""

    given = skipped = 0

    def __init__(self, rank=0):
        super().__init__(range(80), 2, rank)

    def __iter__(self):
        self.given, self.skipped = self.skipped, 0
        for index in itertools.islice(super().__iter__(), self.given, None):
            self.given += 1
            yield index

    def state_dict(self):
        return {"given": self.given}

    def load_state_dict(self, state):
        self.skipped = state["given"]


class SavingOnlyItsCount(SkippingOnce):
    def __init__(self):
        super().__init__()
        self.seed = random.getrandbits(32)


@pytest.mark.parametrize(
    "kind", [SavingItsGenerator, DrawingAsItGoes, SavingWhatIsLeft, CountingLate, SkippingOnce]
)
@pytest.mark.parametrize("steps", [0, 1, 4, 9, 10])
@pytest.mark.parametrize("workers", [None, 2])
def test_a_sampler_with_a_state_resumes_exactly(folder, kind, steps, workers):
    def make():
        return md.DataLoader(open_cropped(folder), 4, sampler=kind(), num_workers=workers, seed=0)

    unbroken, stopped, resumed, again = (make() for _ in range(4))
    epochs = [epoch_of(unbroken) for _ in range(4)]
    list(stopped)
    resumed.load_state_dict(stopped_after(stopped, steps))
    expected = epochs[1][steps:] + epochs[2] + epochs[3]
    first = plain(next(iter(resumed)))
    again.load_state_dict(resumed.state_dict())
    assert [first, *epoch_of(again), *epoch_of(again)][:11] == expected[:11]


def test_what_a_sampler_has_learnt_is_resumed(dataset):
    class Learning(Reacting, SavingItsAttributes):
        given = 0

        def __iter__(self):
            while self.given < 40:
                self.given += 1
                yield self.wish

    def train(loader, first, steps):
        seen = []
        for step, batch in enumerate(itertools.islice(loader, steps), first + 1):
            loader.sampler.train(step)
            seen += batch[1].tolist()
        return seen

    unbroken, stopped, resumed = (md.DataLoader(dataset, 4, sampler=Learning()) for _ in range(3))
    seen = train(stopped, 0, 4)
    resumed.load_state_dict(stopped.state_dict())
    assert seen + train(resumed, 4, 99) == train(unbroken, 0, 99)


@pytest.mark.parametrize(
    "make_sampler",
    [
        DrawingAnew,
        SavingOnlyItsCount,
        lambda: data.RandomSampler(range(40)),
        lambda: data.WeightedRandomSampler([1] * 40, 40),
        lambda: data.DistributedSampler(range(40), 1, 0, seed=random.getrandbits(32)),
    ],
)
@pytest.mark.parametrize("workers", [None, 1])
def test_a_sampler_that_does_not_repeat_itself_is_noticed(dataset, make_sampler, workers):
    stopped, resumed = (
        md.DataLoader(dataset, 4, sampler=make_sampler(), num_workers=workers) for _ in range(2)
    )
    list(stopped)
    resumed.load_state_dict(json.loads(json.dumps(stopped_after(stopped, 5))))
    with pytest.raises(ValueError, match=r"your sampler.*set_epoch\(2\)"):
        next(iter(resumed))
    resumed.set_epoch(2)
    assert len(list(resumed)) == 10

    resumed.load_state_dict(stopped_after(stopped, 10))  # there is nothing to repeat
    assert len(list(resumed)) == 10


def test_a_state_from_before_the_hash_still_resumes(dataset):
    stopped, resumed = (md.DataLoader(dataset, 4, sampler=SkippingOnce()) for _ in range(2))
    state = stopped_after(stopped, 3)
    resumed.load_state_dict({k: v for k, v in state.items() if "sampler_" not in k or "epoch" in k})
    assert column(resumed, 1) == list(SkippingOnce())[12:]


def test_one_rank_saves_for_all_unless_the_samplers_state_may_tell_them_apart(dataset):
    for make in (lambda rank: data.DistributedSampler(range(80), 2, rank), SkippingOnce):
        first, second = (md.DataLoader(dataset, 4, sampler=make(rank)) for rank in range(2))
        list(first)
        second.load_state_dict(stopped_after(first, 3))
        assert column(second, 1) == list(make(1))[12:]
    first, second = (
        md.DataLoader(dataset, sampler=SavingItsGenerator(), seed=0, rank=rank, world_size=2)
        for rank in range(2)
    )
    with pytest.raises(ValueError, match="save each rank's"):
        second.load_state_dict(first.state_dict())


def test_a_subclass_of_our_sampler_may_have_a_schedule_of_its_own():
    class Curriculum(md.LockFreeSampler):
        def __init__(self, data):
            super().__init__(data, seed=3)
            self.schedule = [0.5, 1.0]

    assert list(Curriculum(range(20))) == list(md.LockFreeSampler(range(20), seed=3))


def test_our_samplers_settings_are_ordinary_attributes():
    sampler = md.LockFreeSampler(range(8), seed=1)
    other = copy.copy(sampler)
    other.shuffle, other.seed, other.data_source = False, 7, range(5)
    assert (len(other), list(other)) == (5, [0, 1, 2, 3, 4])
    with mock.patch.object(sampler, "shuffle", False):
        assert list(copy.copy(sampler)) == list(range(8))
    assert list(sampler) == list(md.LockFreeSampler(range(8), seed=1)) != list(range(8))
