"""Schemes that go through fsspec, against OpenSSH and an emulator of Google Cloud Storage."""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading

import fsspec
import psutil
import pytest
import torch

import minimal_dataset as md
from minimal_dataset._data.sources import expand
from minimal_dataset._remote import filesystem
from minimal_dataset._remote.options import Access
from support import shards
from support.loading import start_python
from support.servers import GoogleStorage, Sshd, relay
from support.shards import epoch, open_raw, read_all


class Store:
    """A copy of the site at `url`, and a client that is not ours."""

    def __init__(self, server, url, scratch):
        self.url, self.scratch, self.options = url, scratch, server.options
        self.system = fsspec.url_to_fs(url, **self.options, skip_instance_cache=True)[0]

    def path(self, url):
        self.system.invalidate_cache()
        return self.system._strip_protocol(url)

    def files(self, url):
        path = self.path(url)
        return {
            name[len(path) + 1 :]: self.system.cat_file(name) for name in self.system.find(path)
        }


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    made = Sshd(tmp_path_factory.mktemp("sshd"))
    with made.run():
        yield made


@pytest.fixture(scope="module")
def google(tmp_path_factory):
    made = GoogleStorage(tmp_path_factory.mktemp("google"))
    with made.run():
        yield made


@pytest.fixture(scope="module")
def sftp(sshd, site, tmp_path_factory):
    return Store(sshd, f"{sshd.url}{site}", f"{sshd.url}{tmp_path_factory.mktemp('scratch')}")


@pytest.fixture(scope="module")
def gs(google, site):
    made = Store(google, f"{google.url}/site", f"{google.url}/scratch")
    for path in filter(os.path.isfile, site.rglob("*")):
        made.system.pipe_file(f"{made.url}/{path.relative_to(site)}", path.read_bytes())
    return made


