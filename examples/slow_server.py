"""A loopback web server that behaves like a distant one, for the demo, benchmarks and tests.

    python examples/slow_server.py FOLDER --delay-ms 30 --mb-per-second 50

It serves a folder with Range and ETag, and needs only the standard library.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import json
import os
import random
import re
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PIECE = 512 << 10
TOTALS_PATH = "/-/totals"


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path == TOTALS_PATH:
            self.answer(200, body=json.dumps(self.server.totals).encode())
            return
        self.server.count(requests=1)
        time.sleep(self.server.delay)
        self.server.respond(self)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = do_GET

    @property
    def name(self) -> str:
        """The path that was asked for, decoded and without its query."""
        return urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)

    def begin(self, status: int, headers: Mapping[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()

    def answer(self, status: int, headers: Mapping[str, object] = {}, body: bytes = b"") -> None:
        self.begin(status, {"Content-Length": len(body), **headers})
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_file(
        self, name: str | None = None, headers: Mapping[str, object] = {}, share: float = 1
    ) -> None:
        """`headers` replace the true ones. With a `share` below 1, the body is cut short."""
        path = Path(os.path.normpath(f"{self.server.folder}/{name or self.name}"))
        if self.command not in ("GET", "HEAD"):
            return self.answer(405, {"Connection": "close"})
        if not (path.is_relative_to(self.server.folder) and os.path.isfile(path)):
            return self.answer(404)
        with path.open("rb") as file:
            info = os.fstat(file.fileno())
            version = f"{info.st_ino} {info.st_mtime_ns} {info.st_size}".encode()
            true: dict[str, object] = {"ETag": f'"{hashlib.sha256(version).hexdigest()[:32]}"'}
            if self.headers["If-None-Match"] == true["ETag"]:
                return self.answer(304, true)
            start, end = 0, info.st_size
            if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""):
                start, end = int(asked[1]), min(int(asked[2] or end) + 1, end)
                if start >= end:
                    return self.answer(416, {"Content-Range": f"bytes */{info.st_size}"})
                true["Content-Range"] = f"bytes {start}-{end - 1}/{info.st_size}"
            self.begin(206 if asked else 200, {"Content-Length": end - start, **true, **headers})
            if self.command == "GET":
                self.send_paced(file.fileno(), start, start + int((end - start) * share))
        self.close_connection |= share < 1
        return None

    def send_paced(self, descriptor: int, start: int, end: int) -> None:
        due = time.monotonic()
        while start < end:
            size = min(PIECE, end - start)
            due += size / self.server.rate
            time.sleep(max(due - time.monotonic(), 0))
            self.server.count(bytes=size)
            while size and (sent := os.sendfile(self.connection.fileno(), descriptor, start, size)):
                start, size = start + sent, size - sent
            if size:
                raise ConnectionError("the file has shrunk")


class Server(ThreadingHTTPServer):
    """As a context manager, it runs on threads. Assign to `respond` to make it misbehave."""

    request_queue_size = 512

    def __init__(
        self, folder: str | os.PathLike[str], delay: float = 0, rate: float = 1e99, port: int = 0
    ) -> None:
        super().__init__(("127.0.0.1", port), Request)
        self.folder = Path(folder).resolve()
        self.delay = delay  # seconds, for each request
        self.rate = rate  # bytes a second, for each connection
        self.respond: Callable[[Request], None] = Request.send_file
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.totals = {"requests": 0, "bytes": 0}
        self._lock = threading.Lock()

    def count(self, **amounts: int) -> None:
        with self._lock:
            for name, amount in amounts.items():
                self.totals[name] += amount

    def __enter__(self) -> Server:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def totals(url: str) -> dict[str, int]:
    """The requests that a server has had, and the bytes of files that it has sent."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url + TOTALS_PATH) as answer:
        return dict(json.load(answer))


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a folder on loopback, slowly.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay-ms", type=float, default=30, help="added to every request")
    parser.add_argument("--mb-per-second", type=float, default=50, help="of each connection")
    parser.add_argument("--fail", type=float, default=0, help="the share of requests that get 503")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is no folder")
    server = Server(
        options.folder, options.delay_ms / 1e3, options.mb_per_second * 1e6, options.port
    )
    server.respond = lambda request: (
        request.answer(503) if random.random() < options.fail else request.send_file()
    )
    print(server.url, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
