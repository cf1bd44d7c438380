import collections
import itertools
import json

import pytest
import torch

import minimal_dataset as md
from minimal_dataset._metrics import trace
from support.profiling import Slow, disk_with_room_for, train


def read(path, phase):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == phase]


def totals(path):
    counts = collections.Counter()
    for span in read(path, "X"):
        counts[span["name"]] += sum(span["args"].values())
    return counts


@pytest.mark.parametrize("workers", [0, 2])
def test_every_sample_thread_and_queue_of_every_epoch_is_there(small_images, tmp_path, workers):
    path = tmp_path / "new" / "trace.json"
    dataset = md.open(small_images, target_transform=int)
    loader = md.DataLoader(dataset, 8, num_workers=workers, trace=path)
    train(loader), train(loader)
    assert totals(path) == {"fetch": 128, "decode and transform": 128, "python": 128, "wait": 18}
    assert [event["name"] for event in read(path, "i")] == ["epoch 0", "epoch 1"]
    assert {"staging queue", "batch queue"} <= {event["name"] for event in read(path, "C")}

    names = {event["tid"]: event["args"]["name"] for event in read(path, "M")}
    assert {name.split()[0] for name in names.values()} == {
        *("rank", "training", "fetch", "worker", "python")
    }
    spans = sorted((span["tid"], span["ts"], span["dur"]) for span in read(path, "X"))
    assert {thread for thread, _, _ in spans} <= set(names)
    for (thread, start, length), (other, following, _) in itertools.pairwise(spans):
        assert thread != other or start + length <= following + 0.01  # or Perfetto drops one


def test_it_is_whole_json_in_mid_epoch(dataset, tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("an older and longer trace" * 10_000)
    for count, _ in enumerate(md.DataLoader(dataset, 16, trace=path), 1):
        assert totals(path)["decode and transform"] >= 16 * count


def test_each_rank_has_a_file_and_loaders_of_one_rank_share_theirs(dataset, tmp_path):
    path = tmp_path / "trace.json"
    loaders = [md.DataLoader(dataset, 8, rank=r, world_size=4, trace=path) for r in (0, 3, 0)]
    for loader in loaders:
        train(loader)
    assert totals(path)["decode and transform"] == 32
    assert len({span["pid"] for span in read(path, "X")}) == 2
    assert totals(tmp_path / "trace-rank-0003.json")["decode and transform"] == 16


def test_a_foreign_loader_has_its_waits(tmp_path):
    path = tmp_path / "trace.json"
    train(md.monitor(torch.utils.data.DataLoader(Slow(0), 8), trace=path))
    assert totals(path) == {"python": 32, "wait": 5}


@pytest.mark.parametrize("is_disk_full", [True, False])
def test_without_room_it_ends_whole_and_training_goes_on(
    dataset, tmp_path, monkeypatch, is_disk_full
):
    path = tmp_path / "trace.json"
    loader = md.DataLoader(dataset, 2, trace=path)
    train(loader)
    room = path.stat().st_size + 1000
    monkeypatch.setattr(trace, "LARGEST_FILE", 2 * room if is_disk_full else room)
    with disk_with_room_for(room if is_disk_full else 1 << 30):
        with pytest.warns(md.DataWarning, match="the trace ends here"):
            assert len(list(loader)) == 32
        assert len(list(loader)) == 32
    assert path.stat().st_size <= room + 4
    assert totals(path)["decode and transform"] >= 64


def test_a_folder_is_no_trace_file(dataset, tmp_path):
    with pytest.raises(md.StorageError, match="it is a folder; name a file"):
        md.DataLoader(dataset, trace=tmp_path)
