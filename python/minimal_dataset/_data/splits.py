"""Telling from names that data belongs to the training, the validation or the test set."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from minimal_dataset._data import sources
from minimal_dataset._data.outputs import Kind, Output
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT = re.compile(r"(trainval|train|val|test|dev|eval)(ing|id|idation|uation)?(set|data|images)?")
_PROBES = 256


def splits_in(name: str) -> dict[str, str]:
    """Each split that it names, with its spelling there: val for Validation2017."""
    return {found[1]: w for w in _WORD.findall(name) if (found := _SPLIT.fullmatch(w.lower()))}


def _several(names: Iterable[str]) -> dict[str, str]:
    """A name from each split, by the split's spelling, if there are several.

    They must differ in nothing but that word and numbers, unless every name has such a word: a
    bullet_train and a test_tube among other classes are no splits.
    """
    found = {name: splits_in(name) for name in names}
    common = set.intersection(*map(set, found.values())) if found else set()
    examples: dict[str, tuple[str, str]] = {}
    alike: dict[tuple[str, ...], set[str]] = {}
    for name, splits in found.items():
        if split := next((split for split in splits if split not in common), None):
            examples.setdefault(split, (splits[split], name))
            rest = tuple(word.lower() for word in _WORD.findall(name) if not splits_in(word))
            alike.setdefault(rest, set()).add(split)
    are_all_named = all(splits.keys() - common for splits in found.values())
    are_several = len(examples) > 1 and (are_all_named or max(map(len, alike.values())) > 1)
    return dict(examples.values()) if are_several else {}


def _refuse(folder: str, names: Iterable[str], is_archive: bool = False) -> None:
    if not (found := _several(names)):
        return
    word, name = min(found.items(), key=lambda pair: "train" not in pair[0].lower())
    above, _, below = name.partition(word)
    above, _, start = above.rpartition("/")
    end, slash, _ = below.partition("/")
    choice = os.path.join(folder, above, f"{start}{word}{end if slash else '*'}")
    raise ValueError(
        f"{folder}: it holds several splits ({', '.join(sorted(found))}); "
        + ("unpack it, and open one" if is_archive else f'open one, such as "{choice}"')
        + ". To read them together, name them in a list or with a pattern"
    )


def _folders_of_samples(table: Table) -> set[str]:
    keys = Reader(table, [Output(Kind.INDEX)], table.length)
    rows = {(table.length - 1) * probe // _PROBES for probe in range(_PROBES + 1)}
    return {os.path.dirname(keys.name(row)[0]) for row in rows if row >= 0}


def check(table: Table, source: sources.Source, classes: Sequence[str] | None = None) -> None:
    """Refuses one folder or archive that holds several, as shards or as folders of images."""
    if not sources.is_one_name(source):
        return
    urls = [file.url for file in table.files]
    folder = os.path.commonprefix(urls).rpartition("/")[0]  # noqa: RUF071, as these may be URLs
    _refuse(folder, (url[len(folder) + 1 :] for url in urls))
    label = table.folder_label
    if not label or os.path.exists(os.path.join(urls[0], "_MANIFEST")):
        return
    if not set(classes or ()) >= set(label.classes):  # which would say that they are classes
        for names in (label.classes, sorted(_folders_of_samples(table))):
            _refuse(urls[0], names, is_archive=table.format != "folder")
