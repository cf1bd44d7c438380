"""Iterable datasets, against torch's loader."""

import itertools
import json
import random

import datasets
import pytest
import torch
from torch.utils import data
from torch.utils.data.datapipes.iter import IterableWrapper

import minimal_dataset as md
from support.loading import epoch_of, plain

workers = pytest.mark.parametrize("num_workers", [0, 2])


class Stream(data.IterableDataset):
    """Its workers have unequal shares."""

    start = 0

    def __iter__(self):
        worker = getattr(data.get_worker_info(), "id", 0)
        for index in range(self.start, 5 + 12 * worker):
            self.start = index + 1
            yield 100 * worker + index, random.random(), torch.rand(())
        self.start = 0


class Resumable(Stream):
    def state_dict(self):
        return {"start": self.start}

    def load_state_dict(self, state):
        self.start = state["start"]


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4},
        {"batch_size": None},
        {"batch_size": 4, "num_workers": 2},
        {"batch_size": 5, "num_workers": 2, "drop_last": True, "persistent_workers": True},
        {"batch_size": None, "num_workers": 1, "collate_fn": list},
    ],
    ids=str,
)
def test_batches_are_torchs(options):
    def run(make):
        torch.manual_seed(0), random.seed(0)
        loader = make(Stream(), **options)
        return epoch_of(loader), epoch_of(loader), plain(torch.rand(2))

    assert run(md.DataLoader) == run(data.DataLoader)


@workers
def test_metrics_count_its_samples(num_workers):
    loader = md.DataLoader(Stream(), 4, num_workers=num_workers)
    list(loader)
    counts = [worker["samples"] for worker in loader.metrics.summary()["workers"]]
    assert counts == ([5, 17] if num_workers else [5])
    assert loader.metrics.summary()["samples"] == sum(counts)
    assert "cannot be resumed" in loader.explain()


@pytest.mark.parametrize(
    "options",
    [{}, {"device": "cpu"}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}],
    ids=str,
)
def test_it_resumes_after_any_batch_with_the_same_draws(options):
    loader, states, expected = md.DataLoader(Resumable(), 3, seed=1, **options), [], []
    states.append(loader.state_dict())
    for batch in loader:
        expected.append(plain(batch))
        states.append(loader.state_dict())
    ended, following = loader.state_dict(), epoch_of(loader)
    assert following != expected
    for taken, state in [*enumerate(states), (None, ended)]:
        resumed = md.DataLoader(Resumable(), 3, seed=2, **options)
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert resumed.state_dict() == state
        assert taken is None or epoch_of(resumed) == expected[taken:]
        assert epoch_of(resumed) == following


@workers
def test_a_streaming_dataset_of_hugging_faces_resumes_twice(num_workers):
    def make():
        rows = datasets.Dataset.from_dict({"x": range(50)}).to_iterable_dataset(num_shards=4)
        return md.DataLoader(rows, 4, num_workers=num_workers)

    expected, seen, state = epoch_of(make()), [], make().state_dict()
    for count in (3, 1, 99):
        loader = make()
        loader.load_state_dict(state)
        seen += map(plain, itertools.islice(loader, count))
        state = loader.state_dict()
    assert seen == expected


