"""Servers that misbehave. The result is the right bytes or an error."""

import contextlib
import email.utils
import itertools
import os
import random
import signal
import threading
import time

import pytest
from slow_server import Request

import minimal_dataset as md
from support import shards
from support.shards import epoch, open_raw, read_all

TARS = "tar/part-{0..2}.tar"


def at_first(count, fault, then=Request.send_file):
    numbers = itertools.count()
    return lambda request: fault(request) if next(numbers) < count else then(request)


def hang_up(request):
    request.close_connection = True


@pytest.fixture
def silence():
    """Keeps a request waiting until the test ends."""
    over = threading.Event()
    yield lambda request: over.wait()
    over.set()


@pytest.mark.parametrize("window", ["auto", None])
def test_errors_on_a_fifth_of_requests_leave_the_epoch_identical(server, window):
    options = {"shuffle": True, "shuffle_window": window}
    expected, _ = epoch(open_raw(f"{server.url}/{TARS}"), **options)
    numbers, choice = itertools.count(), random.Random(0).choice

    def respond(request):
        request.send_file() if next(numbers) % 5 else request.answer(choice([500, 502, 503, 504]))

    server.respond = respond
    dataset = open_raw(f"{server.url}/{TARS}")
    numbers = itertools.count()
    found, traffic = epoch(dataset, **options)
    assert found == expected
    assert traffic["retries"] >= 1


def test_the_default_back_off_rides_out_a_10_second_outage(server, samples):
    dataset = open_raw(f"{server.url}/{TARS}")
    end = time.monotonic() + 10
    server.respond = lambda request: (
        hang_up(request) if time.monotonic() < end else request.send_file()
    )
    found, traffic = epoch(dataset)
    assert found == samples
    assert 3 * 6 <= traffic["retries"] <= 3 * 9


def test_a_cut_body_is_resumed_where_it_broke(server, samples):
    dataset = open_raw(f"{server.url}/{TARS}")
    whole = epoch(dataset)[1]["bytes"]
    server.respond = at_first(5, lambda request: request.send_file(share=0.5))
    found, traffic = epoch(dataset)
    assert found == samples
    assert (traffic["retries"], traffic["bytes"]) == (5, whole)


def test_a_cut_image_is_fetched_again(server, samples):
    dataset = open_raw(f"{server.url}/tree/class 0/00000.png")
    server.respond = at_first(2, lambda request: request.send_file(share=0.5))
    assert dataset[0] == samples[0][:1]


def test_a_stalled_body_times_out_and_is_resumed(server, samples, silence):
    dataset = open_raw(f"{server.url}/{TARS}", {"timeout": 0.2})
    server.respond = at_first(2, lambda request: (request.send_file(share=0.5), silence(request)))
    found, traffic = epoch(dataset)
    assert found == samples
    assert traffic["retries"] >= 2


def test_a_trickle_times_out(server):
    def trickle(request):
        request.begin(200, {"Content-Length": 10_000})
        for _ in range(10_000):
            request.wfile.write(b"x")
            time.sleep(0.02)

    server.respond = trickle
    with pytest.raises(md.StorageError, match=r"silent, or nearly, for 0\.3 s"):
        md.open(f"{server.url}/a.tar", storage_options={"timeout": 0.3, "retries": 0})


def test_going_on_after_an_error_fetches_only_what_failed(scratch_server, samples):
    shards.write_shards(scratch_server.folder, "tar", samples, 40)
    dataset = open_raw(f"{scratch_server.url}/part-{{0..39}}.tar")
    expected, whole = epoch(dataset, shuffle=True)
    numbers, before = itertools.count(), scratch_server.totals["bytes"]
    scratch_server.respond = lambda request: (
        request.send_file() if next(numbers) % 10 else request.answer(404)
    )
    batches, found, errors = iter(md.DataLoader(dataset, 32, shuffle=True, seed=0)), [], 0
    while len(found) < len(samples):
        try:
            found += shards.drain([next(batches)])
        except md.StorageError:
            errors += 1
    assert found == expected
    assert errors > 0
    assert scratch_server.totals["bytes"] - before == whole["bytes"]


