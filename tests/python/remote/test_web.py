"""Plain web servers that behave."""

import base64
import contextlib
import os
import pickle
import shutil
import socket
import time
import traceback

import pytest
import torch

import minimal_dataset as md
from support import shards
from support.servers import free_ports, make_certificate, relay
from support.shards import epoch, open_raw, read_all

PARTS = "parquet/part-{0..2}.parquet"


@pytest.mark.parametrize("format", shards.WRITERS)
def test_every_format_is_read_from_nginx(nginx, samples, format):
    dataset = open_raw(f"{nginx.url}/{format}/part-{{0..2}}.{format}")
    assert epoch(dataset)[0] == samples
    assert dataset[100] == samples[100]


@pytest.mark.parametrize("format", shards.WRITERS)
def test_a_shuffled_epoch_takes_few_requests_and_each_byte_once(server, site, samples, format):
    dataset = open_raw(f"{server.url}/{format}/part-{{0..2}}.{format}")
    specimens = len(samples) if format == "lmdb" else 0  # up to 128 a file, to learn its fields
    assert server.totals["requests"] <= 3 + 3 * 6 + specimens
    before = dict(server.totals)
    found, traffic = epoch(dataset, shuffle=True)
    assert found != samples
    assert sorted(found) == sorted(samples)
    assert server.totals["requests"] - before["requests"] <= 3 * 4
    size = sum(path.stat().st_size for path in (site / format).iterdir())
    assert 0.7 * size < traffic["bytes"] <= server.totals["bytes"] - before["bytes"] <= 1.1 * size


def test_a_list_of_images_is_labelled_by_folder(nginx, site, samples):
    paths = sorted((site / "tree").glob("*/*.png"))
    dataset = open_raw([f"{nginx.url}/{path.relative_to(site)}" for path in paths])
    assert dataset.classes == [f"class {i}" for i in range(4)]
    assert epoch(dataset)[0] == samples[::10]


def test_connections_are_kept_alive(nginx, samples):
    dataset = open_raw(f"{nginx.url}/tar/part-0.tar")
    known = len(nginx.connections())
    assert [dataset[i] for i in range(20)] == samples[:20]
    used = nginx.connections()[known:]
    assert len(used) >= 19
    assert len(set(used)) <= 2


def test_max_connections_limits_the_requests_in_flight(server, site, samples):
    active, peaks = [], []

    def respond(request):
        active.append(request)
        peaks.append(len(active))
        time.sleep(0.01)
        active.pop()
        request.send_file()

    server.respond = respond
    urls = [f"{server.url}/{path.relative_to(site)}" for path in sorted(site.glob("tree/*/*"))]
    assert read_all(urls, {"max_connections": 2}) == samples[::10]
    assert max(peaks) == 2
    assert read_all(urls) == samples[::10]
    assert max(peaks) > 2


def test_a_certificate_is_trusted_through_ca_file_or_the_variable(nginx, samples, monkeypatch):
    source = f"{nginx.secure_url}/{PARTS}"
    assert read_all(source, {"ca_file": nginx.certificate}) == samples
    with pytest.raises(
        md.StorageError, match=r"part-0\.parquet: .*certificate.*SSL_CERT_FILE"
    ) as caught:
        md.open(source)
    assert "attempts" not in str(caught.value)
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.certificate))
    assert read_all(source) == samples


def test_connections_share_only_their_own_authorities(nginx, site, samples, tmp_path):
    urls = [
        f"{nginx.secure_url}/{path.relative_to(site)}" for path in sorted(site.glob("tree/*/*"))
    ]
    assert read_all(urls, {"ca_file": nginx.certificate}) == samples[::10]
    other, _ = make_certificate(tmp_path)
    for _ in range(2):
        for options in ({"ca_file": other}, {}):
            with pytest.raises(md.StorageError, match="certificate"):
                read_all(urls, options)
    shutil.copy(nginx.certificate, other)
    assert read_all(urls, {"ca_file": other}) == samples[::10]


