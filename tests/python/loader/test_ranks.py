import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

import minimal_dataset as md
from minimal_dataset import _machine
from support.loading import column, open_cropped

LAUNCHERS = [name for names in _machine._LAUNCHERS for name in names]


@pytest.fixture(autouse=True)
def _no_launcher(monkeypatch):
    for name in LAUNCHERS:
        monkeypatch.delenv(name, raising=False)


def open_shards(folder, sizes):
    first = 0
    for number, size in enumerate(sizes):
        table = pa.table({"id": pa.array(range(first, first + size), pa.int64())})
        pq.write_table(table, folder / f"{number:03}.parquet")
        first += size
    return md.open(folder, fields=("id", "__valid__"))


def ranks_of(dataset, batch_size, world_size, **options):
    return [
        md.DataLoader(dataset, batch_size, rank=rank, world_size=world_size, seed=5, **options)
        for rank in range(world_size)
    ]


def valid_ids(batches):
    return [i for ids, valid in batches for i in ids[valid].tolist()]


@pytest.mark.parametrize("window", [None, 1000])
@pytest.mark.parametrize(("sizes", "world_size"), [([1, 7, 100], 4), ([50], 8), ([3], 8)])
def test_any_shards_give_equal_steps_and_disjoint_samples(tmp_path, sizes, world_size, window):
    loaders = ranks_of(
        open_shards(tmp_path, sizes), 4, world_size, shuffle=True, shuffle_window=window
    )
    epochs = [list(loader) for loader in loaders]
    assert {len(epoch) for epoch in epochs} == {len(loader) for loader in loaders}
    assert len({tuple(len(ids) for ids, _ in epoch) for epoch in epochs}) == 1
    assert sorted(i for epoch in epochs for i in valid_ids(epoch)) == list(range(sum(sizes)))


def test_validation_counts_each_sample_once(folder, blocks):
    for source in (folder, blocks):
        dataset = md.open(source, fields=("__index__", "__valid__", "image"))
        uneven = [column(loader, 0) for loader in ranks_of(dataset, 5, 4, pad=False)]
        assert [len(share) for share in uneven] == [26, 25, 25, 25]
        assert sorted(i for share in uneven for i in share) == list(range(101))
        padded = [column(loader, 1) for loader in ranks_of(dataset, 5, 4)]
        assert [(len(flags), sum(flags)) for flags in padded] == [(26, 26), *[(26, 25)] * 3]


def test_unshuffled_ranks_take_turns_as_under_torchs_sampler(folder):
    dataset = md.open(folder, fields=("__index__", "image"))
    for rank, loader in enumerate(ranks_of(dataset, 5, 4)):
        theirs = torch.utils.data.DistributedSampler(dataset, 4, rank, shuffle=False)
        assert column(loader, 0) == list(theirs) == list(loader.sampler)


@pytest.mark.parametrize("seed", range(40))
def test_changes_of_world_and_batch_size_lose_and_repeat_nothing(tmp_path, seed):
    draw = random.Random(seed)
    sizes = [draw.choice([1, 2, 9, 40]) for _ in range(draw.randint(1, 8))]
    dataset = open_shards(tmp_path, sizes)
    options = {
        "shuffle": draw.random() < 0.8,
        "shuffle_window": draw.choice([None, 1, 1000, 1 << 20]),
        "pad": draw.random() < 0.5,
        "drop_last": draw.random() < 0.25,
        "num_workers": draw.choice([0, 1]),
    }
    seen, state = [], None
    for steps in (draw.randint(0, 3), draw.randint(0, 3), None):
        batch_size, world_size = draw.randint(1, 6), draw.randint(1, 5)
        loaders = ranks_of(dataset, batch_size, world_size, **options)
        counts, states = [], []
        for loader in loaders:
            if state:
                loader.load_state_dict(state)
            loader.set_epoch(0)
            batches = [
                batch
                for _, batch in zip(range(10**6 if steps is None else steps), loader, strict=False)
            ]
            seen += valid_ids(batches)
            counts.append(len(batches))
            states.append(loader.state_dict())
        is_even = options["pad"] or options["drop_last"]
        assert max(counts) - min(counts) <= (not is_even)
        state = states[0]
        assert all(
            other == state for other, n in zip(states, counts, strict=True) if n == counts[0]
        )
        if state["finished"]:
            break
    assert len(set(seen)) == len(seen)
    lost = sum(sizes) - len(seen)
    assert lost < batch_size * world_size if options["drop_last"] else lost == 0


