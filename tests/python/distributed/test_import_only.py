"""Two real ranks do with our loader what they do with torch's."""

import json
from pathlib import Path

import pytest

from support.loading import write_blocks
from support.ranks import torchrun

ALL = list(range(101))
every_framework = pytest.mark.parametrize("framework", ["lightning", "fabric", "accelerate"])


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    data = write_blocks(folder / "data.parquet", len(ALL))
    job = torchrun(2, Path(__file__).with_name("import_only.py"), data, folder)
    assert job.returncode == 0, job.stderr
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def both(ranks, job):
    """What each rank saw with our loader, and with torch's."""
    return ([rank[job][name] for rank in ranks] for name in ("ours", "theirs"))


def flat(batches):
    return [index for batch in batches for index in batch]


def assert_covers_anew(shares, padding):
    """Each rank's share is two epochs of batches."""
    for epoch in range(2):
        seen = [index for share in shares for index in flat(share[epoch])]
        assert sorted(set(seen)) == ALL
        assert len(seen) == len(ALL) + padding
    assert all(share[0] != share[1] for share in shares)


@every_framework
@pytest.mark.parametrize("order", ["plain", "own"])
def test_a_fixed_order_is_sharded_as_torchs_is(ranks, framework, order):
    ours, theirs = both(ranks, f"{framework} {order}")
    if (framework, order) == ("lightning", "plain"):  # which it shuffles
        assert_covers_anew(ours, 1)
    else:
        assert ours == theirs


@every_framework
@pytest.mark.parametrize("order", ["shuffled", "weighted"])
def test_a_random_order_is_sharded_as_torchs_is(ranks, framework, order):
    ours, theirs = both(ranks, f"{framework} {order}")
    padding = sum(len(flat(share[0])) for share in theirs) - len(ALL)
    assert_covers_anew(ours, padding)
    assert [len(share[0]) for share in ours] == [len(share[0]) for share in theirs]


def test_lightning_predicts_each_sample_once(ranks):
    ours, theirs = both(ranks, "lightning_predicting plain")
    assert ours == theirs


def test_lightning_resumes_with_the_next_epochs_order(ranks):
    for whole, resumed in next(both(ranks, "lightning_resumed shuffled")):
        assert resumed == [[], whole[1]]


def test_accelerate_counts_syncs_gathers_and_skips(ranks):
    for ours, theirs in zip(*both(ranks, "accelerate_steps shuffled"), strict=True):
        assert ours["steps"] == theirs["steps"]
        *_, syncs, gathered = ours["steps"]
        assert syncs[-1]
        assert gathered == ALL
        whole, rest = ours["skipping"]
        assert rest == whole[5:]
        assert ours["is ours"]


def test_fabric_and_accelerate_resume_from_the_loaders_state(ranks):
    for unbroken, resumed in (pair for rank in ranks for pair in rank["resumed"]):
        assert len(unbroken) == 10
        assert resumed == unbroken


def test_the_trainer_of_transformers_resumes_in_its_second_epoch(ranks):
    ours, theirs = both(ranks, "hugging_face plain")
    assert ours == theirs
    for whole, resumed in ours:
        assert resumed == whole[17:]


@pytest.mark.parametrize("job", ["peeking", "weighted"])
def test_a_rank_that_makes_extra_passes_takes_no_others_samples(ranks, job):
    assert_covers_anew([rank["our own"][job] for rank in ranks], 1)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ("seeds", "different seeds"),
        ("lengths", "different data"),
        ("subsets", "different data"),
        ("own sampler", "Backwards gives every rank the same indices"),
        ("whole", "would load every sample"),
    ],
)
def test_ranks_that_would_overlap_all_raise(ranks, job, cause):
    assert all(cause in rank["our own"][job] for rank in ranks)


def test_it_may_take_the_place_of_torchs_class(ranks):
    assert ranks[0]["replaced"] == [ALL]