def test_a_password_is_in_no_mistake(server, tmp_path):
    url = server.url.replace("//", "//me:hunter2@")
    mistakes = [
        lambda: md.pack(f"{url}/tar/part-0.tar", f"{url}/copy"),
        lambda: md.pack(f"{url}/tar/part-0.tar", f"{url}/tar"),
        lambda: md.ImageFolder(f"{url}/tree", is_valid_file=bool),
        lambda: md.open(f"{url}/tar/part-0.tar", labels=f"{url}/labels.csv"),
        lambda: md.open(f"{url}/tar/part-0.tar", index=f"{url}/index"),
    ]
    for mistake in mistakes:
        with pytest.raises((md.Error, ValueError)) as caught:
            mistake()
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_certificate_for_another_host_is_refused(nginx):
    url = nginx.secure_url.replace("127.0.0.1", "localhost")
    with pytest.raises(md.StorageError, match="certificate"):
        md.open(f"{url}/{PARTS}", storage_options={"ca_file": nginx.certificate})


def test_a_redirect_from_https_to_http_is_refused(nginx):
    with pytest.raises(md.StorageError, match="from https to http"):
        md.open(
            f"{nginx.secure_url}/downgrade/a.tar", storage_options={"ca_file": nginx.certificate}
        )


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing.tar", "404 Not Found; .*check the name"),
        ("forbidden/a.tar", "403 Forbidden; .*expired"),
    ],
)
def test_a_refusal_fails_at_once_and_shows_no_secret(nginx, path, message):
    known = len(nginx.connections())
    with pytest.raises(md.StorageError, match=f"^{nginx.url}/{path}: HTTP {message}") as caught:
        md.open(f"{nginx.url.replace('//', '//user:hunter2@')}/{path}?Signature=hunter2")
    assert "hunter2" not in repr(caught.value)
    assert isinstance(caught.value, FileNotFoundError) == ("404" in message)
    assert len(nginx.connections()) - known <= 1


def test_a_malformed_host_fails_at_once():
    with pytest.raises(md.StorageError, match=r"a\.tar: .*check the address$"):
        md.open("http://no host:port/a.tar")


def test_a_port_that_never_answered_is_given_up_soon():
    with pytest.raises(md.StorageError, match=r"server or proxy is running \(gave up after 4 "):
        md.open(f"http://127.0.0.1:{free_ports(1)[0]}/a.tar")


def test_proxy_variables_are_honoured(nginx, server, samples, monkeypatch):
    server.respond = lambda request: relay(request, nginx.port)
    monkeypatch.setenv("http_proxy", server.url)
    assert read_all(f"http://127.0.0.1:9/{PARTS}") == samples
    relayed = server.totals["requests"]
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert read_all(f"{nginx.url}/{PARTS}") == samples
    assert server.totals["requests"] == relayed