@pytest.mark.parametrize("window", [None, 20_000])
def test_1024_ranks_share_an_epoch_and_hand_it_to_48(tmp_path, window):
    dataset = open_shards(tmp_path, [997] * 10)
    options = {"shuffle": True, "shuffle_window": window, "num_workers": 0}
    seen = []
    for loader in ranks_of(dataset, 3, 1024, **options):
        assert len(loader) == 4
        seen += valid_ids([next(iter(loader))])
    state = loader.state_dict()
    for loader in ranks_of(dataset, 50, 48, **options):
        loader.load_state_dict(state)
        seen += valid_ids(loader)
    assert sorted(seen) == list(range(9970))


@pytest.mark.parametrize("names", _machine._LAUNCHERS)
def test_ranks_come_from_the_launcher_when_they_are_needed(monkeypatch, names):
    loader = md.DataLoader(list(range(10)), 10, distributed=True)
    assert len(loader.sampler) == 10
    monkeypatch.setenv(names[0], "1")
    monkeypatch.setenv(names[1], "3")
    assert next(iter(loader)).tolist() == [1, 4, 7, 0]
    assert len(md.DataLoader(list(range(10))).sampler) == 10


def test_ranks_must_share_a_seed(folder):
    with pytest.raises(ValueError, match=r"a shuffle.*seed="):
        md.DataLoader(md.open(folder), shuffle=True, distributed=True)
    with pytest.raises(ValueError, match=r"a random transform.*seed="):
        md.DataLoader(open_cropped(folder), distributed=True)


@pytest.mark.parametrize(
    "options",
    [
        {"rank": 2, "world_size": 2},
        {"rank": -1, "world_size": 2},
        {"rank": 0, "world_size": 0},
        {"rank": 0, "world_size": 2, "distributed": False},
        {"world_size": 2},
    ],
)
def test_impossible_ranks_are_refused(options):
    with pytest.raises(ValueError, match=r"rank|world_size"):
        len(md.DataLoader([1, 2], **options))


def test_a_group_of_ranks_must_say_whether_to_shard(monkeypatch):
    monkeypatch.setattr(_machine, "group_size", lambda: 2)
    with pytest.raises(ValueError, match=r"distributed=True.*distributed=False"):
        iter(md.DataLoader([1, 2], shuffle=True))
    with pytest.warns(md.DataWarning, match="every sample"):
        assert len(list(md.DataLoader([1, 2]))) == 2
    assert len(list(md.DataLoader([1, 2], shuffle=True, distributed=False))) == 2
    assert len(list(md.DataLoader([1, 2], sampler=[1]))) == 1


