"""How well data that is stored in class order is mixed, and the copy that this may take."""

import collections
import gc
import io
import json
import random
import shutil
import statistics
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from slow_server import Server
from torch.utils.data import ConcatDataset, DistributedSampler, Subset

import minimal_dataset as md
from minimal_dataset.tools import cli
from support.loading import column, start_python, write_wide_rows

ROWS, ROW_BYTES, BUDGET = 16384, 4096, 24 << 20
IN_ORDER = [i * 100 // ROWS for i in range(ROWS)]
MIXED = random.Random(0).sample(IN_ORDER, ROWS)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each file has 64 MB once it is decompressed."""
    folder = tmp_path_factory.mktemp("site")
    write_wide_rows(folder / "ordered.parquet", IN_ORDER, ROW_BYTES, 256)
    write_wide_rows(folder / "mixed.parquet", MIXED, ROW_BYTES, 256)
    return folder


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


def copies_in(folder):
    return list(folder.glob("minimal-dataset-copy*"))


def shuffled(dataset, **options):
    return md.DataLoader(
        dataset, 128, **{"shuffle": True, "seed": 0, "memory_budget": BUDGET, **options}
    )


def mixing(indices, labels=IN_ORDER):
    """Classes in a batch as a share of a uniform shuffle's: in the worst ten, and in all."""
    starts = range(0, len(indices) - 127, 128)
    counts = [len({labels[i] for i in indices[start : start + 128]}) for start in starts]
    uniform = 100 * (1 - 0.99**128)
    worst = min(statistics.fmean(counts[i : i + 10]) for i in range(len(counts) - 9))
    return worst / uniform, statistics.fmean(counts) / uniform


def assert_well_mixed(indices, labels=IN_ORDER):
    worst, whole = mixing(indices, labels)
    assert worst >= 0.9
    assert whole >= 0.95


def fill_disk(monkeypatch):
    usage = collections.namedtuple("usage", "total used free")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage(1 << 40, 1 << 40, 1 << 20))


@pytest.mark.parametrize("fields", [("id", "label", "blob"), ("id", "blob")])
@pytest.mark.parametrize("is_remote", [False, True])
def test_pages_in_class_order_are_copied_once_and_mixed(site, temporary, fields, is_remote):
    with Server(site) as server:
        path = site / "ordered.parquet"
        dataset = md.open(f"{server.url}/{path.name}" if is_remote else path, fields=fields)
        loader = shuffled(dataset)
        assert "from a copy" in loader.explain()
        for _ in range(2):
            batches = list(loader)
            assert sorted(column(batches, 0)) == list(range(ROWS))
            assert {blob for batch in batches for blob in batch[-1]} == {bytes(ROW_BYTES)}
            assert_well_mixed(column(batches, 0))
            assert loader.metrics.summary()["peak_bytes"] <= BUDGET
        assert server.totals["bytes"] < 1.2 * path.stat().st_size
    assert len(copies_in(temporary)) == 1
    del dataset, loader
    gc.collect()
    assert not copies_in(temporary)


def test_remote_data_that_fits_the_budget_is_mixed_in_memory(site, temporary):
    with Server(site) as server:
        loader = shuffled(md.open(f"{server.url}/ordered.parquet"), memory_budget=4 * BUDGET)
        assert_well_mixed(column(loader, 0))
    assert not copies_in(temporary)


def test_each_of_eight_ranks_is_mixed_from_one_copy(site, temporary):
    loaders = [shuffled(md.open(site / "ordered.parquet"), rank=r, world_size=8) for r in range(8)]
    shares = [list(loader) for loader in loaders]
    assert sorted(i for share in shares for i in column(share, 0)) == list(range(ROWS))
    for share in shares:
        assert column(share, 1) == [IN_ORDER[i] for i in column(share, 0)]
        assert_well_mixed(column(share, 0))
    assert len(copies_in(temporary)) == 1


