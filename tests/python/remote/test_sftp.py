"""Logging in to OpenSSH, with its default limits."""

import threading
import traceback

import pytest
from paramiko import HostKeys

import minimal_dataset as md
from minimal_dataset._remote.driver import driver_class
from support.loading import start_python
from support.servers import Sshd
from support.shards import read_all

NO_KEYS = {"look_for_keys": False, "allow_agent": False}


@pytest.fixture
def sshd(tmp_path):
    """One for each test, since it bans an address after a few failed logins."""
    made = Sshd(tmp_path)
    with made.run():
        yield made


def set_known_hosts(sshd, template):
    keys = {one: sshd.known_host(one).split(" ", 1)[1] for one in ("host", "user", "rsa")}
    name = f"[127.0.0.1]:{sshd.port}"
    text = template.format(name=name, hashed=HostKeys.hash_host(name), port=sshd.port, **keys)
    sshd.known_hosts.write_text(text, encoding="latin-1")


@pytest.mark.parametrize("call", [md.open, md.Writer])
@pytest.mark.parametrize("is_in_url", [True, False])
def test_a_wrong_password_is_tried_once_and_not_shown(sshd, call, is_in_url):
    """Servers lock an account after a few, and turn others away while ten logins are open."""
    url = sshd.url.replace("@", ":hunter%32@") if is_in_url else sshd.url
    options = NO_KEYS if is_in_url else {**NO_KEYS, "password": "hunter2"}
    with pytest.raises(md.StorageError, match=r"login failed.*driver's credentials") as caught:
        call(f"{url}/new", storage_options=options)
    assert "hunter" not in "".join(traceback.format_exception(caught.value)[-1:])
    assert caught.value.__context__ is None
    assert sshd.logged("Failed password") == 1


@pytest.mark.parametrize("key", ["host", "rsa", "config", None])
def test_a_key_that_fails_is_tried_once(sshd, tmp_path, key):
    options = {**NO_KEYS, "key_filename": key and str(tmp_path / key)}
    with pytest.raises(md.StorageError, match=r"login failed.*driver's credentials"):
        md.open(f"{sshd.url}/new", storage_options=options)
    assert sshd.logged("Connection from") == 2  # the first asked whether it had started


def test_a_missing_key_is_not_taken_for_a_missing_dataset(sshd, tmp_path):
    options = {**NO_KEYS, "key_filename": str(tmp_path / "missing")}
    with pytest.raises(md.StorageError, match=r"No such file.*driver's storage_options"):
        md.open(f"{sshd.url}/new", storage_options=options)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (None, "is not in"),
        ("#x,{name} {host}other {host}[127.0.0.1]:1 {host}", "is not in"),
        ("*,!*127.0.0.1* {host}", "is not in"),
        ("@cert-authority * {host}", "is not in"),
        ("{name} {user}", "differs from"),
        ("{name} {host}@revoked * {host}", "is revoked"),
    ],
)
def test_no_password_goes_to_a_server_with_an_unknown_key(sshd, lines, cause):
    set_known_hosts(sshd, lines) if lines else sshd.known_hosts.unlink()
    with pytest.raises(md.StorageError, match=rf"host key {cause}.*known_hosts") as caught:
        md.open(f"{sshd.url}/new", storage_options={**NO_KEYS, "password": "hunter2"})
    assert "attempts" not in str(caught.value)
    assert sshd.logged("Failed password") == 0


@pytest.mark.parametrize(
    "lines",
    [
        "# Zürich, 2nd floor\n\n@cert-authority * {user}|1|cut ssh-rsa A\n  {hashed} \t{host}\r\n",
        "{name} {user}other,{name} {host}{name} {user}",
        "{name} {rsa}",
        "[127.0.?.*]:{port} {host}",
        "127.0.0.1 {host}",
    ],
)
def test_known_hosts_is_read_as_people_have_it(sshd, site, samples, lines):
    set_known_hosts(sshd, lines)
    assert read_all(f"{sshd.url}{site}/tar/part-0.tar", sshd.options) == samples[:80]


def test_the_drivers_policy_decides_on_a_server_that_is_not_listed(sshd, site, samples):
    url, options = (
        f"{sshd.url}{site}/tar/part-0.tar",
        {**sshd.options, "host_key_policy": "auto_add"},
    )
    sshd.known_hosts.unlink()
    assert read_all(url, options) == samples[:80]
    set_known_hosts(sshd, "{name} {user}")
    with pytest.raises(md.StorageError, match="host key differs"):
        md.open(url, storage_options=options)


def test_a_connection_that_ends_during_a_read_prints_no_traceback(sshd, site, monkeypatch):
    printed = []
    monkeypatch.setattr(threading, "excepthook", printed.append)
    options = {"port": sshd.port, "username": sshd.user, **sshd.options}
    system = driver_class("sftp")("127.0.0.1", **options, skip_instance_cache=True)
    file, others = system.open(f"{site}/tar/part-0.tar"), set(threading.enumerate())
    system.client.close()
    with pytest.raises(Exception, match=r"dropped|closed"):
        next(file.readv([(0, 100)]))
    for thread in set(threading.enumerate()) - others:
        thread.join(30)
    assert printed == []


def test_python_exits_quietly_during_a_login():
    program = """
        import atexit, socket, threading, time
        atexit.register(time.sleep, 0.5)  # the last to run, so that paramiko has time to speak
        import minimal_dataset as md
        silent = socket.create_server(("127.0.0.1", 0))
        url = f"sftp://nobody@127.0.0.1:{silent.getsockname()[1]}/a.tar"
        options = {"storage_options": {"allow_agent": False, "look_for_keys": False}}
        threading.excepthook = lambda _: None  # md.open is cancelled, and raises
        threading.Thread(target=md.open, args=[url], kwargs=options, daemon=True).start()
        connection = silent.accept()[0]
        print(connection.recv(3).decode())
    """
    with start_python(program, stderr=-2) as process:
        assert process.communicate(timeout=60)[0] == "SSH\n"
    assert process.returncode == 0
