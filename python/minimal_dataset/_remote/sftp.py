"""fsspec's sftp driver, made to check the server's key and to close a login that fails."""

from __future__ import annotations

import contextlib
import errno
import importlib
import os
from typing import Any

paramiko = importlib.import_module("paramiko")
_Driver: Any = importlib.import_module("fsspec.implementations.sftp").SFTPFileSystem
_KNOWN_HOSTS = ("/etc/ssh/ssh_known_hosts", "~/.ssh/known_hosts")


def _load_known_hosts(keys: Any) -> None:
    """paramiko's own reader fails at a line such as @cert-authority, which ssh allows."""
    lines = []
    for path in map(os.path.expanduser, _KNOWN_HOSTS):
        with contextlib.suppress(FileNotFoundError), open(path, errors="replace") as file:
            lines += [fields for fields in map(str.split, file) if len(fields) >= 3]
    revoked = {field for fields in lines if fields[0] == "@revoked" for field in fields[3:4]}
    for names, kind, key, *_ in lines:
        if key not in revoked:
            with contextlib.suppress(Exception):
                entry = paramiko.hostkeys.HostKeyEntry.from_line(f"{names} {kind} {key}")
                for name in entry.hostnames:
                    keys.add(name, kind, entry.key)


class _RefuseUnknown:
    def missing_host_key(self, *_: Any) -> None:
        raise OSError(
            errno.EKEYREJECTED,
            "the server's host key is not in ~/.ssh/known_hosts; log in once with ssh to add it",
        )


class _File(paramiko.SFTPFile):  # type: ignore[name-defined, misc]
    def _prefetch_thread(self, *arguments: Any) -> None:
        """It would print a traceback for a closed connection, which the reader raises anyway."""
        with contextlib.suppress(EOFError, OSError, paramiko.SSHException):
            super()._prefetch_thread(*arguments)


class FileSystem(_Driver):  # type: ignore[misc]
    def __init__(self, host: str, **options: Any) -> None:
        self._has_policy = options.get("host_key_policy") is not None
        super().__init__(host, **options)

    def _connect(self) -> None:
        self.client = paramiko.SSHClient()
        _load_known_hosts(self.client.get_host_keys())
        policy = getattr(self, "host_key_policy", None) if self._has_policy else _RefuseUnknown()
        self.client.set_missing_host_key_policy(policy)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.client.close)
            try:
                self.client.connect(self.host, **self.ssh_kwargs)
            except paramiko.BadHostKeyException:
                raise OSError(
                    errno.EKEYREJECTED,
                    "the server's host key differs from that in known_hosts; ssh will say more",
                ) from None
            self.ftp = self.client.open_sftp()
            on_failure.pop_all()

    def _open(self, *arguments: Any, **options: Any) -> Any:
        file = super()._open(*arguments, **options)
        file.__class__ = _File
        return file
