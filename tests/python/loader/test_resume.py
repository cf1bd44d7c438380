import itertools
import json
import shutil
from pathlib import Path

import pytest
import torch

import minimal_dataset as md
from minimal_dataset import transforms as T
from minimal_dataset._loading import user_sampler
from support.loading import column, epoch_of, jpeg, open_cropped, plain, write_wide_rows


def stopped_after(loader, steps):
    for _ in zip(range(steps), loader, strict=False):
        pass
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.parametrize("steps", [0, 1, 3, 4])
@pytest.mark.parametrize("ranks", [{}, {"rank": 1, "world_size": 2}])
def test_a_resumed_run_is_the_run_that_never_stopped(shuffled, steps, ranks):
    source, options = shuffled
    size = 16 if ranks else 32

    def make(**changes):
        return md.DataLoader(open_cropped(source), size, **{**options, **ranks, **changes})

    unbroken = make()
    first, second, third = (epoch_of(unbroken) for _ in range(3))
    assert len(first) == 4
    state = stopped_after(make(num_workers=1), steps)

    resumed = make(num_workers=5, seed=99, shuffle_window="auto")
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    iter(resumed)
    expected = [first[steps:], second] if steps < 4 else [second, third]
    assert [epoch_of(resumed), epoch_of(resumed)] == expected

    resumed.load_state_dict(state)
    resumed.set_epoch(0)
    assert epoch_of(resumed) == first[steps:]
    assert epoch_of(resumed) == second
    resumed.load_state_dict(state)
    resumed.sampler.set_epoch(2)
    unbroken.set_epoch(2)
    assert epoch_of(resumed) == epoch_of(unbroken)


def test_resuming_replays_nothing(folder):
    loader = md.DataLoader(open_cropped(folder), 10, shuffle=True, seed=0)
    loader.load_state_dict(stopped_after(loader, 9))
    assert len(list(loader)) == 2
    assert loader.metrics.summary()["stages"]["fetch"]["count"] == 11


def test_iter_alone_changes_nothing_and_set_epoch_may_follow_it(folder):
    loader = md.DataLoader(open_cropped(folder), 32, shuffle=True, seed=0)
    state = loader.state_dict()
    for _ in range(3):
        iter(loader)
    order = list(loader.sampler)
    assert loader.state_dict() == state
    assert column(loader, 1) == order
    second = epoch_of(loader)
    batches = iter(loader)
    loader.set_epoch(1)
    assert plain(list(batches)) == second


def test_the_next_epoch_is_begun_early_and_dropped_if_anything_changes(folder):
    dataset = open_cropped(folder)
    loader, cold = (md.DataLoader(dataset, 32, True, num_workers=n, seed=0) for n in (2, 0))

    def compare():
        pending = loader._runner._carryover.speculative
        assert epoch_of(loader) == epoch_of(cold)
        return bool(pending) and loader.metrics.recorder.record.counters is pending[1].counters

    assert [compare(), compare()] == [False, True]
    loader.set_epoch(7)
    cold.set_epoch(7)
    assert [compare(), compare()] == [False, True]
    dataset.transform = T.RandomCrop(4)
    assert [compare(), compare()] == [False, True]
    dataset.transform.size = (2, 2)
    assert [compare(), compare()] == [False, True]


def test_a_copy_of_the_data_resumes_and_other_data_is_refused(folder, tmp_path):
    def make(source, **options):
        return md.DataLoader(open_cropped(source), 10, **{"shuffle": True, "seed": 0, **options})

    state = stopped_after(make(folder), 2)
    copy = shutil.copytree(folder, tmp_path / "copy")
    resumed = make(copy)
    resumed.load_state_dict(state)
    assert epoch_of(resumed) == epoch_of(make(folder))[2:]

    with pytest.raises(ValueError, match=r"shuffle=True.*shuffle=False"):
        make(copy, shuffle=False).load_state_dict(state)
    (copy / "class0/0000.jpg").rename(copy / "class0/renamed.jpg")
    with pytest.raises(ValueError, match="other data"):
        make(copy).load_state_dict(state)
    (copy / "class0/more.jpg").write_bytes(jpeg(0))
    with pytest.raises(ValueError, match=r"101 samples.*102"):
        make(copy).load_state_dict(state)


def test_a_state_is_refused_by_another_subset_or_other_blocks(folder, tmp_path):
    halves = [torch.utils.data.Subset(md.open(folder), range(n, 100, 2)) for n in range(2)]
    with pytest.raises(ValueError, match="other data"):
        md.DataLoader(halves[0]).load_state_dict(md.DataLoader(halves[1]).state_dict())
    path = write_wide_rows(tmp_path / "a.parquet", [0] * 1024, 16384, 128)
    wide, narrow = (
        md.DataLoader(md.open(path, fields=fields), shuffle=True, shuffle_window=1 << 23)
        for fields in (["id", "blob"], ["id"])
    )
    with pytest.raises(ValueError, match="same fields"):
        narrow.load_state_dict(stopped_after(wide, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade"),
        ({"order_version": 2}, "upgrade"),
        ({"taken": -1}, "damaged"),
        ({"world_size": 0}, "damaged"),
        ({"history": [[2]]}, "damaged"),
        ({"seed": None}, "damaged"),
        ({"order": "?"}, "damaged"),
    ],
)
def test_a_state_that_cannot_be_used_changes_nothing(change, message):
    loader = md.DataLoader(list(range(5)), shuffle=True)
    state = stopped_after(loader, 2)
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict({**state, **change})
    with pytest.raises(ValueError, match="not a loader's state"):
        loader.load_state_dict({"model": 1})
    assert loader.state_dict() == state


