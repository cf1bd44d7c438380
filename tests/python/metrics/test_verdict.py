"""Each planted slow part takes many times as long as all the rest."""

import zipfile

import pytest
from slow_server import Server

import minimal_dataset as md
from minimal_dataset import _machine
from minimal_dataset import transforms as T
from minimal_dataset._metrics import verdict
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.verdict import judge
from support.profiling import Slow, train, write_noise


def profile(dataset, step_seconds=0.0, batch_size=8, **options):
    loader = md.DataLoader(dataset, batch_size, **options)
    stopwatch = train(loader, step_seconds)
    summary = loader.metrics.summary()
    assert summary["wait_fraction"] == pytest.approx(stopwatch, abs=0.05)
    report = loader.metrics.report().splitlines()
    assert f"waited for data {summary['wait_fraction']:.0%} of the time" in report[0]
    assert len(report) <= 24
    assert max(map(len, report)) <= 80
    return summary


@pytest.fixture(scope="module")
def large_images(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("large"), 32, side=1024)


@pytest.mark.parametrize(("workers", "transform"), [(0, None), (2, Slow(0)), (16, None)])
def test_a_slow_server(small_images, tmp_path, workers, transform):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for path in small_images.glob("*/*"):
            archive.write(path, path.relative_to(small_images))
    with Server(tmp_path) as server:
        dataset = md.open(f"{server.url}/data.zip", target_transform=transform)
        server.delay = 0.25
        summary = profile(dataset, 0.005, num_workers=workers, shuffle=True)
    assert (summary["bottleneck"], summary["cause"]) == ("storage", "storage")
    assert summary["storage"]["blocked"] >= server.delay


@pytest.mark.parametrize("workers", [0, 2, 16])
def test_heavy_decoding(large_images, workers):
    dataset = md.open(large_images, T.Resize(8, T.InterpolationMode.NEAREST))
    assert profile(dataset, 0.001, num_workers=workers)["bottleneck"] == "decode"


def test_a_heavy_transform(small_images):
    dataset = md.open(small_images, image_size=1024)
    assert profile(dataset, batch_size=2, num_workers=2)["bottleneck"] == "transform"


@pytest.mark.parametrize("workers", [0, 2])
def test_a_slow_python_transform(small_images, workers):
    dataset = md.open(small_images, T.Compose([T.ToTensor(), Slow(0.004)]))
    summary = profile(dataset, 0.005, num_workers=workers)
    assert summary["bottleneck"] == "python"
    assert 0.004 * 0.93 < summary["stages"]["python"]["p50"] <= summary["stages"]["python"]["p99"]


@pytest.mark.parametrize("thread_safe", [False, True])
def test_a_slow_python_dataset(thread_safe, monkeypatch):
    monkeypatch.setattr(PassRecord, "queued", lambda _: 0)  # however busy this machine is
    summary = profile(Slow(0.01), num_workers=2, thread_safe=thread_safe)
    assert (summary["bottleneck"], summary["cause"]) == ("python", "workers")


def test_a_slow_model(dataset):
    summary = profile(dataset, 0.06, num_workers=2)
    assert (summary["bottleneck"], summary["cause"]) == ("consumer", "none")
    assert summary["possible_speedup"] == pytest.approx(1 / (1 - summary["wait_fraction"]))
    assert summary["queues"]["batch"]["time_full"] > summary["seconds"] / 2


def test_idle_cores_call_for_more_workers(large_images, monkeypatch):
    monkeypatch.setattr(_machine, "cpu_share", lambda: 3)
    monkeypatch.setattr(verdict, "_MOST", 0)  # however busy this machine is
    summary = profile(md.open(large_images, image_size=8), num_workers=1)
    assert summary["cause"] == "workers"
    assert "num_workers from 1 to 3" in summary["advice"]
    assert summary["possible_speedup"] == 3


@pytest.mark.parametrize("stage", ["decode", "python"])
def test_a_busy_machine_does_not_call_for_more_workers(stage):
    record = PassRecord()
    record.processes, record._queued = {0: 0}, {0: [0, 12 * 10**9]}
    found = judge(summary_of(workers=2, cpu=8, busy=20), record, stage)
    assert found["advice"].startswith("Other threads or processes take the cores")


def summary_of(workers=4, cpu=40.0, busy=40.0, blocked=0.0, full=0.0, first=0.1, **others):
    """Ten seconds on four cores, of which training waited eight."""
    return {
        "seconds": 10.0,
        "wait_fraction": 0.8,
        "first_batch_seconds": first,
        "cores": 4,
        "num_workers": workers,
        "cpu_seconds": {"python": cpu},
        "workers": [{"busy": busy}],
        "queues": {"batch": {"time_full": full}},
        "stages": {"fetch": {"count": 100, "total": 30.0, "mean": 0.3}},
        "storage": {"blocked": blocked, "bytes": 100 << 10, "retries": 2, "starved": 1.0},
        "peak_bytes": 0,
        **others,
    }


@pytest.mark.parametrize(
    ("stage", "figures", "cause", "words", "speedup"),
    [
        ("decode", {}, "cores", "needs about 20 to keep up", 5),
        ("decode", {"workers": 2, "cpu": 20, "busy": 20}, "workers", "from 2 to 4", 2),
        ("decode", {"workers": 0, "cpu": 8, "busy": 8}, "workers", "set it to 4", 5),
        ("decode", {"cpu": 15}, "cores", "loading got 1.5 of 4", 5),
        ("decode", {"cpu": 15, "busy": 15, "full": 5}, "prefetch", "prefetch_factor", 5),
        ("decode", {"wait_fraction": 1.0}, "cores", "It has 4 cores.", None),
        ("storage", {"blocked": 29}, "storage", "1 KB that take 300 ms (2 retries)", 5),
        ("storage", {"blocked": 29, "peak_bytes": 1000}, "memory", "memory_budget", 5),
        ("storage", {"blocked": 1}, "cores", "more cores", 5),
        ("python", {"cpu": 10}, "gil", "1.0 of 4 cores", 5),
        ("python", {"cpu": 1}, "workers", "num_workers above 4", 5),
        ("python", {}, "cores", "explain()", 5),
        ("decode", {"wait_fraction": 0.2, "first": 1.9}, "none", "keeps up", 1.25),
    ],
)
def test_causes_are_told_apart(stage, figures, cause, words, speedup):
    verdict = judge(summary_of(**figures), PassRecord(memory_budget=1000), stage)
    assert verdict["cause"] == cause
    assert words in verdict["advice"]
    assert verdict["possible_speedup"] == pytest.approx(speedup)
