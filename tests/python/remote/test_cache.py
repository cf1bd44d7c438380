"""The disk cache of fetched data."""

import gc
import json
import os
import random
import resource
import signal

import pytest

import minimal_dataset as md
from minimal_dataset.tools import cli
from support import shards
from support.shards import epoch, open_raw, read_all

TARS = "tar/part-{0..2}.tar"
EACH_ALONE = {"shuffle": True, "shuffle_window": None}  # so that there are many small entries
ENTRY = 8192  # what one of those takes


def entries(folder):
    return sorted(folder.glob("data1/*/*-*"))


def taken(folder):
    return sum(-(-path.stat().st_size // 4096) * 4096 for path in entries(folder))


def in_child(work):
    """Returns its process id. It exits with 0 if `work` returns True."""
    if child := os.fork():
        return child
    try:
        os._exit(0 if work() else 1)
    finally:
        os._exit(2)


@pytest.mark.parametrize("format", shards.WRITERS)
def test_a_second_epoch_and_a_second_job_fetch_no_samples(server, samples, tmp_path, format):
    source = f"{server.url}/{format}/part-{{0..2}}.{format}"
    loader = md.DataLoader(open_raw(source, cache_dir=tmp_path), 16, shuffle=True, seed=1)
    first = shards.drain(loader)
    loader.close()
    before = server.totals["bytes"]
    assert sorted(shards.drain(loader)) == sorted(first) == sorted(samples)
    found, traffic = epoch(open_raw(source, cache_dir=tmp_path))
    assert found == samples
    assert traffic["requests"] == 0 < traffic["cache_hits"]
    assert server.totals["bytes"] - before <= 3 * 4096  # opening looks at each file again


def test_images_are_confirmed_once_by_each_job_and_changes_are_seen(
    scratch_server, samples, tmp_path
):
    shards.write_tree(scratch_server.folder, samples[::20])
    paths = sorted(scratch_server.folder.glob("*/*"))
    urls = [f"{scratch_server.url}/{path.parent.name}/{path.name}" for path in paths]
    dataset = open_raw(urls, cache_dir=tmp_path)
    assert epoch(dataset)[0] == samples[::20]
    assert epoch(dataset)[1]["requests"] == 0
    paths[0].write_bytes(samples[1][0])
    dataset = open_raw(urls, cache_dir=tmp_path)
    found, traffic = epoch(dataset)
    assert found == [samples[1], *samples[20::20]]
    assert (traffic["requests"], traffic["bytes"]) == (len(urls), len(samples[1][0]))
    assert epoch(dataset)[1]["requests"] == 0


def test_data_is_kept_only_when_a_folder_or_a_size_was_named(server, tmp_path, monkeypatch):
    source = f"{server.url}/{TARS}"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    read_all(source)
    read_all(source, cache_dir=tmp_path / "none", cache_size=0)
    assert not list(tmp_path.glob("*/data1"))
    read_all(source, cache_size=1 << 30)
    assert entries(tmp_path / "minimal-dataset")
    monkeypatch.setenv("MD_CACHE_DIR", str(tmp_path / "named"))
    read_all(source)
    assert entries(tmp_path / "named")


@pytest.mark.parametrize("where", ["server", "mount"])
def test_a_replaced_file_is_fetched_anew(scratch_server, samples, tmp_path, where):
    source = f"{scratch_server.url if where == 'server' else scratch_server.folder}/a.tar"
    for part in (samples[:20], samples[20:40]):
        shards.write_tar(scratch_server.folder / "a.tar", part)
        dataset = open_raw(source, {"remote": True}, cache_dir=tmp_path)
        assert [epoch(dataset)[1]["cache_hits"] for _ in range(2)] == [0, 1]
        assert epoch(dataset)[0] == part


def test_a_mounted_folder_is_cached_only_on_request(site, samples, tmp_path):
    assert read_all(site / "tree", cache_dir=tmp_path) == samples[::10]
    assert not entries(tmp_path)
    for hits in (0, 24):
        found, traffic = epoch(open_raw(site / "tree", {"remote": True}, cache_dir=tmp_path))
        assert (found, traffic["cache_hits"]) == (samples[::10], hits)


def test_a_file_with_no_version_is_not_kept(server, samples, tmp_path):
    server.respond = lambda request: request.send_file(headers={"ETag": None})
    assert read_all(f"{server.url}/{TARS}", cache_dir=tmp_path) == samples
    assert not entries(tmp_path)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_cache_of_half_the_data_saves_half_of_each_epoch(server, samples, tmp_path, shuffle):
    size = len(samples) // 2 * ENTRY
    order = random.Random(0)
    hits = []
    for _ in range(3):
        dataset = open_raw(f"{server.url}/{TARS}", cache_dir=tmp_path, cache_size=size)
        indices = order.sample(range(240), 240) if shuffle else range(240)
        before = server.totals["requests"]
        assert [dataset[i] for i in indices] == [samples[i] for i in indices]
        hits.append(240 - (server.totals["requests"] - before))
        assert taken(tmp_path) <= size
    assert hits[0] == 0
    assert 110 <= hits[1] == hits[2] <= 120


def test_a_cache_smaller_than_a_block_does_no_harm(server, samples, tmp_path):
    assert read_all(f"{server.url}/{TARS}", cache_dir=tmp_path, cache_size=100_000) == samples
    assert taken(tmp_path) <= 100_000


def test_only_data_that_no_job_has_open_is_evicted(server, tmp_path):
    options = {"cache_dir": tmp_path, "cache_size": 100 * ENTRY}
    first = open_raw(f"{server.url}/tar/part-0.tar", **options)
    epoch(first, **EACH_ALONE)
    group = entries(tmp_path)[0].parent
    foreign = [group / "notes.txt", tmp_path / "data1" / "mine", tmp_path / "mine"]
    for path in foreign:
        path.write_bytes(bytes(100_000))
    (tmp_path / "data1" / ("0" * 16)).symlink_to(group)

    def hits_of_another():
        other = open_raw(f"{server.url}/tar/part-1.tar", **options)
        return [epoch(other, **EACH_ALONE)[1]["cache_hits"] for _ in range(2)][1]

    assert hits_of_another() <= 20
    assert epoch(first, **EACH_ALONE)[1]["requests"] == 0
    del first
    gc.collect()
    assert hits_of_another() == 80
    assert all(path.exists() for path in foreign)


def test_damaged_entries_are_fetched_again_and_mended(server, samples, tmp_path):
    dataset = open_raw(f"{server.url}/tar/part-0.tar", cache_dir=tmp_path)
    expected, _ = epoch(dataset, **EACH_ALONE)
    flipped, cut, empty, swapped, other = [
        path for path in entries(tmp_path) if path.stat().st_size < ENTRY
    ][-5:]
    data = bytearray(flipped.read_bytes())
    data[3000] ^= 1
    flipped.write_bytes(data)
    cut.write_bytes(cut.read_bytes()[:-1])
    empty.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    (tmp_path / "data1/ledger").write_bytes(b"\xff" * 16)
    for requests in (4, 0):
        found, traffic = epoch(dataset, **EACH_ALONE)
        assert (found, traffic["requests"]) == (expected, requests)


def test_jobs_share_a_cache_while_one_is_killed(server, samples, tmp_path):
    size = 150 * ENTRY

    def job(seed, is_killed=False):
        dataset = open_raw(f"{server.url}/{TARS}", cache_dir=tmp_path, cache_size=size)
        loader = md.DataLoader(dataset, 8, seed=seed, **EACH_ALONE)
        if is_killed:
            next(iter(loader))
            os.kill(os.getpid(), signal.SIGKILL)
        return sorted(shards.drain(loader)) == sorted(samples)

    children = [in_child(lambda seed=seed: job(seed, seed == 0)) for seed in range(3)]
    assert [os.waitpid(child, 0)[1] for child in children] == [signal.SIGKILL, 0, 0]
    assert job(3)
    assert 0.9 * size <= taken(tmp_path) <= size
    assert len(list(tmp_path.glob("data1/claims/*"))) == 1


def test_a_disk_that_refuses_writes_does_not_stop_the_epoch(server, samples, tmp_path):
    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        return read_all(f"{server.url}/{TARS}", cache_dir=tmp_path) == samples

    assert os.waitpid(in_child(job), 0)[1] == 0
    assert read_all(f"{server.url}/{TARS}", cache_dir=tmp_path) == samples


def test_a_folder_that_cannot_be_written_warns(server, samples, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(md.DataWarning, match="will not be kept.*Not a directory"):
        assert read_all(f"{server.url}/{TARS}", cache_dir=tmp_path / "file") == samples


def test_the_command_shows_and_clears_it_under_a_running_job(server, samples, tmp_path, capsys):
    def command(*options):
        assert cli.main(["cache", "--cache-dir", str(tmp_path), *options]) == 0
        return capsys.readouterr().out

    dataset = open_raw(f"{server.url}/{TARS}", cache_dir=tmp_path, cache_size=2 << 20 | 1 << 19)
    epoch(dataset)
    foreign = [entries(tmp_path)[0].with_name("notes"), tmp_path / "index" / "mine.index"]
    for path in foreign:
        path.touch()
    shown = json.loads(command("--json"))
    sizes = [path.stat().st_size for path in entries(tmp_path)]
    assert shown["data"] == {"files": len(sizes), "bytes": sum(sizes)}
    assert shown["indexes"]["files"] == 3
    assert "Removed from" in command("--clear")
    assert command().count(" 0 files") == 2
    assert all(path.exists() for path in foreign)
    assert epoch(dataset)[0] == samples
    assert epoch(dataset)[1]["requests"] == 0


@pytest.mark.parametrize("size", [1 << 20, (1 << 20) + 1, (3 << 20) - 1])
def test_entries_that_bypass_the_page_cache_are_whole(scratch_server, tmp_path, size):
    stored = random.Random(size).randbytes(size)
    with md.Writer(scratch_server.folder / "large", "msgpack") as writer:
        writer.write({"blob": stored})
    dataset = md.open(f"{scratch_server.url}/large", fields=["blob"], cache_dir=tmp_path / "cache")
    assert dataset[0] == (stored,)
    loader = md.DataLoader(dataset)
    assert [list(blobs) for (blobs,) in loader] == [[stored]]
    traffic = loader.metrics.summary()["storage"]
    assert traffic["requests"] == 0 < traffic["cache_hits"]
