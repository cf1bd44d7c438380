"""Random compositions, ranks and resume points, against what plain Python says they hold."""

import itertools
import json
import math
import random
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset

import minimal_dataset as md
from support.archives import make_tar

FIELDS = ["id", "__valid__", "__source__", "blob"]
ROWS = 150
STORES = ("pages", "remote pages", "tar", "remote tar", "python")


class InPython(md.BaseDataset):
    def __getitem__(self, index):
        return super().__getitem__(index)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The ids of store n are from 1000 n on."""
    folder, datasets = tmp_path_factory.mktemp("stores"), []
    for number, kind in enumerate(STORES):
        ids, path = range(1000 * number, 1000 * number + ROWS), folder / str(number)
        path.mkdir()
        for first in range(0, ROWS, 15):
            own = ids[first : first + 15]
            if "tar" in kind:
                parts = ((i, part) for i in own for part in ("id", "blob"))
                files = {f"{i}.{p}": str(i).encode() * (1 if p == "id" else 250) for i, p in parts}
                make_tar(path / f"{first:03}.tar", files)
            else:
                table = pa.table({"id": own, "blob": [str(i).encode() * 250 for i in own]})
                pq.write_table(table, path / f"{first:03}.parquet", row_group_size=5)
        opener = InPython if kind == "python" else md.open
        options = {"remote": True} if "remote" in kind else None
        datasets.append((opener(path, fields=FIELDS, storage_options=options), list(ids)))
    return datasets


def negate(sample):
    return (-1 - sample[0], *sample[1:])


def compose(draw, stores, depth):
    """A dataset, and its samples' ids. Each store is used once at most."""
    dataset, ids = stores.pop()
    for _ in range(depth):
        kind = draw.choice(["mask", "indices", "subset", "concat", "map"])
        picks = draw.sample(range(len(ids)), draw.choice([1, 1 + len(ids) // 2, len(ids)]))
        if kind == "mask" and hasattr(dataset, "select"):
            dataset = dataset.select([i in picks for i in range(len(ids))])
            ids = [ids[i] for i in sorted(picks)]
        elif kind == "indices" and hasattr(dataset, "select"):
            dataset, ids = dataset.select(picks), [ids[i] for i in picks]
        elif kind == "map" and hasattr(dataset, "map"):
            dataset, ids = dataset.map(negate), [-1 - i for i in ids]
        elif kind == "concat" and len(stores) > 2:
            other, more = compose(draw, stores, 1)
            dataset, ids = ConcatDataset([dataset, other]), ids + more
        elif kind == "subset":
            dataset, ids = Subset(dataset, picks), [ids[i] for i in picks]
    return dataset, ids


class Case(NamedTuple):
    dataset: object
    sources: list  # of ids
    weights: list
    key_of: dict | None
    options: dict


def draw_case(draw, stores):
    stores = draw.sample(stores[:-1], 4) if draw.random() < 0.85 else draw.sample(stores, 5)
    made = [compose(draw, stores, draw.randrange(3))]
    while stores and draw.random() < 0.6:
        made.append(compose(draw, stores, draw.randrange(3)))
    datasets, sources = map(list, zip(*made, strict=True))
    dataset, weights = datasets[0], list(map(len, sources))
    if len(made) > 1 or draw.random() < 0.2:
        given = [draw.choice([1, 2, 7, 0.25]) for _ in made] if draw.random() < 0.7 else None
        dataset = md.mix(datasets, given, draw.choice([None, 7, 100, 401]))
        weights = given or weights
    options = {
        "shuffle": draw.random() < 0.8,
        "memory_budget": draw.choice([60_000, 200_000, 1 << 30]),
        "seed": draw.randrange(100),
        "num_workers": 0,
        **draw.choice([{}, {}, {"pad": False}, {"drop_last": True}]),
    }
    key_of = None
    if draw.random() < 0.5:
        most = draw.choice([1, 3, 12])
        key_of = {i: int(most * draw.random() ** 2) - 1 for ids in sources for i in ids}
        options["group_by"] = list(key_of.values())
    total = sum(map(Fraction, weights))
    return Case(dataset, sources, [Fraction(w) / total for w in weights], key_of, options)


def run(case, size, ranks, epoch, state=None, steps=None):
    """Each rank's batches of (id, valid, source), and the first rank's state after them."""
    batches, states = [], []
    for rank in range(ranks):
        loader = md.DataLoader(case.dataset, size, rank=rank, world_size=ranks, **case.options)
        if state:
            loader.load_state_dict(json.loads(json.dumps(state)))
        loader.set_epoch(epoch)
        length, own = len(loader), []
        for ids, valid, source, blobs in itertools.islice(loader, steps):
            assert list(blobs) == [str(max(i, -1 - i)).encode() * 250 for i in ids.tolist()]
            own.append(list(zip(ids.tolist(), valid.tolist(), source.tolist(), strict=True)))
        assert state or steps is not None or len(own) == length
        batches.append(own)
        states.append(loader.state_dict())
    return batches, states[0]


def valid_ids(ranks):
    return Counter(i for own in ranks for batch in own for i, is_valid, _ in batch if is_valid)


def check_steps(case, size, ranks):
    is_even = case.options.get("pad", True)
    shapes = [list(map(len, own)) for own in ranks]
    assert max(map(len, shapes)) - min(map(len, shapes)) <= (0 if is_even else 1)
    assert not is_even or all(shape == shapes[0] for shape in shapes)
    assert not case.options.get("drop_last") or set(shapes[0]) <= {size}
    if case.key_of is None:
        return
    short = Counter()
    for step in itertools.zip_longest(*ranks, fillvalue=[]):
        assert all(len({case.key_of[i] for i, *_ in batch}) <= 1 for batch in step)
        keys = {case.key_of[i] for batch in step for i, *_ in batch}
        if is_even or max(map(len, step)) > 1:
            assert len(keys) == 1
            short[keys.pop()] += min(map(len, step)) < size
    assert max(short.values(), default=0) <= 1  # a group has one remainder


def check_shares(case, ranks):
    """In every stretch of every rank."""
    slack = 2 * math.ceil(math.log2(len(case.sources)))
    for own in ranks:
        samples = [(i, source) for batch in own for i, is_valid, source in batch if is_valid]
        assert all(i in case.sources[source] for i, source in samples)
        for number, weight in enumerate(case.weights if case.key_of is None else ()):
            errors = [0, *itertools.accumulate((s == number) - weight for _, s in samples)]
            assert max(errors) - min(errors) <= slack + 1


def check_walk(case, drawn, epochs):
    """`drawn` counts all ids so far."""
    assert drawn.total() == epochs * len(case.dataset)
    for ids, weight in zip(case.sources, case.weights, strict=True):
        counts = [drawn[i] for i in ids]
        assert max(counts) - min(counts) <= 1
        assert abs(sum(counts) - weight * drawn.total()) <= len(case.sources) / 2  # rounding


def check_dropping(case, size, world_size, drawn):
    """Against the same epoch with nothing dropped."""
    options = {**case.options, "drop_last": False}
    whole = valid_ids(run(case._replace(options=options), size, world_size, 0)[0])
    assert drawn <= whole
    key_of = case.key_of or dict.fromkeys(whole)
    sizes, kept = (Counter(key_of[i] for i in ids.elements()) for ids in (whole, drawn))
    assert kept == Counter({key: n - n % (size * world_size) for key, n in sizes.items()})


@pytest.mark.parametrize("seed", range(80))
def test_a_composition_holds_what_the_model_says(stores, seed):
    draw = random.Random(seed)
    case = draw_case(draw, stores)
    size, world_size, drawn = draw.choice([1, 4, 9]), draw.choice([1, 2, 3, 5]), Counter()
    drops = case.options.get("drop_last")
    for epoch in range(2):
        whole, _ = run(case, size, world_size, epoch)
        check_steps(case, size, whole)
        check_shares(case, whole)
        drawn += valid_ids(whole)
        if not drops:
            check_walk(case, drawn, epoch + 1)
        elif epoch == 0:
            check_dropping(case, size, world_size, drawn)

    steps = draw.randint(0, min(map(len, whole)))
    before, state = run(case, size, world_size, 1, steps=steps)
    after, _ = run(case, size, world_size, 1, state)
    assert [first + rest for first, rest in zip(before, after, strict=True)] == whole

    done = valid_ids(before)
    for steps in (draw.randrange(4), draw.randrange(4), None):
        size, world_size = draw.choice([1, 4, 9]), draw.choice([1, 2, 3, 5])
        more, state = run(case, size, world_size, 1, state, steps)
        if steps is None:
            check_steps(case, size, more)
        done += valid_ids(more)
    if drops:
        options = {**case.options, "drop_last": False}
        assert done <= valid_ids(run(case._replace(options=options), 4, len(whole), 1)[0])
    else:
        assert done == valid_ids(whole)


@pytest.mark.parametrize("store", range(len(STORES)))
def test_an_endless_mixture_uses_up_a_source_before_it_repeats_one(stores, store):
    """Whatever ranks come and go."""
    (first, ids), (other, _) = stores[store], stores[store - 1]
    mixture = md.mix([first, other], [1, 1], 10**15)
    options = {"shuffle": True, "seed": 0, "memory_budget": 200_000}
    case, state, drawn = Case(mixture, [], [], None, options), None, Counter()
    # 100 draws of the first source, then 50 that end its first pass, and two more passes.
    for world_size, steps, passes in [(2, 10, 0), (5, 2, 1), (3, 10, 2), (1, 30, 3)]:
        batches, state = run(case, 10, world_size, 0, state, steps)
        drawn += valid_ids(batches)
        assert {drawn[i] for i in ids} == ({passes} if passes else {0, 1})


def test_the_ranks_together_have_a_rare_source_at_an_even_pace(stores):
    mixture = md.mix([stores[0][0], stores[2][0]], [63, 1], 64 * 16 * 4)
    batches, _ = run(Case(mixture, [], [], None, {"seed": 0}), 8, 16, 0)
    steps = zip(*batches, strict=True)
    counts = [sum(source for batch in step for *_, source in batch) for step in steps]
    assert sum(counts) == 64
    assert max(counts) <= 3


def test_groups_come_in_a_shuffled_order(stores):
    keys = torch.arange(ROWS) // 50
    for dataset, _ in stores:
        loader = md.DataLoader(dataset, 5, True, seed=0, group_by=keys, memory_budget=400_000)
        orders = [[int(ids[0]) % 1000 // 50 for ids, *_ in loader] for _ in range(2)]
        assert orders[0] != orders[1]
        assert all(sum(a != b for a, b in itertools.pairwise(order)) > 10 for order in orders)