@pytest.mark.parametrize("on_error", ["raise", "replace"])
def test_running_out_of_retries_is_an_error_and_the_next_epoch_is_whole(server, samples, on_error):
    dataset = open_raw(f"{server.url}/{TARS}", {"retries": 2})
    server.respond = lambda request: (
        request.answer(503) if "-1" in request.path else request.send_file()
    )
    loader = md.DataLoader(dataset, batch_size=16, on_error=on_error)
    with pytest.raises(md.StorageError, match=r"part-1\.tar: HTTP 503 .*after 3 attempts"):
        list(loader)
    server.respond = Request.send_file
    assert shards.drain(loader) == samples


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry-After": 1},
        lambda: {"Retry-After": email.utils.formatdate(time.time() + 2, usegmt=True)},
        lambda: {"RateLimit": '"pages";r=7;t=900, "resolvers";r=0;t=1'},
    ],
)
def test_too_many_requests_waits_as_told(server, samples, headers):
    dataset = open_raw(f"{server.url}/tar/part-0.tar", {"retries": 1})
    server.respond = at_first(1, lambda request: request.answer(429, headers()))
    start = time.monotonic()
    assert dataset[3] == samples[3]
    assert time.monotonic() - start >= 1


def test_a_wait_of_hours_is_an_error(server):
    server.respond = lambda request: request.answer(429, {"Retry-After": 86400})
    with pytest.raises(md.StorageError, match=r"429 .*wait of 86400 s"):
        md.open(f"{server.url}/{TARS}")


def test_headers_follow_a_redirect_only_within_their_origin(server, other_server, samples):
    seen = set()

    def respond(request):
        seen.add((request.server, request.headers["Authorization"], request.headers["X-Key"]))
        if request.server is other_server:
            request.send_file()
        elif request.path.startswith("/old/"):
            request.answer(301, {"Location": "../../new" + request.path.removeprefix("/old")})
        else:
            request.answer(
                307, {"Location": other_server.url[5:] + request.path.removeprefix("/new")}
            )

    server.respond = other_server.respond = respond
    assert (
        read_all(f"{server.url}/old/{TARS}", {"token": "t", "headers": {"X-Key": "k"}}) == samples
    )
    assert seen == {(server, "Bearer t", "k"), (other_server, None, None)}


@pytest.mark.parametrize(
    ("target", "message"), [("/again", "in a loop"), ("file:///a.tar", "no web address")]
)
def test_a_redirect_that_leads_nowhere_is_an_error(server, target, message):
    server.respond = lambda request: request.answer(302, {"Location": target})
    with pytest.raises(md.StorageError, match=message):
        md.open(f"{server.url}/a.tar")


def ignore_range(request):
    del request.headers["Range"]
    request.send_file()


@pytest.mark.parametrize("format", ["parquet", "tar"])
def test_small_files_are_read_from_a_server_that_ignores_range(server, samples, format):
    server.respond = ignore_range
    assert read_all(f"{server.url}/{format}/part-{{0..2}}.{format}") == samples


def test_a_large_file_on_such_a_server_is_refused(scratch_server):
    with open(scratch_server.folder / "a.parquet", "wb") as file:
        file.truncate(64 << 20)
    scratch_server.respond = ignore_range
    with pytest.raises(md.StorageError, match=r"ignores Range requests; .*nginx"):
        md.open(f"{scratch_server.url}/a.parquet", storage_options={"retries": 0})


def test_a_server_may_send_less_than_was_asked_for(server, samples):
    def respond(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        request.headers.replace_header("Range", f"bytes={first}-{min(last, first + 99_999)}")
        request.send_file()

    server.respond = respond
    assert read_all(f"{server.url}/{TARS}", {"retries": 0}) == samples


def other_range(request):
    request.headers.replace_header("Range", "bytes=0-999")
    request.send_file()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (other_range, "sent other bytes"),
        (lambda request: request.send_file(headers={"Content-Range": None}), "sent other bytes"),
        (lambda request: request.send_file(headers={"Content-Length": 5}), "sent other bytes"),
        (lambda request: request.send_file(headers={"ETag": '"new"'}), "file changed"),
        (lambda request: request.answer(200, body=b"<html>Log in</html>"), "file changed"),
        (lambda request: request.answer(416), "file changed"),
        (lambda request: request.answer(304), "HTTP 304"),
        (lambda request: request.answer(404), "HTTP 404"),
    ],
)
def test_a_wrong_answer_is_an_error_and_never_data(server, fault, message):
    dataset = open_raw(f"{server.url}/{TARS}", {"retries": 0})
    server.respond = fault
    with pytest.raises(md.StorageError, match=rf"part-0\.tar: .*{message}"):
        dataset[5]


