"""Real servers on loopback, and stand-ins for the services that tests cannot reach."""

import contextlib
import hashlib
import http.client
import itertools
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import botocore.config
import botocore.session
import psutil
import pytest

PROJECT = Path(__file__).parents[3]
KEY, SECRET, REGION = "test-access-key", "test/secret+0123456789", "eu-north-1"


def program(name):
    places = [str(PROJECT / "build/servers/bin"), os.environ["PATH"], "/usr/sbin"]
    if path := shutil.which(name, path=os.pathsep.join(places)):
        return path
    give_up = pytest.fail if os.environ.get("MD_REQUIRE_SERVERS") == "1" else pytest.skip
    return give_up(f"{name} is missing; scripts/install-servers.sh gets it")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


@contextlib.contextmanager
def running(command, log, port, ready_path, environment=None):
    with open(log, "wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + 60
        while True:
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                with contextlib.suppress(OSError):
                    connection.connect()
                    if not ready_path:
                        break
                    connection.request("GET", ready_path)
                    if connection.getresponse().status < 500:
                        break
                time.sleep(0.02)
        yield process
    finally:
        process.kill()
        process.wait()


def make_certificate(folder):
    """Self-signed, for 127.0.0.1 alone. Returns its file and its key's."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *options.split(), *names.split()]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


class Nginx:
    def __init__(self, folder, root):
        self.certificate, key = make_certificate(folder)
        self.port, secure_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"
        self.secure_url = f"https://127.0.0.1:{secure_port}"
        self._folder = folder
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; error_log stderr;
            events {{}}
            http {{
                {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                log_format connections $connection;
                access_log {folder}/access.log connections;
                gzip on; gzip_types *;
                server {{
                    listen 127.0.0.1:{self.port};
                    listen 127.0.0.1:{secure_port} ssl;
                    ssl_certificate {self.certificate};
                    ssl_certificate_key {key};
                    root {root};
                    location /forbidden/ {{ return 403; }}
                    location /downgrade/ {{ return 302 {self.url}/; }}
                }}
            }}""")

    def run(self):
        command = [program("nginx"), "-p", self._folder, "-c", "nginx.conf"]
        return running(command, self._folder / "log", self.port, "/")

    def connections(self):
        """The number of the connection that each request so far came on."""
        return (self._folder / "access.log").read_text().split()


class Minio:
    def __init__(self, folder):
        self.port, self._console_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"
        self.options = {"endpoint_url": self.url, "key": KEY, "secret": SECRET, "region": REGION}
        self._folder = folder
        self._numbers = itertools.count()
        self.s3 = self.client("s3")

    def client(self, service):
        return botocore.session.Session().create_client(
            service,
            region_name=REGION,
            endpoint_url=self.url,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(proxies={}),
        )

    def run(self):
        command = [program("minio"), "server", "--quiet", f"--address=127.0.0.1:{self.port}"]
        command += [f"--console-address=127.0.0.1:{self._console_port}", self._folder / "data"]
        environment = {
            "HOME": str(self._folder),
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": "localhost",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",
        }
        return running(
            command, self._folder / "log", self.port, "/minio/health/cluster", environment
        )

    def new_bucket(self, folder=None):
        """With a copy of the folder's files."""
        name = f"bucket-{next(self._numbers)}"
        self.s3.create_bucket(Bucket=name)
        for path in folder.rglob("*") if folder else ():
            if path.is_file():
                key = path.relative_to(folder).as_posix()
                self.s3.put_object(Bucket=name, Key=key, Body=path.read_bytes())
        return name

    def keys(self, bucket):
        return [item["Key"] for item in self.s3.list_objects_v2(Bucket=bucket).get("Contents", [])]


