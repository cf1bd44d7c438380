"""`minimal-dataset run`, and the report at the end of a program."""

import os
import subprocess
import sys

import pytest

from support.loading import write_folder
from support.ranks import torchrun

SCRIPT = """
import os, sys
assert "torch" not in sys.modules
import torch
from PIL import Image

class Photos(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return Image.open(f"class0/{index:04}.jpg").resize((5, 5)).tobytes()[0], torch.rand(())

def load(rank, **options):
    torch.manual_seed(0)
    print([x.tolist() for xs in torch.utils.data.DataLoader(Photos(), 3, **options) for x in xs])

if __name__ == "__main__":
    print(sys.argv[1:], os.path.basename(sys.path[0]), getattr(sys, "customized", None), flush=True)
    if "spawn" in sys.argv:
        load(0, num_workers=1, multiprocessing_context="spawn")
    elif "ranks" in sys.argv:
        torch.multiprocessing.spawn(load)
    else:
        load(0)
    sys.exit(int("fail" in sys.argv) * 7)
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_folder(tmp_path, 6, 1))
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.customized = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=200)


def run(*words):
    return python("-m", "minimal_dataset", "run", *words)


def test_a_script_with_spawned_workers_gets_its_arguments_batches_and_exit_status():
    words = ["train.py", "spawn", "--json", "--", "-h", "fail"]
    theirs, ours = python(*words), run(*words)
    assert (ours.returncode, ours.stdout) == (7, theirs.stdout)
    assert "True" in ours.stdout
    name, in_c, *_, waited, change = ours.stderr.replace(f"\n{' ' * 13}", " ").splitlines()
    assert name == "minimal-dataset: the loader of Photos (6 samples) at train.py:16"
    assert in_c.startswith("  In C:      Pillow's work, in the longest pass on 6 of 6 images")
    assert waited.endswith("for 2 batches in 1 pass")
    assert change.startswith("  Change:")


def test_ranks_that_a_module_spawns_are_included():
    errors = run("-m", "train", "ranks").stderr
    assert errors.count("gains nothing, since Photos is written in Python") == 1
    assert "In C:      nothing, since Photos is written in Python" in errors


def test_under_torchrun_one_rank_reports():
    job = torchrun(2, "-m", "minimal_dataset", "run", "train.py")
    assert job.returncode == 0, job.stderr
    assert job.stderr.count("Waited:") == job.stderr.count("gains nothing") == 1
