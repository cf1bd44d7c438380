"""Telling from names that data belongs to the training, the validation or the test set."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from minimal_dataset._data import sources
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT = re.compile(
    r"(trainval|train|val|test|dev|eval|h[eo]ldout|unlabell?ed)"
    r"(ing|id|idation|uation)?(set|data|images)?"
)
_NUMBER = re.compile(r"\d+")
_PROBES = 256
_FEW_NAMES = 8


def splits_in(name: str) -> dict[str, str]:
    """Each split that it names, with its spelling there: val for Validation2017."""
    return {found[1]: w for w in _WORD.findall(name) if (found := _SPLIT.fullmatch(w.lower()))}


def _several(names: Iterable[str]) -> dict[str, list[str]]:
    """The names in each split, by the split's spelling, if there are several.

    Every name has such a word; or two differ in nothing else but numbers; or among a few, two begin
    alike up to it. So a bullet_train and a test_tube among other classes are no splits.
    """
    found = {name: splits_in(name) for name in names}
    common = set.intersection(*map(set, found.values())) if found else set()
    words = {name: _WORD.findall(name) for name in found}
    members: dict[str, tuple[str, list[str]]] = {}
    alike: dict[tuple[str, ...], set[str]] = {}
    before: dict[tuple[str, ...], set[str]] = {}
    for name, splits in found.items():
        if split := next((split for split in splits if split not in common), None):
            members.setdefault(split, (splits[split], []))[1].append(name)
            rest = tuple(word.lower() for word in words[name] if not splits_in(word))
            alike.setdefault(rest, set()).add(split)
            start = words[name][: words[name].index(splits[split])]
            before.setdefault(tuple(start), set()).add(split)
    are_several = len(members) > 1 and (
        all(splits.keys() - common for splits in found.values())
        or max(map(len, alike.values())) > 1
        or any(
            len({tuple(each[: len(start) + 1]) for each in words.values()}) <= _FEW_NAMES
            for start, splits in before.items()
            if len(splits) > 1
        )
    )
    return dict(members.values()) if are_several else {}


def are_several(names: Iterable[str]) -> bool:
    return bool(_several(names))


def _pattern(word: str, names: list[str]) -> str:
    """For one split's names."""
    above, _, below = names[0].partition(word)
    if "/" in below or len(names) == 1:
        return f"{above}{word}{below.partition('/')[0]}"
    start = os.path.commonprefix(names)  # noqa: RUF071, as it is to end inside a name
    return f"{start}*{os.path.splitext(below)[1]}"


def _refuse(folder: str, names: Iterable[str], is_archive: bool = False) -> None:
    if not (found := _several(names)):
        return
    word = min(found, key=lambda word: ("train" not in word.lower(), len(word)))
    choice = os.path.join(folder, _pattern(word, found[word]))
    raise ValueError(
        f"{folder}: it holds several splits ({', '.join(sorted(found))}); "
        + ("unpack it, and open one" if is_archive else f'open one, such as "{choice}"')
        + ". To read them together, name them in a list or with a pattern"
    )


def _folders_of_samples(table: Table, urls: list[str]) -> set[str]:
    keys = Reader(table, [Output("__index__")], table.length)
    probes = _PROBES if len(urls) <= _FEW_NAMES else 1  # each may open a shard
    rows = {(table.length - 1) * probe // probes for probe in range(probes + 1)}
    return {os.path.dirname(keys.name(row)[0]) for row in rows if row >= 0}


def check(table: Table, source: sources.Source, classes: Sequence[str] | None = None) -> None:
    """Refuses one folder or archive that holds several, as shards or as folders of images."""
    if not sources.is_one_name(source) or table.metadata:
        return
    if table.is_packed and os.path.dirname(table.name) == table.sources[0].rstrip("/"):
        return  # one pack, whose many shards have our names
    urls = [file.url for file in table.files]
    folder = os.path.commonprefix(urls).rpartition("/")[0]  # noqa: RUF071, as these may be URLs
    names = [url[len(folder) + 1 :] for url in urls]
    if any(map(splits_in, set(_NUMBER.sub("0", "\0".join(names)).split("\0")))):  # most are alike
        _refuse(folder, names)
    if not table.is_tree or table.is_packed:
        return
    folders = table.folder_label.classes if table.folder_label else []
    if not folders or not set(classes or ()) >= set(folders):  # which would say they are classes
        for names in (folders, sorted(_folders_of_samples(table, urls))):
            _refuse(urls[0], names, is_archive=table.format != "folder")
