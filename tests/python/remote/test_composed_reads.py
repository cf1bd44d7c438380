"""What selections, mixtures and groups fetch, by the server's own count."""

import itertools
import random
import time

import pytest
import torch
from slow_server import Request, Server

import minimal_dataset as md
from support import shards

SHARDS, ROWS = 60, 2400
FORMATS = ("tar", "parquet")


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """Each shard is a block, of about 280 KB."""
    folder, samples = tmp_path_factory.mktemp("blocks"), shards.make_samples(ROWS)
    random.Random(0).shuffle(samples)
    for format in FORMATS:
        shards.write_shards(folder / format, format, samples, SHARDS)
    with Server(folder) as server:
        yield server, samples


def opened(server, format):
    return shards.open_raw(f"{server.url}/{format}/part-{{0..{SHARDS - 1}}}.{format}")


def size_of(server, format):
    return sum(path.stat().st_size for path in (server.folder / format).iterdir())


def fetched(server, dataset, state=None, **options):
    """The samples of one pass, and the bytes that it took."""
    loader = md.DataLoader(dataset, 8, True, seed=0, num_workers=0, **options)
    if state:
        loader.load_state_dict(state)
    is_copied = "from a copy" in loader.explain()  # which also looks at the labels
    before = server.totals["bytes"]
    samples = shards.drain(loader)
    # A row of the copy is admitted by its block's average size.
    assert is_copied or loader.metrics.summary()["peak_bytes"] <= options["memory_budget"]
    return samples, server.totals["bytes"] - before


@pytest.mark.parametrize("format", FORMATS)
def test_a_selection_fetches_its_own_blocks(blocks, format):
    server, samples = blocks
    mask = [i // 40 % 4 == 0 and i % 3 > 0 for i in range(ROWS)]
    got, size = fetched(server, opened(server, format).select(mask), memory_budget=2 << 20)
    assert sorted(got) == sorted(itertools.compress(samples, mask))
    assert size <= size_of(server, format) / 4


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_groups_read_each_byte_about_once(blocks, format, world_size, is_sorted):
    """Some groups are so rare that their samples wait for most of the epoch."""
    server, samples = blocks
    keys = (torch.rand(ROWS, generator=torch.Generator().manual_seed(0)).log() * 2).long()
    options = {"group_by": keys.sort().values if is_sorted else keys, "world_size": world_size}
    options |= {"memory_budget": 5 << 20, "pad": False}
    ranks = [fetched(server, opened(server, format), rank=r, **options) for r in range(world_size)]
    assert sorted(sample for got, _ in ranks for sample in got) == sorted(samples)
    # To keep in step, ranks hand over some samples, each of which may take a whole page.
    most = 1 if world_size == 1 else {"tar": 1.2, "parquet": 1.3}[format]
    assert sum(size for _, size in ranks) <= most * size_of(server, format)


@pytest.mark.parametrize("format", FORMATS)
def test_groups_that_outgrow_the_budget_still_read_each_byte_once(blocks, format):
    server, samples = blocks
    options = {"group_by": torch.arange(ROWS) % 300, "memory_budget": 2 << 20}
    got, size = fetched(server, opened(server, format), **options)
    assert sorted(got) == sorted(samples)
    assert size <= 1.05 * size_of(server, format)


@pytest.mark.parametrize("group_by", [None, "__source__"])
def test_a_mixture_fetches_a_source_once_however_often_it_is_walked(blocks, group_by):
    server, _ = blocks
    tar, pages = (opened(server, format) for format in FORMATS)
    mixture = md.mix([tar, pages, pages.select(range(40))], [2, 1, 1], ROWS)
    _, size = fetched(server, mixture, memory_budget=4 << 20, group_by=group_by)
    assert size <= size_of(server, "tar") / 2 + size_of(server, "parquet") * (1 / 4 + 1 / SHARDS)


@pytest.mark.parametrize("group_by", [None, torch.arange(2 * ROWS) % 3])
@pytest.mark.parametrize("window", ["auto", None])
def test_resuming_reads_nothing_that_was_done(blocks, group_by, window):
    server, _ = blocks
    mixture = md.mix([opened(server, "tar")] * 2, [3, 1], 800)
    options = {"memory_budget": 2 << 20, "group_by": group_by, "shuffle_window": window}
    loader = md.DataLoader(mixture, 8, True, seed=0, num_workers=0, **options)
    done = shards.drain(itertools.islice(loader, 90))
    state = loader.state_dict()
    loader.close()
    got, size = fetched(server, mixture, state, **options)
    assert len(done) + len(got) == 800
    # A block that was in the window is read whole again, for the samples that it has left.
    window_bytes = state["window"] or -size_of(server, "tar") // ROWS
    assert size <= (len(got) + 1) * size_of(server, "tar") / ROWS + window_bytes


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("blocks_in_budget", [3, 4, 6, 9])
def test_a_tight_budget_does_not_multiply_the_reads(blocks, format, blocks_in_budget):
    server, _ = blocks
    data, budget = opened(server, format), blocks_in_budget * 320_000
    thirds = md.mix([data.select(range(first, first + 800)) for first in (0, 800, 1600)])
    for dataset, keys in itertools.product((data, thirds), (None, torch.arange(ROWS) % 8)):
        _, size = fetched(server, dataset, memory_budget=budget, group_by=keys)
        assert size <= 1.1 * size_of(server, format)


def test_sizes_take_the_heads_of_large_images_once(scratch_server):
    samples = shards.make_samples(12, side=300)
    shards.write_shards(scratch_server.folder, "tar", samples, 1)
    taken = []
    for which in (range(2), range(4), range(12), range(12)):
        data = md.open(f"{scratch_server.url}/part-0.tar").select(which)
        before = scratch_server.totals["bytes"]
        assert data.column("__size__").tolist() == [[300, 300]] * len(which)
        taken.append(scratch_server.totals["bytes"] - before)
    assert taken == [2 * 16384, 2 * 16384, 12 * 16384, 0]


def test_the_report_says_which_source_was_waited_for(blocks):
    server, _ = blocks
    mixture = md.mix([opened(server, format) for format in FORMATS], length=400)
    loader = md.DataLoader(mixture, 8, True, memory_budget=4 << 20)
    loader.explain()

    def slowly(request):
        time.sleep(0.2 * request.name.endswith("parquet"))
        request.send_file()

    server.respond = slowly
    try:
        list(loader)
    finally:
        server.respond = Request.send_file
    quick, slow = loader.metrics.summary()["sources"]
    assert (quick["share"], slow["share"]) == (0.5, 0.5)
    assert slow["wait"] > quick["wait"]
