"""OpenSSH's lists of servers' keys, as sshd(8) describes them. paramiko's own reader keeps one
key of a type for a name, knows no wildcards, and fails at a marker such as @cert-authority."""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import hmac
import os
from collections.abc import Iterator

_FILES = ("/etc/ssh/ssh_known_hosts", "~/.ssh/known_hosts")
_HASHED = "|1|"


def _matches(name: str, patterns: str) -> bool:
    if patterns.startswith(_HASHED):
        with contextlib.suppress(ValueError):
            salt, digest = map(base64.b64decode, patterns.removeprefix(_HASHED).split("|"))
            return hmac.digest(salt, name.encode(), "sha1") == digest
    globs = patterns.lower().replace("[", "[[]").split(",")
    found = [one for one in globs if fnmatch.fnmatchcase(name, one.removeprefix("!"))]
    return bool(found) and not any(one.startswith("!") for one in found)


def _lines() -> Iterator[list[str]]:
    for path in map(os.path.expanduser, _FILES):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            yield from (line.split() for line in file if not line.lstrip().startswith("#"))


class KnownHost:
    """Its keys are pairs of a type and base64."""

    def __init__(self, host: str, port: int) -> None:
        names = (host.lower(), f"[{host.lower()}]:{port}")
        self.keys: set[tuple[str, str]] = set()
        self.revoked: set[tuple[str, str]] = set()
        for line in _lines():
            match line:
                case ["@revoked", _, kind, key, *_]:
                    self.revoked.add((kind, key))
                case [patterns, kind, key, *_] if any(_matches(one, patterns) for one in names):
                    self.keys.add((kind, key))