class Sshd:
    """OpenSSH's, which serves this machine's own files."""

    def __init__(self, folder):
        self._folder, (self.port,) = folder, free_ports(1)
        # As root, sshd would need an account and a folder of its own.
        self._as_user = [] if os.getuid() else ["unshare", "--user", "--map-user=65534"]
        self.user = pwd.getpwuid(os.getuid() or 65534).pw_name
        self.url = f"sftp://{self.user}@127.0.0.1:{self.port}"
        self.known_hosts = folder / ".ssh/known_hosts"
        self.options = {
            "key_filename": str(folder / "user"),
            "look_for_keys": False,
            "allow_agent": False,
        }

    @contextlib.contextmanager
    def run(self):
        """Meanwhile its folder is the home folder, whose known_hosts lists it."""
        sshd = Path(program("sshd")).resolve()
        keygen = shutil.which("ssh-keygen", path=sshd.parent) or program("ssh-keygen")
        for name, kind in {"host": "ed25519", "user": "ed25519", "rsa": "rsa"}.items():
            command = [keygen, "-q", "-t", kind, "-b", "2048", "-N", "", "-f", self._folder / name]
            subprocess.run(command, check=True)
        (self._folder / "config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self._folder}/host
            HostKey {self._folder}/rsa
            LogLevel VERBOSE
            AuthorizedKeysFile {self._folder}/user.pub
            StrictModes no
            PidFile none
            Subsystem sftp internal-sftp
            """)
        command = [*self._as_user, sshd, "-D", "-e", "-f", self._folder / "config"]
        self.known_hosts.parent.mkdir()
        self.known_hosts.write_text(self.known_host())
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", str(self._folder))
            with running(command, self._folder / "log", self.port, None) as process:
                self._process = psutil.Process(process.pid)
                yield

    def known_host(self, key="host"):
        """A line for known_hosts."""
        return f"[127.0.0.1]:{self.port} {(self._folder / f'{key}.pub').read_text()}"

    def logged(self, words):
        """How often, once every connection is closed."""
        assert not psutil.wait_procs(self.sessions(), timeout=30)[1]
        return (self._folder / "log").read_text().count(words)

    def sessions(self):
        """The processes that serve its connections."""
        return self._process.children(recursive=True)


class GoogleStorage:
    """The emulator of the package gcp-storage-emulator."""

    def __init__(self, folder):
        self._folder, (self.port,) = folder, free_ports(1)
        self.url = "gs://bucket"
        address = f"http://127.0.0.1:{self.port}"
        self.options = {"endpoint_url": address, "token": "anon", "project": "test"}

    def run(self):
        # It would take one connection at a time, and wait for ever on one that a fork has copied.
        start = """if True:
            import http.server, runpy
            http.server.HTTPServer = http.server.ThreadingHTTPServer
            http.server.HTTPServer.request_queue_size = 256
            runpy.run_module("gcp_storage_emulator", run_name="__main__")"""
        command = [sys.executable, "-c", start, "start", "--no-store-on-disk"]
        command += ["--host=127.0.0.1", f"--port={self.port}", "--default-bucket=bucket", "--quiet"]
        return running(command, self._folder / "log", self.port, "/")


def body_of(request):
    return request.rfile.read(int(request.headers["Content-Length"] or 0))


def relay(request, port, deliver=True):
    """Passes a request on unchanged, so that its signature holds."""
    target = urllib.parse.urlsplit(request.path)._replace(scheme="", netloc="").geturl()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(request.command, target, body_of(request), dict(request.headers))
        answer = connection.getresponse()
        body = answer.read()
    dropped = ("transfer-encoding", "content-length", "connection", "date", "server")
    headers = {name: value for name, value in answer.getheaders() if name.lower() not in dropped}
    if deliver:
        request.answer(answer.status, headers, body)
    else:
        request.close_connection = True


def s3_error(request, status, code, message="", headers=None):
    body_of(request)
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    request.answer(status, headers or {}, body.encode())


class Hub:
    """The two routes of the Hugging Face Hub that are used, for the dataset owner/name. Files lie
    on `store`, another origin, behind signed addresses, which are bound to any Range that was sent
    for them."""

    PAGE = 2

    def __init__(self, server, store, token=None, revision="main"):
        self.token, self.revision = token, urllib.parse.quote(revision, safe="")
        self.signature = 0  # raise it, and every address that was handed out expires
        self.resolved, self.listed, self.tokens_at_store = [], [], set()
        self._server, self._store = server, store
        server.respond, store.respond = self._at_hub, self._at_store

    def _at_store(self, request):
        self.tokens_at_store.add(request.headers["Authorization"])
        signed = [f"Signature=s{self.signature}{span}" for span in ("", request.headers["Range"])]
        if request.command == "GET" and request.path.partition("?")[2] in signed:
            request.send_file()
        else:
            request.answer(403)

    def _at_hub(self, request):
        address = urllib.parse.urlsplit(request.path)
        tree = f"/api/datasets/owner/name/tree/{self.revision}"
        resolve = f"/datasets/owner/name/resolve/{self.revision}"
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return request.answer(401, {"X-Error-Message": "Invalid username or password."})
        name = address.path.removeprefix(tree).removeprefix(resolve)
        path = self._server.folder / urllib.parse.unquote(name).lstrip("/")
        if address.path.startswith(tree) and path.is_dir():
            return self._list(request, address, path)
        if not (address.path.startswith(resolve) and path.is_file()):
            return request.answer(404, {"X-Error-Message": "Entry not found"})
        self.resolved.append(name)
        target = f"{self._store.url}{name}?Signature=s{self.signature}"
        target += request.headers.get("Range", "")
        return request.answer(302, {"Location": target}, b"Found")

    def _list(self, request, address, folder):
        self.listed.append(request.path)
        query = dict(urllib.parse.parse_qsl(address.query))
        start, is_recursive = int(query.get("cursor", 0)), query.get("recursive") == "true"
        paths = sorted(folder.rglob("*") if is_recursive else folder.iterdir())
        page = [
            {
                "type": "directory" if path.is_dir() else "file",
                "oid": hashlib.sha1(b"" if path.is_dir() else path.read_bytes()).hexdigest(),
                "size": 0 if path.is_dir() else path.stat().st_size,
                "path": path.relative_to(self._server.folder).as_posix(),
            }
            for path in paths[start : start + self.PAGE]
        ]
        query = urllib.parse.urlencode({**query, "cursor": start + self.PAGE})
        following = f'<{self._server.url}{address.path}?{query}>; rel="next"'
        link = following if start + self.PAGE < len(paths) else None
        request.answer(200, {"Link": link}, json.dumps(page).encode())
