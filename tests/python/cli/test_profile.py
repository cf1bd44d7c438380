import json
import sys
import types

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from slow_server import Server

import minimal_dataset as md
from support.profiling import Page, Slow, command, refusal, train, write_noise

QUICK = ("--batch-size=4", "--size=8", "--seconds=0.05")
HOSTILE = "\"'><img src=x onerror=alert(1)><script>&amp;"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("images"), 16)


def test_it_says_how_many_gpus_can_be_fed(images, capsys):
    status, output, _ = command(capsys, "profile", images, *QUICK, "--gpu=L40S", "--json")
    facts = json.loads(output)
    rate, capacity = 256 / 0.663, facts["capacity"]
    assert status == 0
    assert facts["gpu_samples_per_second"] == pytest.approx(rate)
    assert facts["gpus_fed"] == pytest.approx(capacity["samples_per_second"] / rate)
    assert facts["cores_per_gpu"] == pytest.approx(capacity["cpu_seconds_per_sample"] * rate)
    summary = facts["summary"]
    own = summary["seconds"] * (1 - summary["wait_fraction"])
    assert own >= 0.95 * (summary["samples"] - 4) / rate  # the model did take its steps


def test_your_own_transform_can_be_blamed(images, tmp_path, monkeypatch, capsys):
    (tmp_path / "my_steps.py").write_text(
        "from minimal_dataset import transforms as T\n"
        "from support.profiling import Slow\n"
        "slow = T.Compose([T.ToTensor(), Slow(0.01)])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    options = ("--transform=my_steps:slow", "--step-ms=1", "--workers=1")
    _, output, _ = command(capsys, "profile", images, *QUICK, *options)
    assert output.splitlines()[0].endswith("because of Python code.")
    assert "could feed 0.0" in " ".join(output.split())


def test_the_model_takes_a_step_for_the_samples_and_not_the_views(images, monkeypatch, capsys):
    views, sizes = md.transforms.Views(*[md.transforms.ToTensor()] * 3), set()
    monkeypatch.setitem(sys.modules, "my_views", types.SimpleNamespace(views=views))
    monkeypatch.setattr(md.DummyModel, "step_ms", lambda _, size: sizes.add(size) or 1.0)
    options = ("--transform=my_views:views", "--gpu=H100")
    assert command(capsys, "profile", images, *QUICK, *options)[0] == 0
    assert sizes == {4}


def test_a_slow_server_is_blamed_in_both_runs(images, tmp_path, capsys):
    md.pack(images, tmp_path / "packed")
    (shard,) = tmp_path.glob("packed/*.parquet")
    with Server(shard.parent, delay=0.1) as server:
        source = f"{server.url}/{shard.name}"
        facts = json.loads(command(capsys, "profile", source, *QUICK, "--step-ms=1", "--json")[1])
    assert facts["summary"]["bottleneck"] == facts["capacity"]["bottleneck"] == "storage"


def test_names_and_labels_stay_text(tmp_path, capsys):
    root = write_noise(tmp_path / f"{HOSTILE}\x1b", 5, name=HOSTILE + "{}.jpg", folder=HOSTILE)
    (root / HOSTILE / f"{HOSTILE}\udcff.jpg").write_text("<html>")
    path, trace = tmp_path / "new" / "page.html", tmp_path / "trace.json"
    status, output, errors = command(
        capsys, "profile", root, *QUICK, "--html", path, "--trace", trace
    )
    page = Page(path.read_text())
    assert status == 0
    assert output.endswith(f"Page: {path}\n")
    assert "\x1b" not in output + errors
    assert len(errors.splitlines()) == 1
    assert "Bad samples: 1 of 1" in page.texts
    assert "script" not in page.tags
    assert [image.size for image in page.images] == [(8, 8)] * 6
    assert {HOSTILE, f"{HOSTILE}/{HOSTILE}3.jpg"} <= set(page.texts)
    assert json.loads(trace.read_text())["traceEvents"]


@pytest.mark.parametrize("kind", ["text", "unlabelled", "given labels"])
def test_data_of_other_shapes(images, tmp_path, capsys, kind):
    image = next(images.glob("*/*")).read_bytes()
    columns = {"words": ["a", "b"]} if kind == "text" else {"image": [image] * 2}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    (tmp_path / "labels.csv").write_text("key,label\n0,cat\n1,dog\n")
    options = ["--labels", tmp_path / "labels.csv"] * (kind == "given labels")
    options += ["--html", tmp_path / "page.html", "--step-ms=1"]
    assert command(capsys, "profile", tmp_path / "data.parquet", *QUICK, *options)[0] == 0
    page = Page((tmp_path / "page.html").read_text())
    assert len(page.images) == (0 if kind == "text" else 2)
    assert ("dog" in page.texts) == (kind == "given labels")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--gpu=H1000"], "the known GPUs are"),
        (["--gpu=H100", "--step-ms=3"], "not allowed with"),
        (["--step-ms=nan"], "not a positive number"),
        (["--batch-size=0"], "not a positive integer"),
        (["--transform=blur"], "use train, eval, resize, flip or MODULE:NAME"),
        (["--transform=json:nothing"], "json has nothing named 'nothing'"),
        (["--transform=no_such_module:x"], "no_such_module"),
        (["--max-samples=0"], "no sample"),
        (["--epoch=1"], "needs a metrics_dir"),
        (["--html=."], "it is a folder"),
    ],
)
def test_a_mistake_is_one_line(images, capsys, options, words):
    assert words in refusal(capsys, "profile", images, *options)


@pytest.fixture
def job(images, tmp_path):
    """Rank 1 is slow, and has not finished the second epoch."""
    for rank in range(3):
        dataset = md.open(images, target_transform=Slow(0.04 if rank == 1 else 0))
        options = {"rank": rank, "world_size": 3, "num_workers": 1, "metrics_dir": tmp_path / "job"}
        loader = md.DataLoader(dataset, 2, **options)
        for _ in range(1 if rank == 1 else 2):
            train(loader, 0.02)
    return tmp_path / "job"


def test_a_metrics_dir_is_summed_up(job, tmp_path, capsys):
    _, output, _ = command(capsys, "profile", job, "--html", tmp_path / "page.html")
    assert output.startswith("Rank 1 is the slowest of 3. In epoch 0 they took 18 samples")
    assert "because of Python code" in output
    assert "Ranks" in Page((tmp_path / "page.html").read_text()).texts
    facts = json.loads(command(capsys, "profile", job, "--epoch=1", "--json")[1])
    assert (facts["samples"], facts["missing_ranks"]) == (12, [1])
    assert "no epoch 7; it has 0 to 1" in refusal(capsys, "profile", job, "--epoch=7")
    assert "--gpu needs data" in refusal(capsys, "profile", job, "--gpu=H100")


def test_a_damaged_summary_is_named(job, capsys):
    path = job / "epoch-0000-rank-0001.json"
    good = json.loads(path.read_text())
    changes = [{"seconds": 0}, {"stages": {}}, {"samples": "9"}, {"workers": [1]}, {"version": 2}]
    changes += [{"bottleneck": "x"}, {"timeline": good["timeline"] | {"batch": []}}]
    for text in ["", "[]", '{"version": 1', *(json.dumps(good | one) for one in changes)]:
        path.write_text(text)
        assert path.name in refusal(capsys, "profile", job)
