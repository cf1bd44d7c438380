import json
import pickle

import pytest
import torch
from torch.utils.data import BatchSampler, DataLoader

import minimal_dataset as md
from support.profiling import Slow, train

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.mark.parametrize("workers", [0, 2])
def test_a_slow_loader_is_blamed(workers):
    loader = md.monitor(DataLoader(Slow(0.01, 30), 4, num_workers=workers))
    stopwatch = train(loader, 0.005)
    summary = loader.metrics.summary()
    assert (summary["samples"], summary["batches"], summary["num_workers"]) == (30, 8, workers)
    assert (summary["bottleneck"], summary["cause"]) == ("python", "workers")
    assert summary["wait_fraction"] == pytest.approx(stopwatch, abs=0.05)
    assert [worker.samples for worker in loader.metrics.workers] == ([16, 14] if workers else [30])
    assert 0 < summary["cpu_seconds"]["python"] < summary["seconds"]
    assert loader.metrics.report().startswith("Training waited for data")


def test_a_slow_model_is_blamed():
    loader = md.monitor([torch.zeros(3)] * 4)
    train(loader, 0.05)
    assert loader.metrics.summary()["bottleneck"] == "consumer"
    assert "The loader keeps up" in loader.metrics.report()


def time_first(samples):
    return torch.zeros(100, len(samples))


@pytest.mark.parametrize(
    ("loader", "samples"),
    [
        (DataLoader(range(10), 4, collate_fn=time_first), 10),
        (DataLoader(range(10), 4, drop_last=True), 8),
        (DataLoader(torch.zeros(5, 3, 2), None), 5),
        (DataLoader(torch.zeros(5, 3), None, sampler=BatchSampler(range(5), 2, False)), 5),
        (DataLoader(range(10), batch_sampler=[[0], [1, 2, 3]]), 4),
        ([{"meta": None, "images": [torch.zeros(7, 2)]}], 7),
        ([(["a", "b", "c"], torch.zeros(3))], 3),
        ([object(), torch.tensor(1)], 2),
    ],
)
def test_samples_are_counted(loader, samples):
    monitored = md.monitor(loader)
    assert len(list(monitored)) == len(loader)
    assert monitored.metrics.summary()["samples"] == samples


def test_it_stands_in_for_the_loader(tmp_path):
    inner = DataLoader(range(10), 4)
    loader = md.monitor(inner, metrics_dir=tmp_path)
    assert (len(loader), loader.batch_size, loader.dataset) == (3, 4, range(10))
    loader.collate_fn = list
    iter(loader)  # as Lightning does, just to check
    assert list(loader) == list(inner) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    next(iter(loader))
    written = [json.loads(path.read_text()) for path in sorted(tmp_path.iterdir())]
    assert [(summary["epoch"], summary["samples"]) for summary in written] == [(0, 10), (1, 4)]
    assert list(pickle.loads(pickle.dumps(loader))) == list(inner)


def test_a_generator_and_its_error_pass_through():
    def batches():
        yield torch.zeros(2)
        raise KeyError("mine")

    loader = md.monitor(batches())
    with pytest.raises(KeyError, match="mine"):
        list(loader)
    assert loader.metrics.summary()["samples"] == 2


def test_what_is_no_loader_is_refused():
    with pytest.raises(TypeError, match="not int"):
        md.monitor(3)