class Counting(data.IterableDataset):
    """It shuffles by its own count of epochs. It goes back to the start at its end, or `lazily`."""

    def __init__(self, lazily):
        self.lazily, self.state, self.is_loaded = lazily, {"epoch": 0, "at": 0}, False

    def __iter__(self):
        if self.lazily and self.state["at"] and not self.is_loaded:
            self.state = {"epoch": self.state["epoch"] + 1, "at": 0}
        self.is_loaded, worker = False, getattr(data.get_worker_info(), "id", 0)
        for value in random.Random(self.state["epoch"]).sample(range(6), 6)[self.state["at"] :]:
            self.state["at"] += 1
            yield 10 * worker + value
        if not self.lazily:
            self.state = {"epoch": self.state["epoch"] + 1, "at": 0}

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state, self.is_loaded = state, True


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "persistent_workers": True}], ids=str)
def test_a_dataset_that_counts_its_epochs_resumes_within_and_between_them(options, lazily):
    loader, batches, saved = md.DataLoader(Counting(lazily), 4, **options), [], []
    for epoch in range(4):
        loader.set_epoch(epoch)
        saved.append((epoch, len(batches), loader.state_dict()))
        for batch in loader:
            batches.append(plain(batch))
            saved.append((epoch, len(batches), loader.state_dict()))
        saved.append((epoch, len(batches), loader.state_dict()))
    for first, taken, state in saved[: len(saved) // 2]:
        resumed, rest = md.DataLoader(Counting(lazily), 4, **options), []
        resumed.load_state_dict(state)
        for epoch in range(first, 4):
            resumed.set_epoch(epoch)
            rest += epoch_of(resumed)
        assert rest == batches[taken:], (first, taken)


@pytest.mark.parametrize("taken", [5, 99])
@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_hugging_faces_gets_its_epoch_back_and_its_later_epochs_are_whole(options, taken):
    def make():
        rows = datasets.Dataset.from_dict({"x": range(24)}).to_iterable_dataset(num_shards=4)
        return md.DataLoader(rows, 2, **options)

    loader, resumed = make(), make()
    loader.set_epoch(2)
    left = 12 - len(list(itertools.islice(loader, taken)))
    resumed.load_state_dict(loader.state_dict())
    assert [len(epoch_of(resumed)) for _ in range(3)] == [left or 12, 12, 12]


def test_a_loader_that_accelerate_has_replaced_has_no_state():
    from accelerate import Accelerator

    loader, kept = md.DataLoader(Resumable()), md.DataLoader(Resumable(), distributed=False)
    assert Accelerator(cpu=True).prepare(loader, kept)[1] is kept
    assert kept.state_dict()["batches"] == 0
    with pytest.raises(TypeError, match="distributed=False"):
        loader.state_dict()


@workers
def test_state_dict_says_why_it_cannot_resume(num_workers):
    class Demanding(Resumable):
        def state_dict(self, samples):
            return {}

    with pytest.raises(TypeError, match=r"Stream is an iterable dataset .* no state_dict"):
        md.DataLoader(Stream(), num_workers=num_workers).state_dict()
    loader = md.DataLoader(Demanding(), num_workers=num_workers)
    assert len(list(itertools.islice(loader, 5))) == 5
    with pytest.raises(TypeError, match=r"cannot be resumed.*'samples'"):
        loader.state_dict()


def test_a_state_of_other_workers_another_rank_or_another_kind_is_refused(monkeypatch):
    loader = md.DataLoader(Resumable(), num_workers=2)
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(ValueError, match="num_workers 2, and this has 1"):
        md.DataLoader(Resumable(), num_workers=1).load_state_dict(state)
    with pytest.raises(ValueError, match="saved with an iterable dataset"):
        md.DataLoader([1]).load_state_dict(state)
    with pytest.raises(ValueError, match="damaged"):
        loader.load_state_dict(state | {"sampler_state": None})
    monkeypatch.setenv("RANK", "1"), monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="rank 0, and this has 1"):
        loader.load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shuffle": True}, "unspecified shuffle"),
        ({"sampler": [0]}, "unspecified sampler"),
        ({"distributed": True}, "cannot shard"),
        ({"rank": 0, "world_size": 2}, "cannot shard"),
        ({"on_error": "replace"}, "no other sample"),
    ],
)
def test_what_needs_indices_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        md.DataLoader(Stream(), **options)


def test_len_and_set_epoch_are_the_datasets():
    class Told(Stream):
        def __len__(self):
            return 2

        def set_epoch(self, epoch):
            self.start = epoch

    with pytest.raises(TypeError, match="len"):
        len(md.DataLoader(Stream()))
    loader = md.DataLoader(Told())
    loader.set_epoch(2)
    with pytest.warns(UserWarning, match="reported to be 2"):
        assert (len(loader), len(list(loader))) == (2, 3)


@workers
def test_it_goes_on_after_an_error_as_under_torch(num_workers):
    class Failing(data.IterableDataset):
        def __iter__(self):
            return map(lambda x: 12 // x, [1, 2, 0, 3, 4])  # noqa: C417

    batches = iter(md.DataLoader(Failing(), 2, num_workers=min(num_workers, 1)))
    assert next(batches).tolist() == [12, 6]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert [batch.tolist() for batch in batches] == [[4, 3]]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "persistent_workers": True}], ids=str)
def test_a_datapipe_is_shuffled_and_sharded_as_under_torch(options):
    def run(make):
        torch.manual_seed(0)
        loader = make(IterableWrapper(range(30)).shuffle().sharding_filter(), 4, True, **options)
        return epoch_of(loader), epoch_of(loader)

    assert run(md.DataLoader) == run(data.DataLoader)


def test_lightning_saves_and_loads_a_checkpoint_although_it_cannot_resume(tmp_path):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def training_step(self, batch):
            return batch[2].sum() * self.weight

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    for epochs, start in ((1, None), (2, tmp_path / "saved")):
        options = {"logger": False, "enable_checkpointing": False, "accelerator": "cpu"}
        trainer = lightning.Trainer(max_epochs=epochs, **options)
        trainer.fit(Model(), md.DataLoader(Stream(), 2), ckpt_path=start)
        trainer.save_checkpoint(tmp_path / "saved")
    assert trainer.global_step == 6
