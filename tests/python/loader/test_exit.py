"""What is still running when the interpreter ends."""

import json
import subprocess

import pytest

from support.loading import start_python, write_folder

# A module that something else holds is emptied last of all, after ours.
LINGER = "import sys; sys.kept = sys.modules['__main__']"
ENDINGS = pytest.mark.parametrize("first_line", ["import sys", LINGER], ids=["usual", "late"])


def errors_of(first_line, program, *arguments):
    lines = [first_line, "import torch, minimal_dataset as md", *program]
    child = start_python("\n".join(lines), *arguments, stderr=subprocess.PIPE)
    errors = child.communicate(timeout=120)[1]
    assert child.returncode == 0, errors
    return errors


@ENDINGS
def test_passes_that_are_left_running_end_quietly_and_write_their_metrics(tmp_path, first_line):
    program = [
        "dataset = md.open(sys.argv[1], image_size=(8, 8))",
        "running = [iter(loader) for loader in (",
        "    md.DataLoader(dataset, 2, metrics_dir=sys.argv[2] + '/c'),",
        "    md.DataLoader(dataset, 2, collate_fn=list, metrics_dir=sys.argv[2] + '/threads'),",
        "    md.DataLoader(range(20), 2, num_workers=1, metrics_dir=sys.argv[2] + '/processes'),",
        "    md.monitor([torch.ones(2)] * 9, metrics_dir=sys.argv[2] + '/monitor'),",
        ")]",
        "kept = [next(batches) for batches in running for _ in range(3)]",
        "logits = md.DummyModel(step_ms=1)(torch.ones(2, 3))",
    ]
    images = write_folder(tmp_path / "data", 20)
    assert errors_of(first_line, program, images, tmp_path) == ""
    for name in ("c", "threads", "processes", "monitor"):
        (path,) = (tmp_path / name).iterdir()
        assert json.loads(path.read_text())["samples"] == 6


@ENDINGS
def test_a_writer_that_is_left_open_says_that_nothing_was_stored(tmp_path, first_line):
    program = ["writer = md.Writer(sys.argv[1])", "writer.write({'n': 1})"]
    errors = errors_of(first_line, program, tmp_path / "data")
    assert "never closed, so nothing was stored" in errors
    assert "Traceback" not in errors
    assert list(tmp_path.iterdir()) == []
