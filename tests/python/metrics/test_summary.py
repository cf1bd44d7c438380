import itertools
import json
import pickle
import threading
import time

import pytest

import minimal_dataset as md
from minimal_dataset._metrics.timeline import Mark, Timeline
from support.profiling import Slow, disk_with_room_for, train, write_noise


def test_before_any_pass_everything_is_zero(dataset):
    metrics = md.DataLoader(dataset).metrics
    summary = json.loads(json.dumps(metrics.summary(), allow_nan=False))
    assert (summary["samples"], summary["wait_fraction"], summary["bad_samples"]) == (0, 0, [])
    assert metrics.report() == "No batch has been delivered yet."


@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize("python_step", [None, Slow(0)])
def test_counts_are_those_of_the_last_pass(small_images, workers, python_step):
    dataset = md.open(small_images, target_transform=python_step)
    loader = md.DataLoader(dataset, 10, num_workers=workers)
    for epoch in range(2):
        train(loader)
        summary = loader.metrics.summary()
        assert summary == json.loads(json.dumps(summary, allow_nan=False))
        assert (summary["epoch"], summary["samples"], summary["batches"]) == (epoch, 64, 7)
        counts = {name: stage["count"] for name, stage in summary["stages"].items()}
        assert (counts["decode"], counts["transform"]) == (64, 64)
        assert counts["python"] == (64 if python_step else 0)
        files = small_images.glob("*/*")
        assert summary["storage"]["bytes"] == sum(path.stat().st_size for path in files)
        assert len(loader.metrics.workers) == max(workers, 1)
        assert sum(worker.samples for worker in loader.metrics.workers) == 64
        assert summary["samples_per_second"] == pytest.approx(64 / summary["seconds"])
    time.sleep(0.01)
    assert loader.metrics.summary() == summary


def test_the_clock_stops_at_the_last_batch_of_a_loop_that_never_asks_for_the_end(dataset):
    loader = md.DataLoader(dataset, 32)
    batches = iter(loader)
    next(batches), next(batches)
    seconds = loader.metrics.summary()["seconds"]
    time.sleep(0.01)
    assert loader.metrics.summary()["seconds"] == seconds


def test_another_thread_reads_them_in_mid_epoch(dataset):
    loader, seen, is_over = md.DataLoader(dataset, 2, num_workers=2), [], threading.Event()

    def watch():
        while not is_over.wait(0.0005):
            seen.append((loader.metrics.summary(), loader.metrics.report()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    train(loader, 0.004)
    assert watcher.is_alive()
    is_over.set()
    watcher.join()
    samples = [summary["samples"] for summary, _ in seen]
    assert samples == sorted(samples)
    assert any(0 < count < 64 for count in samples)
    assert all(0 <= summary["wait_fraction"] <= 1 for summary, _ in seen)


def test_a_timeline_stays_small_and_keeps_its_means():
    timeline, millisecond = Timeline(), 10**6

    def mark(now):  # it waits for all of the first 500 s, and for none of the rest
        return Mark(now, now // millisecond, min(now, 500_000 * millisecond), 7.0 * now, 0.0)

    for now in range(0, 10**6 * millisecond, 5 * millisecond):
        if now >= timeline.due:
            timeline.add(mark(now))
    intervals = timeline.intervals(mark(10**6 * millisecond))
    assert 60 <= len(intervals["seconds"]) <= 129
    assert max(b - a for a, b in itertools.pairwise([0, *intervals["seconds"]])) < 1000 / 30
    assert set(intervals["staging"]) == {7}
    assert (intervals["wait_fraction"][0], intervals["wait_fraction"][-1]) == (1, 0)


def test_bad_samples_are_listed_and_cannot_command_the_terminal(tmp_path):
    write_noise(tmp_path, 8)
    for number in range(5):
        (tmp_path / "noise" / f"\x1b[2J\n{number}.jpg").write_text("<html>")
    loader = md.DataLoader(md.open(tmp_path), 4, on_error="replace")
    with pytest.warns(md.DataWarning):
        train(loader)
    bad = loader.metrics.summary()["bad_samples"]
    assert [sample["index"] for sample in bad] == [0, 1, 2, 3, 4]
    assert set(bad[0]) == {"index", "key", "file", "cause"}
    lines = loader.metrics.report().splitlines()
    assert all(map(str.isprintable, lines))
    assert "\\x1b[2J\\n0.jpg" in lines[-3]
    assert len(lines) <= 24


def test_metrics_dir_gets_a_file_for_each_epoch_and_rank(dataset, tmp_path):
    folder = tmp_path / "new" / "metrics"
    for rank in range(2):
        loader = md.DataLoader(dataset, 8, rank=rank, world_size=2, metrics_dir=folder)
        loader = pickle.loads(pickle.dumps(loader))
        train(loader), train(loader)
    names = [f"epoch-000{epoch}-rank-000{rank}.json" for epoch in range(2) for rank in range(2)]
    assert sorted(path.name for path in folder.iterdir()) == names
    assert json.loads((folder / names[-1]).read_text()) == loader.metrics.summary()


def test_two_loaders_with_one_metrics_dir_are_told(dataset, tmp_path):
    training, validation = (md.DataLoader(dataset, 64, metrics_dir=tmp_path) for _ in range(2))
    train(training)
    with pytest.warns(md.DataWarning, match="give each its own metrics_dir"):
        train(validation)


@pytest.mark.parametrize("argument", ["metrics_dir", "trace"])
@pytest.mark.parametrize("wrap", [md.DataLoader, md.monitor])
def test_an_unwritable_path_fails_before_the_first_batch(tmp_path, argument, wrap):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(md.StorageError, match=r"file/x: .* a file is in the way"):
        wrap([1, 2], **{argument: tmp_path / "file" / "x"})
    with disk_with_room_for(0), pytest.raises(md.StorageError, match="cannot be written there"):
        wrap([1, 2], **{argument: tmp_path / "x"})
    with pytest.raises(ValueError, match="only be written to a local path"):
        wrap([1, 2], **{argument: "s3://bucket/x"})
    assert (tmp_path / "file").read_text() == "kept"


def test_a_disk_that_fills_warns_once_and_training_goes_on(dataset, tmp_path):
    loader = md.DataLoader(dataset, 8, metrics_dir=tmp_path)
    with disk_with_room_for(100):
        with pytest.warns(md.DataWarning, match="epoch-0000-rank-0000.json.*goes on"):
            assert len(list(loader)) == 8
        assert len(list(loader)) == 8
    train(loader)
    assert [path.name for path in tmp_path.iterdir()] == ["epoch-0002-rank-0000.json"]
