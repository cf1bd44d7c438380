import csv
import json
import os
import signal
import sys
import types

import pytest
from PIL import Image

import minimal_dataset as md
from minimal_dataset.tools import memory
from minimal_dataset.tools.sweep import plot, results, trial
from minimal_dataset.tools.sweep.trial import Figures, Setting
from minimal_dataset.tools.timing import Stopwatch, Timing
from support.profiling import Slow, command, refusal, write_noise


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("images"), 16)


@pytest.fixture
def sweep(images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ("sweep", images, "--size=8", "--seconds=0.02", "--batch-sizes=2,4", "--workers=2")


@pytest.fixture
def trials(monkeypatch):
    """Stands in for the timing, and lists the settings at which our loader was tried."""
    settings = []

    def measure(start, dataset, setting, seconds):
        settings.extend([setting] * (start is trial.start_ours))
        return Figures(100.0 * setting.batch_size if start is trial.start_ours else 50.0, 1, 2, 3)

    monkeypatch.setattr(trial, "measure", measure)
    monkeypatch.setattr(plot, "is_possible", lambda: False)
    return settings


def read_rows():
    with open("sweep.csv") as file:
        return list(csv.DictReader(file))


def test_it_measures_writes_and_draws(sweep, capsys):
    status, output, errors = command(capsys, *sweep)
    assert (status, errors) == (0, "")
    assert "Use num_workers=2 and a batch_size from" in output
    rows = read_rows()
    assert [(row["batch_size"], row["workers"]) for row in rows] == [("2", "2"), ("4", "2")]
    for row in rows:
        assert (row["torch_dataset"], row["note"]) == ("ImageFolder", "")
        assert all(float(row[p + name]) > 0 for name in Figures._fields for p in ("", "torch_"))
        ratio = float(row["samples_per_second"]) / float(row["torch_samples_per_second"])
        assert float(row["speedup"]) == pytest.approx(ratio, rel=0.01)
    assert Image.open("sweep.png").size == (1000, 700)


@pytest.mark.parametrize("name", ["Pillow", "ours"])
def test_torch_reads_other_formats_too(sweep, tmp_path, monkeypatch, capsys, name):
    md.pack(sweep[1], tmp_path / "packed", "tar")
    monkeypatch.setattr(plot, "is_possible", lambda: False)
    if name == "ours":
        monkeypatch.setitem(sys.modules, "torchvision", None)
    _, output, _ = command(capsys, "sweep", "packed", *sweep[2:], "--batch-sizes=4", "--json")
    facts = json.loads(output)
    assert facts["torch_dataset"] == name
    assert facts["rows"][0]["speedup"] > 0


def test_by_default_it_has_54_settings_and_goes_on_where_it_stopped(sweep, trials, capsys):
    assert "53 settings to go" in command(capsys, *sweep[:4], "--time-limit=1e-9")[1]
    output = command(capsys, *sweep[:4])[1]
    assert command(capsys, *sweep[:4])[1] == output
    assert trials == [(4 << i, 1 << j) for i in range(9) for j in range(6)]
    assert "Use num_workers=1 and a batch_size from 1024" in output
    assert "plots need matplotlib" in output
    assert len(read_rows()) == 54


def test_another_sweeps_file_and_other_files_are_kept(sweep, trials, tmp_path, capsys):
    command(capsys, *sweep)
    before = read_rows()
    assert "another --transform" in refusal(capsys, *sweep, "--transform=eval")
    assert "other data" in refusal(capsys, *sweep, "--max-samples=8")
    assert read_rows() == before
    for text in ("my,own\n1,2\n", (tmp_path / "sweep.csv").read_text()[:-50]):
        (tmp_path / "other.csv").write_text(text)
        assert "not a sweep's file" in refusal(capsys, *sweep, "--output=other.csv")
        assert (tmp_path / "other.csv").read_text() == text
    assert "plots need matplotlib" in refusal(capsys, *sweep, "--plot=a.png")
    assert "not a positive integer" in refusal(capsys, *sweep, "--workers=1,,2")


def test_what_would_not_fit_in_memory_is_left_for_later(sweep, trials, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(memory, "free_bytes", lambda is_shared: 15_000 if is_shared else 1e9)
        assert "torch was left out: it may need 18.2 KB" in command(capsys, *sweep)[1]
    assert [row["speedup"] for row in read_rows()] == ["4.0", ""]
    command(capsys, *sweep)
    assert [row["speedup"] for row in read_rows()] == ["4.0", "8.0"]


def test_the_cheapest_setting_near_the_best_is_recommended():
    speeds = {(8, 1): 90, (16, 2): 94, (32, 2): 96, (64, 2): 97, (8, 4): 100}
    rows = [results.Row(Setting(*s), Figures(v, 0, 0, 0), None) for s, v in speeds.items()]
    assert results.recommend(rows).setting == (32, 2)


class Greedy(Slow):
    """Each process that reads it holds 40 MB more."""

    held = b""

    def __getitem__(self, index):
        self.held = self.held or b"x" * (40 << 20)
        return self(index), 0


def test_a_trial_counts_the_work_and_memory_of_all_its_processes():
    figures = trial.measure(trial.start_torch, Greedy(0.02), Setting(2, 2), 0.01)
    assert figures.samples_per_second <= 2 / 0.02
    assert figures.memory_mb >= 70
    assert figures.cpu_us_per_sample > 0


@pytest.mark.parametrize("start", [trial.start_ours, trial.start_torch])
def test_a_trial_counts_samples_and_not_views(images, monkeypatch, start):
    def one_batch_a_second(watch, batches, size_of):
        return Timing(size_of(next(batches)), 1, 1, 1, 1)

    monkeypatch.setattr(Stopwatch, "time", one_batch_a_second)
    dataset = md.open(images, md.transforms.Views(*[md.transforms.ToTensor()] * 3))
    assert trial.measure(start, dataset, Setting(8, 1), 10).samples_per_second == 8


def test_every_view_counts_towards_the_memory_needed(sweep, trials, monkeypatch, capsys):
    views = md.transforms.Views(*[md.transforms.ToTensor()] * 3)
    monkeypatch.setitem(sys.modules, "my_views", types.SimpleNamespace(views=views))
    monkeypatch.setattr(memory, "free_bytes", lambda is_shared: 1)
    output = command(capsys, *sweep, "--transform=my_views:views", "--batch-sizes=2")[1]
    assert "ours was left out: it may need 90.1 KB" in output  # 5 x 2 x (3 x 3,072 + 8)


class Fatal(Slow):
    def __getitem__(self, index):
        if self.seconds:
            raise KeyError("mine")
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(("dataset", "words"), [(Fatal(1), "KeyError"), (Fatal(0), "killed")])
def test_a_trial_that_fails_says_why(dataset, words):
    with pytest.raises(trial.TrialError, match=words):
        trial.measure(trial.start_ours, dataset, Setting(2, 0), 0.01)
