import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support.loading import write_blocks
from support.ranks import torchrun

SAMPLES = 101
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    data = write_blocks(folder / "data.parquet", SAMPLES)
    launches = [
        (2, "plain:whole2:run plain:killed2:kill"),
        (3, "plain:whole3:run plain:2to3:resume:killed2 plain:killed3:kill"),
        (3, "plain:3to3:resume:killed3"),
        (
            2,
            "plain:2to2:resume:killed2 plain:3to2:resume:killed3 "
            "accelerate:accelerate:save accelerate:accelerate-resumed:resume:accelerate "
            "lightning:lightning:save lightning:lightning-resumed:resume:lightning/step=3.ckpt "
            "lightning:lightning-next:resume:lightning/epoch=0.ckpt",
        ),
    ]
    for ranks, jobs in launches:
        job = torchrun(ranks, Path(__file__).with_name("jobs.py"), data, folder, *jobs.split())
        assert "SIGKILL" in job.stderr if jobs.endswith("kill") else job.returncode == 0, job.stderr
    return folder


def batches(results, name):
    """Of each rank: (epoch, valid indices)."""
    files = sorted(results.glob(f"{name}.*.jsonl"))
    return [list(map(json.loads, file.read_text().splitlines())) for file in files]


def seen(ranks, epoch):
    return sorted(i for rank in ranks for number, own in rank if number == epoch for i in own)


def weights(results, name):
    return torch.cat([tensor.flatten() for tensor in torch.load(results / f"{name}.weights")])


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_killed_job_ends_with_the_weights_of_an_unbroken_one(results, ranks):
    resumed, whole = f"{ranks}to{ranks}", f"whole{ranks}"
    assert batches(results, resumed) == [own[3:] for own in batches(results, whole)]
    assert torch.equal(weights(results, resumed), weights(results, whole))


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2)])
def test_on_another_number_of_ranks_every_sample_is_seen_once(results, before, after):
    ranks = batches(results, f"killed{before}") + batches(results, f"{before}to{after}")
    assert len(ranks) == before + after
    assert seen(ranks, 0) == seen(ranks, 1) == list(range(SAMPLES))


@pytest.mark.parametrize(
    ("name", "resumed", "steps"),
    [
        ("accelerate", "accelerate-resumed", 3),
        ("lightning", "lightning-resumed", 3),
        ("lightning", "lightning-next", 13),
    ],
)
def test_frameworks_train_save_and_resume_on_disjoint_samples(results, name, resumed, steps):
    whole = batches(results, name)
    assert len(whole) == 2
    assert seen(whole, 0) == seen(whole, 1) == list(range(SAMPLES))
    assert batches(results, resumed) == [own[steps:] for own in whole]
    assert torch.equal(weights(results, resumed), weights(results, name))


def test_the_resnet_example_resumes_on_two_ranks_and_counts_each_sample_once(tmp_path):
    data = write_blocks(tmp_path / "data.parquet", 21)
    arguments = [
        ROOT / "examples/train_resnet50.py",
        data,
        data,
        "--checkpoint",
        tmp_path / "run.pt",
    ]
    arguments += ["--model=resnet18", "--image-size=16", "--batch-size=4"]
    alone = subprocess.run(
        [sys.executable, *arguments, "--epochs=1"], capture_output=True, text=True
    )
    assert "Epoch 0:" in alone.stdout, alone.stderr
    job = torchrun(2, *arguments, "--epochs=2")
    (line,) = (line for line in job.stdout.splitlines() if "right" in line)
    assert line.startswith("Epoch 1:")
    assert " of 21 right" in line