def test_processes_share_the_copy_and_the_last_removes_it(site, temporary):
    program = """
        import sys, minimal_dataset as md
        dataset, rank = md.open(sys.argv[1]), int(sys.argv[2])
        loader = md.DataLoader(
            dataset, 128, True, seed=0, rank=rank, world_size=2, memory_budget=24 << 20
        )
        print(*(i for batch in loader for i in batch[0].tolist()))
    """
    temporary.mkdir()
    ranks = [start_python(program, site / "ordered.parquet", rank) for rank in range(2)]
    ids = [int(word) for rank in ranks for word in rank.communicate()[0].split()]
    assert sorted(ids) == list(range(ROWS))
    assert not copies_in(temporary)


@pytest.mark.parametrize("world_size", [1, 8])
def test_remote_tars_in_class_order_are_mixed_with_no_copy(tmp_path, temporary, world_size):
    count = 2048
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for i in range(count):
            for ending, data in (("cls", b"%d" % (i * 100 // count)), ("bin", bytes(2048))):
                member = tarfile.TarInfo(f"{i:05}.{ending}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    with Server(tmp_path) as server:
        whole = md.open(f"{server.url}/a.tar", fields=("cls", "bin"))
        # Named again and again, it stands for a large dataset. Its order needs no samples.
        for repeats in (8, 200):
            dataset = ConcatDataset([whole] * repeats)
            labels = [i * 100 // count for i in range(count)] * repeats
            options = {"rank": world_size - 1, "world_size": world_size, "memory_budget": 64 << 20}
            loader = shuffled(dataset, **options)
            order = list(loader.sampler)
            assert_well_mixed(order, labels)
            assert ("within a window" in loader.explain()) or repeats == 8
        assert next(iter(loader))[0].tolist() == [labels[i] for i in order[:128]]
        loader.close()
    assert not copies_in(temporary)


@pytest.mark.parametrize(
    ("labels", "is_grouped"),
    [
        (IN_ORDER, True),
        ([f"class {label}" for label in IN_ORDER], True),
        ([i / ROWS for i in range(ROWS)], True),
        ([i // 8 for i in range(ROWS)], True),
        ([i * 2 // ROWS for i in range(ROWS)], True),
        (MIXED[: ROWS // 2] + sorted(MIXED[ROWS // 2 :]), True),
        ([int(i >= ROWS - 100) for i in range(ROWS)], True),
        (MIXED, False),
        ([int(label > 97) for label in MIXED], False),
        ([i % 100 for i in range(ROWS)], False),
    ],
)
def test_the_order_is_judged_by_the_labels(tmp_path, labels, is_grouped):
    name = "species" if type(labels[0]) is int else "label"
    table = pa.table({name: labels, "blob": [bytes(2048)] * ROWS})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=256, use_dictionary=False)
    loader = shuffled(md.open(tmp_path / "a.parquet", fields=[name, "blob"]), memory_budget=8 << 20)
    assert ("an exact shuffle" in loader.explain()) == is_grouped


@pytest.mark.parametrize(
    ("name", "options"), [("mixed", {}), ("ordered", {"shuffle_window": BUDGET * 7 // 8})]
)
def test_a_window_reads_each_byte_once_within_the_budget(site, temporary, name, options):
    path = site / f"{name}.parquet"
    loader = shuffled(md.open(path), **options)
    assert "within a window" in loader.explain()
    ids = column(loader, 0)
    assert sorted(ids) == list(range(ROWS))
    assert (mixing(ids, MIXED if name == "mixed" else IN_ORDER)[0] > 0.9) == (name == "mixed")
    summary = loader.metrics.summary()
    assert BUDGET / 2 < summary["peak_bytes"] <= BUDGET
    assert summary["storage"]["bytes"] < 1.1 * path.stat().st_size
    assert not copies_in(temporary)


def test_without_room_it_raises_before_the_first_batch(site, temporary, monkeypatch):
    loader = shuffled(md.open(site / "ordered.parquet"))
    with monkeypatch.context() as patch:
        fill_disk(patch)
        remedies = r"ordered\.parquet.*class order.*cache_dir=.*memory_budget.*md\.pack.*shuffle_w"
        with pytest.raises(md.StorageError, match=remedies):
            next(iter(loader))
    assert not copies_in(temporary)
    assert_well_mixed(column(loader, 0))


def test_a_sampler_is_followed_even_without_room(site, monkeypatch):
    fill_disk(monkeypatch)
    indices = [i % 16 * 1024 for i in range(64)]
    loader = md.DataLoader(
        md.open(site / "mixed.parquet"), 4, sampler=indices, memory_budget=BUDGET
    )
    with pytest.warns(md.DataWarning, match="a whole block for each sample"):
        assert column(loader, 0) == indices


class Reacting:
    def __iter__(self):
        yield from random.Random(0).sample(range(ROWS), 2000)


@pytest.mark.parametrize("kind", ["distributed", "reacting", "subset"])
def test_any_scattered_order_gets_random_access(site, temporary, kind):
    path = site / "mixed.parquet"
    with Server(site) as server:
        dataset = md.open(f"{server.url}/{path.name}")
        sampler = DistributedSampler(dataset, 2, 1) if kind == "distributed" else Reacting()
        expected = list(sampler)
        if kind == "subset":
            dataset, sampler = Subset(dataset, expected), None
        loader = md.DataLoader(dataset, 16, sampler=sampler, memory_budget=BUDGET)
        assert column(loader, 0) == expected
        assert server.totals["bytes"] < 1.2 * path.stat().st_size
    assert copies_in(temporary)


def test_an_order_that_follows_the_file_takes_no_copy(site, temporary):
    dataset = md.open(site / "ordered.parquet")
    for sampler in (None, DistributedSampler(dataset, 8, 1, shuffle=False)):
        loader = md.DataLoader(dataset, 128, sampler=sampler, memory_budget=BUDGET)
        assert column(loader, 0) == list(sampler or range(ROWS))
    assert not copies_in(temporary)


def test_a_copy_in_the_cache_lasts_and_is_never_stale(tmp_path, capsys):
    path, cache = tmp_path / "a.parquet", tmp_path / "cache"

    def epoch():
        batches = list(shuffled(md.open(path, cache_dir=cache)))
        gc.collect()
        return [
            label for _, label in sorted(zip(column(batches, 0), column(batches, 1), strict=True))
        ]

    def written():
        return {file: file.stat().st_mtime_ns for file in cache.glob("copies/*/[0-9]*")}

    write_wide_rows(path, IN_ORDER, ROW_BYTES, 256)
    assert epoch() == IN_ORDER
    before = written()
    assert epoch() == IN_ORDER
    assert written() == before != {}

    damaged = min(before)
    damaged.write_bytes(damaged.read_bytes().replace(bytes(ROW_BYTES), b"\1" * ROW_BYTES))
    batches = list(shuffled(md.open(path, cache_dir=cache)))
    assert {blob for batch in batches for blob in batch[-1]} == {bytes(ROW_BYTES)}

    write_wide_rows(path, IN_ORDER[::-1], ROW_BYTES, 256)
    assert epoch() == IN_ORDER[::-1]
    assert cli.main(["cache", "--cache-dir", str(cache), "--clear", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["copies"]["files"] == 2
    assert not written()


def test_a_state_of_version_1_keeps_its_window(site):
    dataset = md.open(site / "ordered.parquet")
    saver = shuffled(dataset, shuffle_window=BUDGET * 7 // 8)
    expected = [column(saver, 0), column(saver, 0)]
    saver.set_epoch(0)
    next(iter(saver))
    state = {**saver.state_dict(), "version": 1}
    del state["block_rows"], state["reshuffles"]
    loader = shuffled(dataset)
    with pytest.warns(md.DataWarning, match="shuffle_window=None"):
        loader.load_state_dict(state)
    assert [column(loader, 0), column(loader, 0)] == [expected[0][128:], expected[1]]


def test_a_run_over_a_copy_resumes_exactly(site):
    loader, resumed = (shuffled(md.open(site / "ordered.parquet")) for _ in range(2))
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert torch.equal(next(iter(resumed))[0], next(batches)[0])