def test_states_of_version_1_still_resume(tmp_path):
    """These were saved by the first release. Every later one must give the same samples."""
    for number in range(5):
        rows = b"".join(bytes([0x81, 0xA2, *b"id", number * 8 + i]) for i in range(8))
        (tmp_path / f"{number}.msgpack").write_bytes(rows)
    for case in json.loads(Path(__file__).with_name("states-1.json").read_text()):
        loader = md.DataLoader(md.open(tmp_path), 4, shuffle=True, seed=0, rank=1, world_size=2)
        loader.load_state_dict(case["state"])
        assert [column(loader, 0), column(loader, 0)] == case["epochs"]


class TestYourOwnSampler:
    @pytest.fixture(autouse=True)
    def _short_segments(self, monkeypatch):
        monkeypatch.setattr(user_sampler, "SEGMENT_INDICES", 20)

    @pytest.fixture(params=["core", "python"])
    def dataset(self, request, folder):
        return open_cropped(folder) if request.param == "core" else [(i, i) for i in range(101)]

    def make(self, dataset, size=8, world_size=2, batched=False):
        sampler = torch.utils.data.DistributedSampler(dataset, world_size, 1)
        if batched:
            batches = torch.utils.data.BatchSampler(sampler, size, False)
            return md.DataLoader(dataset, batch_sampler=batches, seed=0)
        return md.DataLoader(dataset, size, sampler=sampler, seed=0, rank=1, world_size=world_size)

    @pytest.mark.parametrize("batched", [False, True])
    @pytest.mark.parametrize("steps", [0, 2, 3, 7])
    def test_resumes_exactly(self, dataset, steps, batched):
        unbroken, resumed = (self.make(dataset, batched=batched) for _ in range(2))
        first, second = epoch_of(unbroken), epoch_of(unbroken)
        resumed.load_state_dict(stopped_after(self.make(dataset, batched=batched), steps))
        assert epoch_of(resumed) == (first[steps:] or second)

    def test_resumes_with_another_batch_size(self, dataset):
        resumed = self.make(dataset, size=5)
        resumed.load_state_dict(stopped_after(self.make(dataset), 3))
        batches = list(resumed)
        assert column(batches, 1) == list(resumed.sampler)[24:]
        assert [len(batch[1]) for batch in batches] == [5] * 5 + [2]

    def test_moved_to_another_epoch_it_skips_nothing(self, dataset):
        resumed = self.make(dataset)
        resumed.load_state_dict(stopped_after(self.make(dataset), 3))
        resumed.sampler.set_epoch(1)
        assert column(resumed, 1) == list(resumed.sampler)

    def test_cannot_be_shared_out_anew(self, dataset):
        resumed = self.make(dataset, world_size=3)
        resumed.load_state_dict(stopped_after(self.make(dataset), 3))
        with pytest.raises(ValueError, match="set_epoch"):
            list(resumed)
        resumed.set_epoch(1)
        assert column(resumed, 1) == list(resumed.sampler)

    def test_keeps_its_place_through_two_changes_of_batch_size(self, dataset):
        state, seen = None, []
        for size, steps in ((2, 10), (16, 1), (7, 99)):
            loader = self.make(dataset, size)
            if state:
                loader.load_state_dict(state)
            seen += column(itertools.islice(loader, steps), 1)
            state = loader.state_dict()
        assert seen == list(loader.sampler)

    def test_is_put_back_in_its_epoch(self, dataset):
        stopped, resumed = self.make(dataset), self.make(dataset)
        stopped.set_epoch(3)
        resumed.load_state_dict(stopped_after(stopped, 2))
        assert resumed.sampler.epoch == 3
        assert column(resumed, 1) == list(stopped.sampler)[16:]

    def test_batches_of_any_sizes_resume_from_another_ranks_state(self, dataset):
        sizes = ([2, 2, 18, 8, 1], [18, 8, 2, 2, 3])
        lists = [[list(range(size)) for size in own] for own in sizes]
        first, second = (
            md.DataLoader(dataset, batch_sampler=own, seed=0, rank=rank, world_size=2)
            for rank, own in enumerate(lists)
        )
        state, unbroken = stopped_after(first, 3), epoch_of(second)
        second.load_state_dict(state)
        assert epoch_of(second) == unbroken[3:]


def test_naming_an_epoch_in_mid_pass_leaves_the_place_in_it():
    loader = md.DataLoader(range(10), 2)
    batches = iter(loader)
    next(batches)
    loader.set_epoch(0)
    next(batches)
    assert loader.state_dict()["taken"] == 4


def test_a_loaded_seed_reaches_our_sampler_inside_another():
    class Passing:
        def __init__(self, sampler):
            self.sampler = sampler

        def __iter__(self):
            return iter(self.sampler)

    def make(seed):
        loader = md.DataLoader(range(20), 4, shuffle=True, seed=seed)
        loader._DataLoader__initialized = False
        loader.batch_sampler = Passing(loader.batch_sampler)
        return loader

    resumed = make(2)
    resumed.load_state_dict(stopped_after(make(1), 2))
    assert resumed.sampler.seed == 1
    assert epoch_of(resumed) == epoch_of(make(1))[2:]