@pytest.fixture(params=["sftp", "gs"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def dest(store, tmp_path):
    return f"{store.scratch}/{tmp_path.name}/a b"


@pytest.fixture
def proxied(gs, google, server):
    """Options that lead through `server`."""
    server.respond = lambda request: relay(request, google.port)
    return {**gs.options, "endpoint_url": server.url}


@pytest.mark.parametrize("source", [*shards.WRITERS, "zip/*.zip", "tar/part-{0..2}.tar"])
def test_every_format_is_read(store, samples, source):
    dataset = open_raw(f"{store.url}/{source}", store.options)
    assert epoch(dataset)[0] == samples
    assert sorted(epoch(dataset, shuffle=True)[0]) == sorted(samples)
    assert pickle.loads(pickle.dumps(dataset))[100] == samples[100]


def test_class_folders_are_read(store, samples):
    assert read_all(f"{store.url}/tree", store.options) == samples[::10]


@pytest.mark.parametrize("pattern", ["*/*-1.*", "**/*.png", "tree/class [!1]/*0.png"])
def test_a_pattern_matches_what_it_would_on_a_disk(store, site, pattern):
    expected = [path.replace(str(site), store.url) for path in expand(f"{site}/{pattern}").urls]
    assert expand(f"{store.url}/{pattern}", Access(store.options, store.url)).urls == expected


def test_the_cache_serves_a_second_run(store, samples, tmp_path):
    for is_fetched in (True, False):
        dataset = open_raw(f"{store.url}/tar", store.options, cache_dir=tmp_path)
        found, traffic = epoch(dataset)
        assert found == samples
        assert (traffic["bytes"] > 0) == is_fetched


def test_a_file_that_is_replaced_is_an_error_and_then_read_anew(store, dest, samples, tmp_path):
    def write(rows):
        shards.write_tar(tmp_path / "a.tar", rows)
        store.system.makedirs(store.path(dest), exist_ok=True)
        store.system.put_file(str(tmp_path / "a.tar"), store.path(f"{dest}/a.tar"))

    write(samples[:20])
    dataset = open_raw(f"{dest}/a.tar", store.options, cache_dir=tmp_path / "cache")
    write(samples[-20:])
    with pytest.raises(md.StorageError, match=r"a\.tar: .*changed"):
        epoch(dataset)
    assert read_all(f"{dest}/a.tar", store.options, cache_dir=tmp_path / "cache") == samples[-20:]


@pytest.mark.parametrize("format", ["parquet", "tar", "lmdb", "folder"])
def test_a_pack_has_the_files_that_a_local_one_has(store, dest, site, samples, tmp_path, format):
    md.pack(site / "tree", tmp_path, format, shard_size=60_000)
    md.pack(site / "tree", dest, format, shard_size=60_000, storage_options=store.options)
    local = filter(os.path.isfile, tmp_path.rglob("*"))
    assert store.files(dest) == {str(one.relative_to(tmp_path)): one.read_bytes() for one in local}
    assert read_all(dest, store.options) == samples[::10]


def test_overwriting_switches_at_once_and_a_failure_changes_nothing(store, dest, samples):
    def write(rows, **options):
        with md.Writer(dest, "tar", storage_options=store.options, **options) as writer:
            for image, label in rows:
                writer.write({"image": image, "label": label})

    write(samples[:8])
    store.system.pipe_file(store.path(f"{dest}/README"), b"mine")
    earlier = store.files(dest)
    with pytest.raises(md.StorageError, match="already holds a dataset"):
        write(samples[8:16])
    with pytest.raises(ValueError, match="unpack"):
        write([*samples[8:16], ()], overwrite=True, shard_size=1)
    assert store.files(dest) == earlier
    write(samples[8:16], overwrite=True)
    assert read_all(dest, store.options) == samples[8:16]
    assert len(store.files(dest)) == len(earlier)
    assert store.files(dest)["README"] == b"mine"


def test_each_store_of_a_copy_gets_its_own_options(sftp, gs, samples):
    options = {"sftp": sftp.options, "gs": gs.options, "retries": 1}
    md.pack(f"{sftp.url}/zip", f"{gs.scratch}/copy", storage_options=options)
    assert read_all(f"{gs.scratch}/copy", options) == samples


def test_forked_children_leave_the_parents_connections_alone(store, samples):
    dataset = open_raw(f"{store.url}/tar", store.options)
    batches = iter(md.DataLoader(dataset, 8, shuffle=True, shuffle_window=None, seed=0))
    first = next(batches)
    theirs = torch.utils.data.DataLoader(
        dataset, 40, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert shards.drain(theirs) == samples
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(epoch(dataset)[0] != samples)
    )
    child.start()
    assert sorted(shards.drain([first, *batches])) == sorted(samples)
    child.join(60)
    assert child.exitcode == 0


def test_python_exits_in_mid_epoch(store):
    program = f"""
        import minimal_dataset as md
        data = md.open("{store.url}/tar", decode=False, storage_options={store.options})
        batches = iter(md.DataLoader(data, 4, shuffle=True, shuffle_window=None))
        print(len(next(batches)[1]))
    """
    with start_python(program, stderr=-2) as process:
        assert process.communicate(timeout=60)[0] == "4\n"
    assert process.returncode == 0


@pytest.mark.parametrize("action", ["open", "epoch"])
def test_ctrl_c_ends_a_wait(gs, server, proxied, action):
    source, options = f"{gs.url}/tar", {**proxied, "timeout": 1e6}
    loader = md.DataLoader(open_raw(source, options), 8)
    once, over = threading.Lock(), threading.Event()

    def respond(request):
        if once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        over.wait()
        request.answer(404)

    server.respond = respond
    with pytest.raises(KeyboardInterrupt):
        open_raw(source, options) if action == "open" else list(loader)
    loader.close()
    over.set()


def test_a_call_that_hangs_times_out_and_is_made_again(gs, google, server, proxied, samples):
    dataset = open_raw(f"{gs.url}/tar/part-0.tar", {**proxied, "timeout": 0.3})
    numbers, over = itertools.count(), threading.Event()
    server.respond = lambda request: relay(request, google.port) if next(numbers) else over.wait()
    assert dataset[3] == samples[3]
    over.set()


def test_a_read_names_its_generation_where_the_store_honours_that(
    gs, google, server, proxied, samples
):
    source = f"{gs.url}/tar/part-0.tar"
    generation, paths = gs.system.info(source)["generation"], []

    def respond(request):  # as Google does, and the emulator does not
        paths.append(request.path)
        is_gone = "generation=" in request.path and f"generation={generation}" not in request.path
        request.answer(404) if is_gone else relay(request, google.port)

    server.respond = respond
    dataset = open_raw(source, proxied)
    paths.clear()
    assert epoch(dataset)[0] == samples[:80]
    assert {f"generation={generation}" in path for path in paths} == {True}
    generation = "2"
    with pytest.raises(md.StorageError, match=r"part-0\.tar"):
        epoch(dataset)


def test_a_lost_connection_is_made_again(sftp, sshd, samples):
    others = set(sshd.sessions())
    dataset = open_raw(f"{sftp.url}/tar", sftp.options)
    for session in set(sshd.sessions()) - others:
        with contextlib.suppress(psutil.NoSuchProcess):  # it may go with its parent
            session.kill()
    found, traffic = epoch(dataset)
    assert found == samples
    assert traffic["retries"] > 0


def test_a_missing_file_is_named_at_once(store):
    for source in ("missing.tar", "missing/", "tar/*.zip"):
        with pytest.raises(FileNotFoundError, match=source.strip("/")[-3:]) as caught:
            md.open(f"{store.url}/{source}", storage_options=store.options)
        assert "attempts" not in str(caught.value)


def test_a_password_in_a_url_is_shown_nowhere(sftp, samples, tmp_path):
    url, new = (one.replace("@", ":hunter2@") for one in (sftp.url, sftp.scratch))
    dataset = open_raw(f"{url}/tar", sftp.options, cache_dir=tmp_path)
    loader = md.DataLoader(dataset, 16)
    assert shards.drain(loader) == samples
    shown = [dataset, loader.state_dict(), loader.explain(), loader.metrics.summary()]
    shown += [(path, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()]
    with (
        pytest.raises(TypeError) as caught,
        md.Writer(f"{new}/secret", storage_options=sftp.options) as writer,
    ):
        writer.write({"image": object()})
    assert "hunter2" not in repr([*shown, caught.value])


def test_a_drivers_message_shows_no_secret(gs, server, proxied):
    server.respond = lambda request: request.answer(403, body=b"hunter2 may not")
    options = {**proxied, "session_kwargs": {"headers": {"X-Key": "hunter2"}}}
    with pytest.raises(md.StorageError, match=r"\*\*\* may not") as caught:
        md.open(f"{gs.url}/tar", storage_options=options)
    assert "hunter2" not in str(caught.value)


def test_a_wrong_option_is_named_at_once(sftp):
    with pytest.raises(md.StorageError, match=r"key_file.*check the driver's storage_options$"):
        md.open(sftp.url, storage_options={"key_file": "x"})


def test_a_missing_driver_is_an_error_that_names_its_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "adlfs", None)
    with pytest.raises(ImportError, match=r"az:// needs its fsspec driver.*pip install adlfs"):
        md.open("az://container/data")
    with pytest.raises(ValueError, match="gz:// is no scheme"):
        md.open("gz://bucket/data")


def test_one_url_with_other_options_is_other_data(tmp_path):
    for label in (1, 2):
        (tmp_path / str(label)).mkdir()
        shards.write_tar(tmp_path / f"{label}/a.tar", [(b"x", label)])
        os.utime(tmp_path / f"{label}/a.tar", (1e9, 1e9))
        options = {"path": str(tmp_path / str(label)), "target_protocol": "file"}
        assert read_all("dir://a.tar", options) == [(b"x", label)]


def test_an_ftp_servers_time_is_known_to_be_coarse():
    assert (
        filesystem._entry("", {"type": "file", "size": 1, "modify": "19700102000001"}, "").second
        == 86401
    )


@pytest.mark.parametrize(
    "url",
    [
        "zip://a.tar::ftp://me:hunter2@127.0.0.1:9/x.zip",
        "simplecache::ftp://me:hunter2@127.0.0.1:9/x.zip",
        "memory://a/x.tar?sig=hunter2",
        "memory://me:hun/ter2@host/x.tar",
    ],
)
def test_a_url_whose_secret_would_show_is_refused(url):
    for call in (md.open, md.Writer):
        with pytest.raises(ValueError, match=r"chained|give those in storage_options") as caught:
            call(url)
        assert "ter2" not in str(caught.value)


def test_a_token_goes_to_no_store_that_it_may_not_be_for(server, samples):
    source, dest = f"{server.url}/tar/part-0.tar", "memory://raw@account/a"
    with pytest.raises(ValueError, match="token could be for either store"):
        md.pack(source, dest, storage_options={"token": "x"})
    assert server.totals["requests"] == 0
    md.pack(source, dest, storage_options={"token": "x", "memory": {}})
    md.pack(dest, dest.replace("raw", "packed"))  # another container, as Azure names them
    assert read_all(dest.replace("raw", "packed")) == samples[:80]
