"""The core's storage driver: every scheme that it has no backend for goes through fsspec."""

from __future__ import annotations

import errno
import functools
import importlib
import itertools
import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import unquote

from minimal_dataset import _core
from minimal_dataset._errors import StorageError
from minimal_dataset._remote import filesystem
from minimal_dataset._remote.connections import Connections, SetUpError, is_refusal

OWN_SCHEMES = ("", "file", "http", "https", "s3", "hf")
_LISTING_PATIENCE = 20  # timeouts, since drivers give a whole folder at once
_FINAL = (
    errno.ENOTDIR,
    errno.EISDIR,
    errno.ENOTSUP,
    errno.ENOSPC,
    errno.EROFS,
    errno.EDQUOT,
    errno.EKEYREJECTED,
)
_ROOT = re.compile(r"[^/]*//[^/]*")
_PASSWORD = re.compile(r"(?<=//)([^/:]*):([^/]*)@(?=[^/@]*$)")
_QUERY = re.compile(r"(?<=\S)\?\S*=\S*")
_CHAINED = re.compile(r"::[\w+.-]+://")
_LOOSE_SECRET = re.compile(r"^[^/]*//[^/@]*:(?!\d*/)[^/@]*/[^/]*@|\?\w+=")
# Options that are no secret; and those that do not say which files a URL stands for.
_PLAIN = ("host", "port", "username", "endpoint_url", "project", "account_name", "target_protocol")
_NO_PLACE = re.compile("key|secret|token|pass|cred|auth|anon|agent|session|timeout|cache|block")


def driver_class(scheme: str) -> Any:
    fsspec = importlib.import_module("fsspec")
    try:
        kind = fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        missing = getattr(error.__cause__ or error, "name", None)
        advice = f"; pip install {missing.partition('.')[0]}" if missing else ""
        raise ImportError(f"{scheme}:// needs its fsspec driver: {error}{advice}") from error
    except ValueError:
        raise ValueError(
            f"{scheme}:// is no scheme that we or fsspec know; check it, or install its driver"
        ) from None
    if kind.__module__ == "fsspec.implementations.sftp":
        return importlib.import_module("minimal_dataset._remote.sftp").FileSystem
    return kind


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from () if key in _PLAIN else _texts(inner)
    elif isinstance(value, list | tuple):
        yield from itertools.chain.from_iterable(map(_texts, value))
    elif isinstance(value, bytes):
        yield repr(value)[2:-1]
    elif isinstance(value, str):
        yield value
        yield from (part.partition("=")[2] for part in value.split(";"))  # a connection string


def _code(error: BaseException) -> int:
    """An errno where trying again is no use; else 0."""
    if isinstance(error, FileNotFoundError):
        return errno.ENOENT
    if is_refusal(error):
        return errno.EACCES
    if isinstance(error, SetUpError | NotImplementedError | ImportError):
        return errno.EINVAL
    return error.errno if isinstance(error, OSError) and error.errno in _FINAL else 0


