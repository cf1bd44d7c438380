import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torchvision import transforms

from support.loading import write_folder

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
