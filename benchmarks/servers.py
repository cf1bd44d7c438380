"""The slow server, in a process of its own, with answers of a benchmark's choice."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import re
import urllib.parse
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import harness  # noqa: F401, which puts slow_server on the path
from slow_server import Request, Server

BUCKET = "gs://bucket"
_OBJECT = re.compile(r"(/download)?/storage/v1/b/bucket/o/?(.*)")

os.environ.update(no_proxy="127.0.0.1", GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false")


def bucket_options(url: str) -> dict[str, Any]:
    """The `storage_options` with which gcsfs finds BUCKET at a server."""
    return {"endpoint_url": url, "token": "anon", "project": "benchmark"}


def _described(path: Path, root: Path) -> dict[str, str]:
    info = path.stat()
    facts = {"name": path.relative_to(root), "size": info.st_size, "generation": info.st_mtime_ns}
    return {"kind": "storage#object", **{name: str(fact) for name, fact in facts.items()}}


def send(request: Request, share: float = 1) -> None:
    """As a web server would; or as Google Cloud Storage would, to what gcsfs asks when it reads."""
    root, asked = request.server.folder, _OBJECT.fullmatch(request.name)
    if not asked:
        return request.send_file(share=share)
    query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(request.path).query))
    found = _described(root / asked[2], root) if (root / asked[2]).is_file() else {}
    if asked[2] and (not found or query.get("generation") not in (None, found["generation"])):
        return request.answer(404)
    if asked[1]:
        return request.send_file(asked[2], share=share)
    inside = sorted(root.glob(query.get("prefix", "") + "*"))
    listing = {
        "items": [_described(path, root) for path in inside if path.is_file()],
        "prefixes": [f"{path.relative_to(root)}/" for path in inside if path.is_dir()],
    }
    body = json.dumps(found or listing)
    return request.answer(200, {"Content-Type": "application/json"}, body.encode())


def _serve(connection: Connection, respond: Callable[[Request], None], *arguments: Any) -> None:
    with Server(*arguments) as server:
        server.respond = respond
        connection.send(server.url)
        connection.poll(None)


@contextlib.contextmanager
def serving(
    folder: Path,
    delay_ms: float = 30,
    mb_per_second: float = 50,
    respond: Callable[[Request], None] = send,
) -> Iterator[str]:
    """Yields its URL. `respond` must pickle."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    arguments = theirs, respond, folder, delay_ms / 1e3, mb_per_second * 1e6
    process = context.Process(target=_serve, args=arguments, daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.terminate()
