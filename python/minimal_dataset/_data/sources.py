"""From a user's `source` to a list of files and folders: brace ranges and globs."""

from __future__ import annotations

import errno
import glob
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote, urlsplit

from minimal_dataset import _core
from minimal_dataset._errors import MissingFileError
from minimal_dataset._progress import Progress
from minimal_dataset._remote.options import Access

Path: TypeAlias = str | bytes | os.PathLike[str]
Source: TypeAlias = Path | Iterable[Path]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")
_WILDCARD = re.compile(r"[*?[]")
_SECRETS = re.compile(r"(?<=://)[^/]*@|[?#].*")
_MOST_NAMES = 10_000_000


class Found(NamedTuple):
    urls: list[str]
    version: int = 0  # md_open_options.listed


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def locate(name: str) -> str:
    """A local path for `file://` and `~`; anything else as it is."""
    return unquote(urlsplit(name).path) if name.startswith("file://") else os.path.expanduser(name)


def without_secrets(name: str) -> str:
    """Without a URL's password and query."""
    return _SECRETS.sub("", name) if is_url(name) else name


def absolute(name: Path) -> str:
    """A URL stays as it is."""
    url = locate(os.fsdecode(name))
    return url if is_url(url) else os.path.abspath(url)


def folder_url(name: Path) -> str:
    url = absolute(name)
    if url != without_secrets(url):
        raise ValueError("image_root cannot hold a password or a query; use storage_options")
    return url


def is_one_name(source: Source) -> bool:
    """And not a list or a pattern."""
    if not isinstance(source, str | bytes | os.PathLike):
        return False
    name = os.fsdecode(source)
    return os.path.lexists(name) or not (_WILDCARD.search(name) or _BRACES.search(name))


def _choices(braces: re.Match[str]) -> tuple[Sequence[str] | range, int]:
    """And the width that numbers are padded to."""
    first, last, listed = braces.groups()
    if listed is not None:
        return listed.split(","), 0
    is_padded = any(len(end) > 1 and end[0] == "0" for end in (first, last))
    step = 1 if int(first) <= int(last) else -1
    numbers = range(int(first), int(last) + step, step)[: _MOST_NAMES + 1]
    return numbers, max(len(first), len(last)) if is_padded else 0


def _fill_braces(pattern: str) -> Iterator[str]:
    braces = _BRACES.search(pattern)
    if not braces:
        yield pattern
        return
    choices, width = _choices(braces)
    for choice in choices:
        filled = str(choice).zfill(width)
        yield from _fill_braces(pattern[: braces.start()] + filled + pattern[braces.end() :])


def expand_braces(pattern: str) -> Iterator[str]:
    """As a shell does `{000..127}` and `{train,val}`."""
    if math.prod(len(_choices(each)[0]) for each in _BRACES.finditer(pattern)) > _MOST_NAMES:
        raise ValueError(f"{without_secrets(pattern)}: it names over {_MOST_NAMES:,} files")
    return _fill_braces(pattern)


def _match(pattern: str) -> list[str]:
    if not _WILDCARD.search(pattern) or os.path.lexists(pattern):
        return [pattern]
    matches = sorted(glob.glob(pattern, recursive=True))
    if pattern.endswith("**"):  # which names each folder as well as what is in it
        matches = [match for match in matches if not os.path.isdir(match)]
    if not matches:
        raise MissingFileError(errno.ENOENT, f"{pattern}: no file matches; check the pattern")
    return matches


def _match_url(pattern: str, access: Access) -> Found:
    scheme, _, rest = pattern.partition("://")
    pattern = f"{scheme.lower()}://{rest}"
    path = re.split("[?#]", rest)[0].partition("/")[2]
    if pattern.startswith(("http://", "https://")) and "*" in path:
        raise ValueError(
            "a web server cannot be listed, so * means nothing in its URLs; name the files with a "
            'list, or with a range such as "train-{0000..0127}.tar"'
        )
    if pattern.startswith(("http://", "https://")) or not _WILDCARD.search(rest.partition("/")[2]):
        return Found([pattern])
    with Progress() as progress:
        matches, version = _core.glob(os.fsencode(pattern), access.for_core([pattern]), progress)
    return Found(list(map(os.fsdecode, matches)), version)


def _joined(parts: Iterable[Found]) -> Found:
    urls, versions = [], []
    for part in parts:
        urls += part.urls
        versions.append(part.version)
    return Found(urls, sum(versions) % (1 << 64) if all(versions) else 0)


def _expand(name: str, access: Access) -> Found:
    name = locate(name)
    if is_url(name):
        return _joined(_match_url(pattern, access) for pattern in expand_braces(name))
    if not name:
        raise ValueError("the source is an empty string; name a file or a folder")
    patterns = [name] if os.path.lexists(name) else expand_braces(name)
    # Absolute, so that a change of directory does no harm; not normalised, which links forbid.
    return Found(
        [
            match if os.path.isabs(match) else os.path.join(os.getcwd(), match.removeprefix("./"))
            for pattern in patterns
            for match in _match(pattern)
        ]
    )


def expand(source: Source, access: Access | None = None) -> Found:
    """A name that exists is taken as it is, whatever characters it holds."""
    is_one = isinstance(source, str | bytes | os.PathLike) or not isinstance(source, Iterable)
    names: list[Any] = [source] if is_one else list(source)  # type: ignore[arg-type]
    if isinstance(source, set | frozenset):  # whose order would differ between ranks
        names.sort(key=str)
    access = access or Access(None)
    for name in names:
        if not isinstance(name, str | bytes | os.PathLike):
            raise TypeError(
                f"a source is a path, a URL or a list of them, not {type(name).__name__}"
            )
    return _joined(_expand(os.fsdecode(name), access) for name in names)
