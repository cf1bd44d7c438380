import json

import pytest
import torch
import torchvision

import minimal_dataset as md
from minimal_dataset.tools.cli import main

QUICK = ["--image-size=16", "--warmup=1", "--steps=2", "--device=cpu", "--models=resnet18"]


class Small(torch.nn.Linear):
    """Stands in for torchvision's models, and fails at the batch sizes that a test names."""

    def __init__(self, calls, faults):
        super().__init__(3, 1000)
        self.calls, self.faults = calls, faults

    def forward(self, images):
        logits = super().forward(images.mean((2, 3)))
        self.calls.append((len(images), logits.dtype))
        if len(images) in self.faults:
            self.faults[len(images)]()
        return logits


@pytest.fixture
def faults():
    return {}


@pytest.fixture
def calls(monkeypatch, faults):
    calls = []
    monkeypatch.setattr(torchvision.models, "get_model", lambda *_, **__: Small(calls, faults))
    return calls


@pytest.fixture
def path(tmp_path):
    return tmp_path / "delays.json"


def calibrate(path, *options):
    return main(["calibrate", str(path), *QUICK, "--optimizers=sgd", *map(str, options)])


def times(path):
    return {step["batch_size"]: step["step_ms"] for step in json.loads(path.read_text())["steps"]}


def test_a_real_model_is_measured_for_dummy_model(path, capsys):
    assert calibrate(path, "--batch-sizes=2", "--json") == 0
    assert json.loads(capsys.readouterr().out) == json.loads(path.read_text())
    assert md.DummyModel("cpu", model="resnet18", delays=path).step_ms(2) == times(path)[2] > 0


def test_each_way_is_warmed_up_and_then_timed(path, calls, capsys):
    options = ["--optimizers=sgd,adam", "--precisions=fp32,bf16,fp16", "--batch-sizes=4,4"]
    assert calibrate(path, *options, "--name=My GPU") == 0
    kinds = [torch.float32, torch.bfloat16, torch.float16]
    assert calls == [(4, kind) for kind in kinds * 2 for _ in range(3)]
    assert "My GPU  resnet18/adam/bf16/16" in capsys.readouterr().out


def test_it_goes_on_past_a_lack_of_memory(path, calls, faults, capsys):
    faults[4] = lambda: torch.empty(1 << 60, dtype=torch.uint8)
    assert calibrate(path, "--batch-sizes=8,4,2", "--models=resnet18,swin_t") == 0
    assert [size for size, _ in calls] == [2] * 6 + [4] * 2
    assert [size for size, step_ms in times(path).items() if step_ms is None] == [4, 8]
    assert capsys.readouterr().out.count("no memory") == 4


def test_it_resumes_after_an_interruption(path, calls, faults):
    def interrupt():
        raise KeyboardInterrupt

    faults[4] = interrupt
    assert calibrate(path, "--batch-sizes=2,4") == 130
    before = times(path)
    faults.clear()
    calls.clear()
    assert calibrate(path, "--batch-sizes=2,4") == 0
    assert (list(before), times(path)[2], {size for size, _ in calls}) == ([2], before[2], {4})
    assert list(path.parent.iterdir()) == [path]


def test_files_are_merged_and_a_later_time_wins(tmp_path, path, calls, faults):
    files = [tmp_path / f"{name}.json" for name in "abc"]
    calibrate(files[0], "--batch-sizes=2,4", "--name=A")
    calibrate(files[1], "--batch-sizes=2", "--name=B")
    faults[4] = lambda: torch.empty(1 << 60, dtype=torch.uint8)
    calibrate(files[2], "--batch-sizes=2,4", "--name=A")
    calls.clear()
    assert calibrate(path, "--merge", *files) == 0
    a, b = (md.DummyModel(gpu, model="resnet18", delays=path) for gpu in "AB")
    expected = [times(files[2])[2], times(files[0])[4], times(files[1])[2]]
    assert ([a.step_ms(2), a.step_ms(4), b.step_ms(2)], calls) == (expected, [])


@pytest.mark.parametrize(
    ("name", "option", "cause"),
    [
        ("new.json", "--models=resnet5", "unknown model 'resnet5'; torchvision has"),
        ("new.json", "--device=abacus", "the device 'abacus' cannot be used"),
        ("new.json", "--name=", "--name must be"),
        ("new.json", "--merge=absent.json", "absent.json"),
        ("absent/new.json", "--steps=1", "absent/new.json"),
        ("notes.txt", "--steps=1", "notes.txt: it is not a delay file"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(tmp_path, calls, capsys, name, option, cause):
    (tmp_path / "notes.txt").write_text("mine")
    assert calibrate(tmp_path / name, option) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert ([file.read_text() for file in tmp_path.iterdir()], calls) == (["mine"], [])
