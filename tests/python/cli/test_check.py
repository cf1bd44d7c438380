"""`minimal-dataset check`."""

import json
import sys
from types import SimpleNamespace

import pytest
import torch

from minimal_dataset.tools import cli, comparing
from support.loading import write_blocks, write_folder

MODULE = """
import os, traceback, torch, torchvision
from torchvision.transforms import v2

steps = [v2.RandomResizedCrop(8), v2.ColorJitter(0.5), v2.ToImage(), v2.ToDtype(torch.float32)]
stock = torchvision.datasets.ImageFolder("photos", v2.Compose(steps))

class Own(torchvision.datasets.ImageFolder):
    pass

def loader():
    own = Own("photos", v2.Compose(steps))
    return torch.utils.data.DataLoader(own, 5, collate_fn=lambda batch: {"batch": batch})

unseeded = Own("photos", v2.Compose(steps), lambda label: os.urandom(4))
sees_us = Own("photos", v2.Compose(steps), lambda label: len(traceback.extract_stack()))
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_folder(tmp_path / "photos", 12)
    write_blocks(tmp_path / "a.parquet", 12)
    (tmp_path / "checked.py").write_text(MODULE)

    def run(*words):
        status = cli.main(["check", *words, "--workers=1"])
        return status, "".join(capsys.readouterr())

    yield run
    sys.modules.pop("checked", None)


@pytest.mark.parametrize("source", ["photos", "a.parquet", "checked:stock"])
def test_random_steps_in_c_are_left_out_of_the_comparison(check, source):
    status, text = check(source, "--size=8")
    assert status == 0
    assert text.count("samples/s") == 2
    assert "without the random steps" in text


def test_a_python_dataset_is_identical(check):
    assert check("checked.py:loader")[1].endswith("identical\n")
    facts = json.loads(check("checked.py:loader", "--json")[1])
    assert facts["agree"] is True
    assert min(facts["ours"], facts["torch"]) > 0


def test_a_difference_is_found_unless_it_is_the_datasets_own(check):
    status, text = check("checked:sees_us")
    assert (status, text.split()[-1]) == (1, "DIFFERENT")
    assert "two runs of torch's loader differ" in check("checked:unseeded")[1]


@pytest.mark.parametrize(("name", "cause"), [("nope", "nothing named"), ("os", "not a dataset")])
def test_a_wrong_name_is_explained(check, name, cause):
    status, text = check(f"checked:{name}")
    assert status == 2
    assert cause in text


def test_differences_are_measured_in_levels():
    image = torch.arange(256.0).view(1, 16, 16) / 255
    boxes, mask = torch.full((2, 5, 4), 500.0), torch.zeros(2, 8, 8, dtype=torch.uint8)

    def levels(*changed):
        batches = ([SimpleNamespace(parts=parts)] for parts in ((image, boxes, mask, "a"), changed))
        return comparing.difference(*batches)

    assert levels(image.numpy(), boxes, mask, "a") == 0
    assert levels(image.flip(2), boxes, mask, "a") == pytest.approx(15)
    for other in ((boxes + 1, mask, "a"), (boxes, mask + 1, "a"), (boxes, mask, "b"), (boxes,)):
        assert levels(image, *other) == float("inf")
