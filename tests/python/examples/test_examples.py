import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torchvision import transforms

from support.archives import make_tar
from support.loading import jpeg, write_folder
from support.ranks import torchrun

ROOT = Path(__file__).parents[3]


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)


def test_the_demo_learns_its_shapes(tmp_path):
    page = tmp_path / "demo.html"
    demo = run(sys.executable, ROOT / "examples/demo.py", "--page", page)
    assert demo.returncode == 0, demo.stderr
    assert max(map(int, re.findall(r"(\d+)% of [\d,]+ training images", demo.stdout))) > 60
    assert "Training waited for data" in demo.stdout
    assert demo.stdout.endswith(f"Page: {page}\n")
    assert "circle" in page.read_text()


@pytest.mark.parametrize(("name", "drawn"), [("detection", "box"), ("segmentation", "mask")])
def test_the_loss_falls_with_boxes_and_with_masks(tmp_path, name, drawn):
    page = tmp_path / "page.html"
    example = run(sys.executable, ROOT / f"examples/{name}.py", "--page", page)
    assert example.returncode == 0, example.stderr
    first, *_, last = map(float, re.findall(r"loss ([\d.]+)", example.stdout))
    assert last < 0.8 * first
    assert f'class="{drawn}"' in page.read_text()


def test_the_c_example_finds_torchvisions_mean_colour(tmp_path):
    program = ROOT / "build/c/mean_colour"
    if not program.exists():
        pytest.skip("`make test-c` builds the C example")
    transform = transforms.Compose([transforms.Resize((64, 64)), transforms.PILToTensor()])
    theirs = torchvision.datasets.ImageFolder(write_folder(tmp_path, 130), transform)
    expected = torch.stack([image for image, _ in theirs]).double().mean((0, 2, 3)).tolist()
    printed = list(map(float, re.findall(r"[\d.]+", run(program, tmp_path).stdout)))
    assert printed == pytest.approx([130, *expected], abs=0.05)
    assert "nowhere" in run(program, tmp_path / "nowhere").stderr


def test_image_and_text_pairs_are_filtered_and_weighted_on_two_ranks(tmp_path):
    for name, count in (("web", 40), ("curated", 6)):
        files = {}
        for i in range(count):
            files |= {f"{i}.jpg": jpeg(i), f"{i}.txt": b"a caption"}
            files |= {f"{i}.json": b'{"similarity": %.2f}' % (i / 100)} if name == "web" else {}
        make_tar(tmp_path / f"{name}.tar", files)
    tars = (tmp_path / "web.tar", tmp_path / "curated.tar")
    job = torchrun(2, ROOT / "examples/image_text.py", *tars, "--samples=32", "--batch-size=4")
    assert job.returncode == 0, job.stderr
    line = "[24, 8] samples of the sources, shaped [[3, 224, 224], [77]]"
    assert job.stdout.splitlines()[:2] == [f"epoch 0: {line}", f"epoch 1: {line}"]
    assert "75.0%, from 11 samples selected from 40" in job.stdout


def test_bucketed_captions_have_their_crops_on_two_ranks(tmp_path):
    sizes = [(64, 64), (200, 50), (64, 320)] * 8
    for i, (height, width) in enumerate(sizes):
        (tmp_path / f"{i}.jpg").write_bytes(jpeg(i, (width, height)))
        (tmp_path / f"{i}.txt").write_text(str(i))
    job = torchrun(2, ROOT / "examples/buckets.py", tmp_path, "--side=64", "--batch-size=2")
    assert job.returncode == 0, job.stderr
    steps = [ast.literal_eval(line.partition(": ")[2]) for line in job.stdout.splitlines()]
    assert len(steps) == 6
    buckets = {(64, 64): [64, 64], (200, 50): [128, 32], (64, 320): [32, 128]}
    for first, second in steps:
        size = sizes[int(first["caption"])]
        assert first["caption"] != second["caption"]
        for height, width, top, left, *target in (first["time_ids"], second["time_ids"]):
            assert ((height, width), top, target) == (size, 0, buckets[size])
            assert 0 <= left <= (32 if size == (64, 320) else 0)
    assert any(rank["time_ids"][3] for step in steps for rank in step)
