"""fsspec's sftp driver, made to check the server's key and to close a login that fails."""

from __future__ import annotations

import contextlib
import errno
import importlib
import re
from typing import Any

from minimal_dataset._remote.known_hosts import KnownHost

paramiko = importlib.import_module("paramiko")
_Driver: Any = importlib.import_module("fsspec.implementations.sftp").SFTPFileSystem


class _HostKeyPolicy:
    """paramiko is given no keys, so it asks this about every server, before it logs in."""

    def __init__(self, known: KnownHost, if_unknown: Any) -> None:
        self._known, self._if_unknown = known, if_unknown

    def transport(self, *arguments: Any, **options: Any) -> Any:
        """One that asks first for the types of key that are known."""
        made = paramiko.Transport(*arguments, **options)
        kinds, security = {kind for kind, _ in self._known.keys}, made.get_security_options()
        security.key_types = sorted(
            security.key_types, key=lambda kind: re.sub("^rsa-.*", "ssh-rsa", kind) not in kinds
        )
        return made

    def missing_host_key(self, client: Any, name: str, key: Any) -> None:
        shown = key.get_name(), key.get_base64()
        if shown in self._known.revoked:
            fault = "is revoked in known_hosts"
        elif shown in self._known.keys:
            return
        elif self._known.keys:
            fault = "differs from that in known_hosts; ssh will say more"
        elif self._if_unknown:
            self._if_unknown.missing_host_key(client, name, key)
            return
        else:
            fault = "is not in ~/.ssh/known_hosts; add it with ssh or ssh-keyscan"
        raise OSError(errno.EKEYREJECTED, f"the server's host key {fault}")


class _File(paramiko.SFTPFile):  # type: ignore[name-defined, misc]
    def _prefetch_thread(self, *arguments: Any) -> None:
        """It would print a traceback for a closed connection, which the reader raises anyway."""
        with contextlib.suppress(EOFError, OSError, paramiko.SSHException):
            super()._prefetch_thread(*arguments)


class FileSystem(_Driver):  # type: ignore[misc]
    def __init__(self, host: str, **options: Any) -> None:
        self._has_policy = options.get("host_key_policy") is not None
        super().__init__(host, **options)

    def _log_in(self, policy: _HostKeyPolicy) -> None:
        self.client.set_missing_host_key_policy(policy)
        try:
            self.client.connect(
                self.host, **{"transport_factory": policy.transport} | self.ssh_kwargs
            )
        except paramiko.SSHException as error:
            # It reads a key as each type in turn, so a refused RSA key ends as "Invalid key".
            transport = self.client.get_transport()
            if transport and transport.is_active() and transport.initial_kex_done:
                raise PermissionError(errno.EACCES, f"the login failed ({error})") from None
            raise

    def _connect(self) -> None:
        known = KnownHost(self.host, self.ssh_kwargs.get("port", 22))
        if_unknown = getattr(self, "host_key_policy", None) if self._has_policy else None
        self.client = paramiko.SSHClient()
        try:
            self._log_in(_HostKeyPolicy(known, if_unknown))
            self.ftp = self.client.open_sftp()
        except BaseException:
            self.client.close()
            raise

    def _open(self, *arguments: Any, **options: Any) -> Any:
        file = super()._open(*arguments, **options)
        file.__class__ = _File
        return file
