"""Which sample a name in a list of labels stands for."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}\Z")
_EXTENSIONS = re.compile(r"(?:\.[a-z][a-z0-9]{1,4})+\Z")
# A spreadsheet makes 000123 into 123, and pandas can make that 123.0.
_PADDING = re.compile(r"(?<![^/])0+(?=\d+(?:\.|\Z))|(?<=\d)\.0\Z")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _caseless(name: str) -> str:
    return _plain(name).lower()


def _unpadded(name: str) -> str:
    return _PADDING.sub("", _caseless(name))


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name)


def fingerprint(name: str) -> str:
    """What every spelling of one sample's name has in common. Other samples may have it too."""
    last = _caseless(name).rpartition("/")[2]
    return _EXTENSIONS.sub("", last).removesuffix(".0").lstrip("0") or last[:1]


def _tails(path: str) -> Iterator[str]:
    while path := path.partition("/")[2]:
        yield path


def _meet(keys: dict[str, str], names: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The keys and names whose spellings are equal, or else differ only in leading folders."""
    keys_of: dict[str, list[str]] = {}
    for key, spelling in keys.items():
        keys_of.setdefault(spelling, []).append(key)
    equal = [(key, name) for name, spelling in names.items() for key in keys_of.get(spelling, ())]
    yield from equal
    for key, name in equal:
        keys.pop(key, None)
        names.pop(name, None)

    names_of: dict[str, list[str]] = {}
    for name, spelling in names.items():
        names_of.setdefault(spelling, []).append(name)
        longest = next(filter(keys_of.__contains__, _tails(spelling)), "")
        yield from ((key, name) for key in keys_of.get(longest, ()) if key in keys)
    for key, spelling in keys.items():
        longest = next(filter(names_of.__contains__, _tails(spelling)), "")
        yield from ((key, name) for name in names_of.get(longest, ()))


def pair_names(names: Sequence[str], keys: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields (key, name) for each name that stands for a sample, closest spellings first.

    A key or a name that has found a partner is not offered a looser one.
    """
    all_keys, all_names = set(keys), set(names)
    yield from ((key, key) for key in keys if key in all_names)
    key_prints = {key: fingerprint(key) for key in keys if key not in all_names}
    name_prints = {name: fingerprint(name) for name in names if name not in all_keys}
    shared = set(key_prints.values()) & set(name_prints.values())
    free_keys = [key for key, mark in key_prints.items() if mark in shared]
    free_names = [name for name, mark in name_prints.items() if mark in shared]

    # One side may lack the extension, but a.png is not a.jpg.
    cuts: list[tuple[Callable[[str], str], Callable[[str], str]]]
    cuts = [(str, str), (_stem, str), (str, _stem)]
    owners: dict[str, str] = {}
    for fold, (cut_key, cut_name) in itertools.product((_plain, _caseless, _unpadded), cuts):
        if not free_keys or not free_names:
            return
        for key, name in _meet(
            {key: fold(cut_key(key)) for key in free_keys},
            {name: fold(cut_name(name)) for name in free_names},
        ):
            if owners.setdefault(name, key) != key:
                raise ValueError(
                    f"{name!r} could be the sample {owners[name]!r} or {key!r}; "
                    "give each name with its folder and extension"
                )
            yield key, name
        taken = set(owners.values())
        free_keys = [key for key in free_keys if key not in taken]
        free_names = [name for name in free_names if name not in owners]