def test_logins_signatures_and_headers_are_sent_but_never_shown(server, samples, tmp_path):
    login = "Basic " + base64.b64encode(b"me:p@ss word").decode()

    def respond(request):
        sent = request.headers["Authorization"], request.headers["X-Key"], request.path[-12:]
        request.send_file() if sent == (login, "hunter2", "?sig=hunter2") else request.answer(401)

    server.respond = respond
    source = f"{server.url.replace('//', '//me:p%40ss%20word@')}/tar/part-{{0..2}}.tar?sig=hunter2"
    dataset = open_raw(source, {"headers": {"X-Key": "hunter2"}}, cache_dir=tmp_path / "cache")
    loader = md.DataLoader(dataset, batch_size=16, metrics_dir=tmp_path / "metrics")
    assert shards.drain(loader) == samples
    assert pickle.loads(pickle.dumps(dataset))[7] == samples[7]
    shown = [
        dataset,
        vars(dataset),
        loader,
        loader.state_dict(),
        loader.explain(),
        loader.metrics.summary(),
    ]
    shown += [(path, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()]
    assert "hunter2" not in repr(shown)
    assert "p%40ss" not in repr(shown)


def test_addresses_that_differ_only_in_their_query_stay_apart(server, samples, tmp_path):
    def respond(request):
        request.send_file(f"tar/part-{request.path.partition('=')[2] or 2}.tar", {"ETag": '"same"'})

    server.respond = respond
    urls = [f"{server.url}/get{query}" for query in ("?id=0", "?id=1", "")]
    assert read_all(urls, cache_dir=tmp_path) == samples
    assert (
        read_all(urls[::-1], cache_dir=tmp_path) == samples[160:] + samples[80:160] + samples[:80]
    )


@pytest.mark.parametrize("written", ["a b+é.zip", "a%20b%2B%C3%A9.zip", "a b+é.zip#part"])
def test_a_name_may_be_encoded_or_not(scratch_server, site, samples, written):
    shutil.copy(site / "zip/part-0.zip", scratch_server.folder / "a b+é.zip")
    assert read_all(f"{scratch_server.url}/{written}") == samples[:80]


def test_what_needs_a_listing_says_what_to_do_instead(nginx):
    for source in ("tar", "tar/"):
        with pytest.raises(md.StorageError, match=r"cannot be listed; .*\{0000\.\.0127\}"):
            md.open(f"{nginx.url}/{source}")
    with pytest.raises(ValueError, match="cannot be listed"):
        md.open(f"{nginx.url}/tar/*.tar")


def test_an_empty_file_is_no_container(scratch_server):
    (scratch_server.folder / "a.parquet").touch()
    with pytest.raises(md.FormatError, match=r"a\.parquet"):
        md.open(f"{scratch_server.url}/a.parquet")


def test_a_file_rewritten_within_its_second_is_not_taken_from_the_cache(
    nginx, site, samples, tmp_path
):
    path = site / "fresh.zip"
    try:
        for part in (samples[:10], samples[10:20]):
            shards.write_zip(path, part)
            assert read_all(f"{nginx.url}/fresh.zip", cache_dir=tmp_path) == part
    finally:
        path.unlink()


def test_forked_children_leave_the_parents_tls_connections_alone(nginx, samples):
    dataset = open_raw(f"{nginx.secure_url}/tar/part-{{0..2}}.tar", {"ca_file": nginx.certificate})
    batches = iter(md.DataLoader(dataset, batch_size=8, shuffle=True, shuffle_window=None, seed=0))
    first = next(batches)
    theirs = torch.utils.data.DataLoader(
        dataset, 40, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert shards.drain(theirs) == samples
    assert sorted(shards.drain([first, *batches])) == sorted(samples)


def test_no_socket_is_inherited_by_another_program(server):
    def sockets():
        names = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
        found = [name for name in names if os.path.exists(name) and "socket" in os.readlink(name)]
        return {int(os.path.basename(name)) for name in found}

    def peer(number):
        with socket.socket(fileno=os.dup(number)) as copy, contextlib.suppress(OSError):
            return copy.getpeername()
        return None

    md.open(f"{server.url}/tar/part-0.tar")
    ours = [number for number in sockets() if peer(number) == server.server_address]
    assert ours
    assert not any(map(os.get_inheritable, ours))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoint": "x"}, "did you mean 'endpoint_url'"),
        ({"client_kwargs": {}}, "the keys are endpoint_url, "),
        ({"key": "hunter2"}, "key and secret go together"),
        ({"key": "k", "secret": b"hunter2"}, "secret must be a str, not bytes"),
        ({"key": "k", "secret": "hunter2", "anon": True}, "anon or key, not both"),
        ({"credentials": "hunter2"}, "must be callable"),
        ({"headers": {"A": "hunter2\r\nB: 1"}}, "line break"),
        ({"headers": {"A B": "hunter2"}}, "holds a space"),
        ({"headers": {"range": "bytes=0-"}}, "Range header"),
        ({"headers": ["A: hunter2"]}, "map names to strings"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"retries": -1}, "retries"),
        ({"max_connections": 0}, "max_connections"),
        ({"ca_file": "/nowhere.pem"}, "is no file"),
        ("hunter2", "must be a dict"),
    ],
)
def test_wrong_options_are_named_before_any_request(server, options, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        md.open(f"{server.url}/{PARTS}", storage_options=options)
    assert "hunter2" not in str(caught.value)
    assert server.totals["requests"] == 0
