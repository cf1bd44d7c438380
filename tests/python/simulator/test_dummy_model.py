import copy
import functools
import json
import pickle
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F

import minimal_dataset as md
from minimal_dataset.tools.simulator import model as model_module


class Clock:
    """Stands in for the module `time`. Every sleep runs late."""

    def __init__(self, lateness):
        self.now, self.lateness = 100.0, lateness

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + self.lateness


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(model_module, "time", clock := Clock(lateness=0.001))
    return clock


def step(gpu="A", model="net", optimizer="sgd", precision="fp32", batch_size=8, step_ms=1):
    return {**locals(), "image_size": 224}


@pytest.fixture
def delay_file(tmp_path):
    def write(*steps, **members):
        document = {"format": "minimal-dataset delays", "version": 1, "steps": steps, **members}
        (path := tmp_path / "delays.json").write_text(json.dumps(document))
        return path

    return write


def test_the_published_times_scale_with_the_batch():
    published = {"RTXB6000": 537, "L40S": 663, "A100-40GB": 702}
    for gpu, step_ms in {**published, "B200": 711, "rtxa6000": 1042}.items():
        times = [md.DummyModel(gpu).step_ms(size) for size in (64, 256, 512)]
        assert times == [step_ms / 4, step_ms, step_ms * 2]


def test_the_measured_times_go_by_precision_and_batch_size():
    assert [md.DummyModel("H100").step_ms(size) for size in (16, 256)] == [21.7, 137.5]
    assert md.DummyModel("H200", model="resnet50/fp16").step_ms(64) == 23.8


@pytest.mark.parametrize(("pause", "expected"), [(0, 0.2995), (0.003, 0.2995), (1, 1.2955)])
def test_a_step_takes_its_time_with_the_loss_included(clock, pause, expected):
    model = md.DummyModel(step_ms=298.5)
    for _ in range(2):
        start = clock.now
        logits = model(torch.empty(128, 3, 2, 2))
        clock.now += pause
        logits.sum().backward()
        assert clock.now - start == pytest.approx(expected)
        clock.now += 7  # waiting for a batch earns nothing


def test_evaluation_takes_the_forward_pass_alone(clock):
    with torch.inference_mode():
        logits = md.DummyModel(step_ms=30, num_classes=7)([b"encoded"] * 5)
    assert logits.shape == (5, 7)
    assert clock.now == pytest.approx(100.011)


def test_its_gradient_is_that_of_a_bias_and_it_can_be_copied():
    model, labels = md.DummyModel(step_ms=0, num_classes=3), torch.tensor([2, 2, 0, 2])
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with torch.autocast("cpu"):
            F.cross_entropy(twin(torch.empty(4, 1)), labels).backward()
        torch.testing.assert_close(twin.bias.grad, 1 / 3 - torch.tensor([1, 0, 3]) / 4)


@pytest.mark.skipif(not torch.backends.openmp.is_available(), reason="this torch has no OpenMP")
def test_the_loss_takes_one_thread_and_then_torch_has_its_threads_back(request):
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    model, images = md.DummyModel(step_ms=0), torch.empty(2, 1)
    loss = (model(images) + model(images)).sum()
    assert torch.get_num_threads() == 1
    loss.backward()
    assert torch.get_num_threads() == 3
    model(images)  # and no backward pass
    assert torch.get_num_threads() == 3
    with torch.no_grad():
        kept = model(images)
    assert (len(kept), torch.get_num_threads()) == (2, 3)


def train_as_rank(folder):
    model_module.time = clock = Clock(lateness=0)
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    model = torch.nn.parallel.DistributedDataParallel(md.DummyModel(step_ms=261, num_classes=4))
    for _ in range(3):
        model.zero_grad()
        F.cross_entropy(model(torch.empty(128, 1)), torch.full((128,), rank)).backward()
    Path(folder, f"{rank}.json").write_text(
        json.dumps([clock.now, model.module.bias.grad.tolist()])
    )
    dist.destroy_process_group()


def test_ranks_share_their_gradients_under_ddp(tmp_path):
    from support.ranks import torchrun  # which the ranks cannot import

    job = torchrun(2, __file__, tmp_path)
    assert job.returncode == 0, job.stderr
    for rank in range(2):
        now, gradient = json.loads((tmp_path / f"{rank}.json").read_text())
        assert now == pytest.approx(100 + 3 * 0.261)
        assert gradient == pytest.approx([-0.25, -0.25, 0.25, 0.25])


def test_measured_times_are_joined_by_straight_lines(delay_file):
    sizes = {32: 40, 8: 16, 16: 20, 64: None}
    path = delay_file(*(step(batch_size=size, step_ms=ms) for size, ms in sizes.items()))
    model = md.DummyModel(model="net", delays=path)
    assert [model.step_ms(size) for size in (0, 4, 8, 10, 24, 32, 64)] == [0, 8, 16, 17, 30, 40, 80]


def test_a_model_may_say_how_it_was_trained(delay_file):
    path = delay_file(
        step(step_ms=1),
        step(optimizer="adam", step_ms=2),
        step(precision="bf16", step_ms=3),
        step(optimizer="adam", precision="bf16", step_ms=4),
        step(gpu="B", precision="bf16"),
        step(gpu="B", precision="fp16"),
    )
    names = ["net", "net/adam", "net/bf16", "net/bf16/adam/224"]
    assert [md.DummyModel("A", model=n, delays=path).step_ms(8) for n in names] == [1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"ambiguous.*net/sgd/bf16/224, net/sgd/fp16/224"):
        md.DummyModel("B", model="net", delays=path)
    with pytest.raises(ValueError, match=r"delays\.json: unknown GPU 'H100'.* are A, B"):
        md.DummyModel("H100", delays=path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "name a GPU.*A100-40GB, B200, H100, H200, L40S, RTXA6000, RTXB6000"),
        ({"gpu": "A100"}, "unknown GPU 'A100'.*A100-40GB"),
        ({"gpu": "H100", "model": "vit_b_16"}, "unknown model 'vit_b_16'.*resnet50"),
        ({"gpu": "L40S", "model": "resnet50/fp16"}, "unknown model"),
        ({"gpu": "H100", "step_ms": 5}, "not both"),
        ({"step_ms": -1}, "step_ms"),
        ({"step_ms": float("nan")}, "step_ms"),
        ({"step_ms": 1, "num_classes": 0}, "num_classes"),
    ],
)
def test_no_time_is_made_up(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        md.DummyModel(**arguments)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"format": None}, "not a delay file"),
        ({"steps": {}}, "no list"),
        ({"steps": [step(), 7]}, 'step 2 needs "gpu"'),
        ({"steps": [step(batch_size=0)]}, 'step 1 needs "batch_size"'),
        ({"steps": [step(step_ms="5")]}, 'step 1 needs "step_ms"'),
        ({"steps": [step(step_ms=float("inf"))]}, 'step 1 needs "step_ms"'),
    ],
)
def test_a_bad_delay_file_is_refused_by_name(delay_file, members, cause):
    with pytest.raises(ValueError, match=rf"delays\.json: .*{cause}"):
        md.DummyModel(delays=delay_file(**members))


if __name__ == "__main__":
    train_as_rank(sys.argv[1])