class Driver:
    """Serves the core for as long as this lives. `options` are each scheme's."""

    _numbers = itertools.count(1)
    _alive: ClassVar[weakref.WeakValueDictionary[int, Driver]] = weakref.WeakValueDictionary()

    def __init__(self, options: Mapping[str, Any], logins: dict[str, str]) -> None:
        self.number = next(self._numbers)
        self.logins = logins  # each root that has a password, by how the core names it
        self._options = options
        self._connections: dict[tuple[int, str], Connections] = {}
        self._alive[self.number] = self

    def expect(self, root: str) -> None:
        """So that a missing driver is an error at once, and a password is not lost."""
        driver_class(root.partition("://")[0])
        shown = _PASSWORD.sub(r"\1@", root)
        if shown != root and self.logins.setdefault(shown, root) != root:
            raise ValueError(f"{shown}: two URLs differ only between : and @; open each on its own")

    def _settings(self, root: str) -> tuple[Any, dict[str, Any]]:
        scheme = root.partition("://")[0]
        kind = driver_class(scheme)
        found = kind._get_kwargs_from_urls(f"{self.logins.get(root, root)}/")
        found |= {name: unquote(found[name]) for name in ("username", "password") if name in found}
        return kind, {**found, **self._options.get(scheme, {})}

    def _connections_to(self, root: str) -> Connections:
        if (key := (os.getpid(), root)) not in self._connections:
            made = Connections(*self._settings(root), self._options.get("max_connections"))
            self._connections.setdefault(key, made)
        return self._connections[key]

    def _explained(self, error: Exception) -> StorageError:
        """With no secret, since a driver may quote its options or a signed address."""
        cause = error.__cause__ if isinstance(error, SetUpError) else error
        code, text = _code(error), f"{type(cause).__name__}: {cause}".removesuffix(": ")
        if isinstance(error, OSError) and error.strerror and code:
            text = error.strerror
        logins = [found[2] for found in map(_PASSWORD.search, self.logins.values()) if found]
        secrets = {*_texts(self._options), *logins, *map(unquote, logins)} - {"", "anon"}
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        text = _QUERY.sub("", " ".join(text.split()))
        advice = {
            errno.ENOENT: "nothing is there: check the name",
            errno.EACCES: f"{text}; check the driver's credentials in storage_options",
            errno.EINVAL: f"{text}; check the driver's storage_options",
        }
        return StorageError(code, advice.get(code, text))

    def _serve(
        self,
        action: str,
        url: str,
        offset: int,
        size: int,
        is_whole: bool,
        version: int,
        descriptor: int,
    ) -> Any:
        root = _ROOT.findall(url)[0]
        connections = self._connections_to(root)
        # Drivers would cut a name at "?" or "#".
        path = connections.kind._strip_protocol(f"{root}/x")[:-1] + url[len(root) + 1 :]
        path = path.rstrip("/") or path
        options = connections.options
        place = repr(
            [(name, options[name]) for name in sorted(options) if not _NO_PLACE.search(name)]
        )
        timeout = self._options.get("timeout", 30)
        function: Callable[..., Any]
        if action == "stat":
            function = functools.partial(filesystem.stat, place=place)
        elif action == "list":
            function = functools.partial(filesystem.names, place=place)
            timeout *= _LISTING_PATIENCE
        elif action == "read":
            span = filesystem.Span(offset, size, is_whole)
            function = functools.partial(filesystem.read, span=span, version=version, place=place)
        elif action == "remove":
            function = functools.partial(filesystem.remove, is_folder=url.endswith("/"))
        else:  # with a descriptor of its own, since it may outlast the core's
            own = os.dup(descriptor)
            function = functools.partial(filesystem.put, descriptor=own)
            weakref.finalize(function, os.close, own).atexit = False
        return connections.call(lambda system: function(system, path), size, timeout)

    @classmethod
    def serve(cls, number: int, action: str, url: bytes, *details: Any) -> Any:
        """md_driver_fn."""
        driver = cls._alive[number]
        try:
            return driver._serve(action, os.fsdecode(url), *details)
        except MemoryError:
            raise
        except Exception as error:
            raise driver._explained(error) from None


def check_url(url: str) -> None:
    """Refuses the forms whose secrets we could not keep out of messages."""
    scheme = re.split("[:/]", url)[0]
    if _CHAINED.search(url):
        raise ValueError(f"{scheme}: URLs cannot be chained with ::; name the innermost file")
    if _LOOSE_SECRET.search(url):
        raise ValueError(
            f"{scheme}://: this URL has a query, or a / in its password; give those in "
            "storage_options"
        )


def roots(urls: Iterable[str]) -> set[str]:
    """The scheme and host of each URL that takes a driver."""
    found = {match[0] for match in map(_ROOT.match, urls) if match and "://" in match[0]}
    return {root for root in found if root.partition("://")[0].lower() not in OWN_SCHEMES}


_core.set_driver(Driver.serve)