@pytest.mark.parametrize("validators", [{}, {"ETag": None}])
def test_a_shard_replaced_in_mid_use_is_an_error(scratch_server, samples, validators):
    scratch_server.respond = lambda request: request.send_file(headers=validators)
    shards.write_tar(scratch_server.folder / "a.tar", samples[:20])
    dataset = open_raw(f"{scratch_server.url}/a.tar")
    shards.write_tar(scratch_server.folder / "a.tar", samples[20 : 50 if validators else 40])
    with pytest.raises(md.StorageError, match="changed while it was in use"):
        epoch(dataset, on_error="replace")


def test_a_change_of_the_same_size_is_seen_on_a_server_that_tells_no_versions(
    scratch_server, samples
):
    scratch_server.respond = lambda request: request.send_file(headers={"ETag": None})
    shards.write_tar(scratch_server.folder / "a.tar", samples[:20])
    dataset = open_raw(f"{scratch_server.url}/a.tar")
    shards.write_tar(scratch_server.folder / "a.tar", samples[-20:])
    with pytest.raises(md.StorageError, match="changed while it was in use"):
        epoch(dataset)


def test_a_missing_image_is_one_bad_sample(server, samples):
    dataset = open_raw([f"{server.url}/tree/class 0/0000{i}.png" for i in (0, 9)])
    assert dataset[0] == samples[0][:1]
    with pytest.raises(md.SampleError, match="404"):
        dataset[1]


def fetch_threads():
    names = []
    for task in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{task}/comm") as file:
            names.append(file.read().strip())
    return sum(name in ("md-fetch", "md-scan") for name in names)


@pytest.mark.parametrize("trouble", ["silence", "back-off"])
@pytest.mark.parametrize("action", ["open", "index", "targets", "epoch"])
def test_ctrl_c_ends_any_wait_and_its_threads(server, silence, trouble, action):
    source, patient = f"{server.url}/parquet/part-{{0..2}}.parquet", {"timeout": 1e6}
    dataset = open_raw(source, patient)
    loader = md.DataLoader(dataset, batch_size=8)
    others, once = fetch_threads(), threading.Lock()

    def respond(request):
        if once.acquire(blocking=False):
            threading.Timer(
                0.1, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)
            ).start()
        silence(request) if trouble == "silence" else request.answer(503, {"Retry-After": 3000})

    server.respond = respond
    actions = {
        "open": lambda: open_raw(source, patient),
        "index": lambda: dataset[0],
        "targets": lambda: dataset.targets,
        "epoch": lambda: list(loader),
    }
    with pytest.raises(KeyboardInterrupt):
        actions[action]()
    loader.close()
    deadline = time.monotonic() + 20
    while fetch_threads() > others:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_one_missing_shard_is_reported_while_later_ones_hang(server, silence):
    def respond(request):
        number = request.name[-5]
        {"0": Request.send_file, "1": lambda r: r.answer(404), "2": silence}[number](request)

    server.respond = respond
    with pytest.raises(FileNotFoundError, match=r"part-1\.tar"):
        md.open(f"{server.url}/{TARS}", storage_options={"timeout": 1e6})


def test_blocks_of_a_remote_file_that_has_changed_are_not_served_from_memory(
    scratch_server, tmp_path, samples
):
    def write(rows):
        shards.write_shards(tmp_path / "served", "parquet", rows, 1)
        return f"{scratch_server.url}/part-0.parquet"

    dataset = md.open(write(samples[:16]), decode=False)
    loader = md.DataLoader(dataset, 8, sampler=range(16))
    assert len(list(loader)) == 2
    write(samples[16:48])
    with pytest.raises(md.StorageError, match="changed"):
        list(loader)