ORDERS = {
    "exact": lambda: {"shuffle": True, "shuffle_window": None},
    "window": lambda: {"shuffle": True, "shuffle_window": 1000},
    "random": lambda: {"sampler": RandomSampler(range(200))},
    "subset": lambda: {"sampler": SubsetRandomSampler(range(200))},
    "weighted": lambda: {"sampler": WeightedRandomSampler([1, 2] * 100, 200, replacement=False)},
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("names_epochs", [False, True])
def test_a_rank_that_peeks_or_makes_extra_passes_overlaps_no_other(tmp_path, order, names_epochs):
    loaders = ranks_of(open_shards(tmp_path, [20] * 10), 8, 3, **ORDERS[order]())
    epochs = []
    for epoch in range(4):
        for loader in loaders if names_epochs else ():
            loader.set_epoch(epoch)
        next(iter(loaders[0]))
        list(loaders[epoch % 3])
        epochs.append([valid_ids(loader) for loader in loaders])
        assert sorted(i for share in epochs[-1] for i in share) == list(range(200))
    assert len({tuple(shares[2]) for shares in epochs}) == 4
    assert len({frozenset(shares[2]) for shares in epochs}) == (4 if names_epochs else 1)


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize("drop_last", [False, True])
def test_torchs_plain_samplers_are_sharded_in_equal_steps(tmp_path, is_batched, drop_last):
    dataset, sampler = open_shards(tmp_path, [50]), SequentialSampler(range(49))
    options = {"batch_size": 4, "sampler": sampler, "drop_last": drop_last}
    if is_batched:
        options = {"batch_sampler": BatchSampler(sampler, 4, drop_last)}
    for rank in range(3):
        loader = md.DataLoader(dataset, rank=rank, world_size=3, **options)
        batches = list(loader)
        assert len(batches) == len(loader) == (4 if drop_last else 5)
        assert valid_ids(batches) == list(range(rank, 48 if drop_last else 49, 3))


def test_a_weighted_draw_is_shared_out_is_new_each_epoch_and_resumes(tmp_path):
    dataset = open_shards(tmp_path, [1000])

    def make(rank):
        torch.manual_seed(0)  # as every rank of a job does
        sampler = WeightedRandomSampler([9] * 500 + [1] * 500, 1000)
        return md.DataLoader(dataset, 50, sampler=sampler, rank=rank, world_size=2)

    loader = make(0)
    first, second, other = valid_ids(loader), valid_ids(loader), valid_ids(make(1))
    assert len(first) == len(other) == 500
    assert len(set(first) & set(other)) < 0.7 * len(set(first)) > len(set(first) & set(second))
    assert 430 < sum(i < 500 for i in first) < 470
    stopped, resumed = make(0), make(0)
    list(stopped)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert valid_ids(resumed) == second[50:]


def test_a_sampler_of_ones_own_keeps_its_attributes_and_its_indices():
    class Own(list):
        def set_epoch(self, epoch):
            self.epoch = epoch

    own = Own([3, 1, 2])
    loader = md.DataLoader(list(range(4)), 4, sampler=own, rank=1, world_size=2)
    loader.sampler.set_epoch(5)
    loader.sampler.name = "mine"
    assert (own.epoch, own.name, loader.sampler.epoch) == (5, "mine", 5)
    assert next(iter(loader)).tolist() == [3, 1, 2]


ONE_TASK = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", "SLURM_STEP_TASKS_PER_NODE": "1"}


@pytest.mark.parametrize(
    ("allowed", "limits", "variables", "share"),
    [
        (64, {"cpu.max": "max 100000"}, {}, 64),
        (64, {"cpu.max": "250000 100000"}, {}, 3),
        (64, {}, {"LOCAL_WORLD_SIZE": "8"}, 8),
        (64, {"cpu.max": "1600000 100000"}, {"LOCAL_WORLD_SIZE": "8"}, 2),
        # The ranks share a cpuset, as in a container.
        (16, {"cpuset.cpus.effective": "0-7,32-39\n"}, {"LOCAL_WORLD_SIZE": "4"}, 4),
        (2, {"cpuset.cpus.effective": "0,1\n"}, {"LOCAL_WORLD_SIZE": "8"}, 1),
        # Each is bound to its own cores, or with three others to a socket.
        (8, {"cpuset.cpus.effective": "0-63\n"}, {"LOCAL_WORLD_SIZE": "8"}, 8),
        (32, {}, {"LOCAL_WORLD_SIZE": "8"}, 8),
        (8, {"cpuset.cpus.effective": "0-7\n"}, {"SLURM_STEP_TASKS_PER_NODE": "8(x2)"}, 8),
        (32, {}, {"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 8),
        # Slurm's only task has started the ranks itself.
        (64, {}, {**ONE_TASK, "RANK": "3", "WORLD_SIZE": "8"}, 8),
    ],
)
def test_the_default_workers_are_this_processes_share(
    monkeypatch, tmp_path, folder, allowed, limits, variables, share
):
    (tmp_path / "job").mkdir()
    for name, text in limits.items():
        (tmp_path / "job" / name).write_text(text)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(_machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(allowed))
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert md.DataLoader(md.open(folder)).num_workers == share


def test_a_rank_that_peeks_after_loading_a_state_stays_in_step():
    saver, calm, peeking = (
        md.DataLoader(range(40), 4, True, seed=0, rank=0, world_size=2) for _ in range(3)
    )
    next(iter(saver))
    for loader in (calm, peeking):
        loader.load_state_dict(saver.state_dict())
    next(iter(peeking))
    for loader in (calm, peeking):
        loader.set_epoch(0)
    assert len(rest := torch.cat(list(calm))) == 16
    assert torch.equal(torch.cat(list(peeking)), rest)


def test_a_state_of_version_1_ends_its_epoch_before_a_plain_sampler_is_sharded():
    sampler = torch.utils.data.SequentialSampler(range(12))
    loader = md.DataLoader(range(12), 2, sampler=sampler, rank=1, world_size=2)
    state = {**loader.state_dict(), "version": 1, "batches": 2, "taken": 4}
    del state["block_rows"], state["reshuffles"], state["sampler_hash"]
    loader.load_state_dict(state)
    assert torch.cat(list(loader)).tolist() == list(range(4, 12))
    assert torch.cat(list(loader)).tolist() == list(range(1, 12, 2))
