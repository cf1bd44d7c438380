"""What folders say: whether they are classes, and whether a name's are those of a dataset."""

from __future__ import annotations

import enum
import os
import re
from collections.abc import Sequence

from minimal_dataset._core import File
from minimal_dataset._data.labels.splits import splits_in
from minimal_dataset._data.outputs import Output, outputs_of
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table

# Names for the folders of a sample's parts.
IMAGES = re.compile(r"(\w+_|jpeg)?(images?|imgs?|photos?|inputs?|source|rgb)", re.IGNORECASE)
ANNOTATIONS = re.compile(
    r"(\w+_)?(masks?|labels?|annotations?|gt|ground[-_ ]?truths?|manual|targets?|depths?)"
    r"|seg\w*|conditioning\w*",
    re.IGNORECASE,
)
_PORTION = re.compile(r"(.*[\W_])?(images?|part|shard|batch|chunk)[\W_]?\d+", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/~]|\.\./|[A-Za-z][A-Za-z0-9]*:/")
_SHARD_NAME = re.compile(r"[^\W\d]+(?<!_)")


class Fit(enum.IntEnum):
    NONE = 0
    MOVED = 1  # a path from elsewhere that ends as the dataset's does, and may be where it once lay
    SURE = 2


def roots_of(file: File, is_folder: bool) -> tuple[str, ...]:
    """The folders that its keys may be said to lie in: for a container, once it is unpacked."""
    if is_folder:
        return (file.url, os.path.realpath(file.url))
    parent, name = os.path.split(file.url)
    own = ("", name.partition(".")[0], *_SHARD_NAME.findall(name)[:1])  # train, for train-000.tar
    return tuple(os.path.join(parent, folder, file.wrapper or "") for folder in own)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..")]


def _split_of(parts: Sequence[str]) -> set[str]:
    """What the innermost folder that names one says."""
    return next((set(found) for part in reversed(parts) if (found := splits_in(part))), set())


def _shared(first: list[str], second: list[str]) -> int:
    """How many folders both begin with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a.lower() != b.lower()), min(len(first), len(second)))


def _own_split(roots: Sequence[str], base: str) -> tuple[set[str], str, str]:
    """The split that a dataset's last folders name, unless `base` lies in them too; and the paths
    above and below the folder that does."""
    for parts in map(_parts, roots):
        for at in reversed(range(max(_shared(parts, _parts(base)), len(parts) - 2), len(parts))):
            if splits := splits_in(parts[at]):
                return set(splits), "/" + "/".join(parts[:at]), "/".join(parts[at + 1 :])
    return set(), "", ""


def is_other_split(word: str, roots: Sequence[str], base: str) -> bool:
    """Whether both it and the dataset's folders name a split, and not the same."""
    theirs, ours = splits_in(word), _own_split(roots, base)[0]
    return bool(theirs and ours) and not any(a in b or b in a for a in theirs for b in ours)


def has_twin(word: str, key: str, roots: Sequence[str], base: str) -> bool:
    """Whether that other split may have a sample of the same name. Only folders can show that it
    has none, as where some training images were moved to a validation folder."""
    _, above, below = _own_split(roots, base)
    return not os.path.isdir(roots[-1]) or any(
        os.path.exists(os.path.join(above, folder, below, key))
        for folder in os.listdir(above)
        if splits_in(folder).keys() & splits_in(word).keys()
    )


def fit(prefix: str, name: str, roots: Sequence[str], base: str | None) -> Fit:
    """`prefix` is what `name` has before a sample's key, and `base` is the label file's folder."""
    parts, is_absolute = _parts(prefix), bool(_ABSOLUTE.match(prefix))
    there = os.path.realpath(os.path.join(base or "", prefix))
    if (base or is_absolute) and there in map(os.path.realpath, roots):
        return Fit.SURE
    agreeing, root = max((_shared(parts[::-1], root[::-1]), root) for root in map(_parts, roots))
    if agreeing == len(parts):
        if base is None or not os.path.exists(os.path.join(base, name)):
            return Fit.SURE
        # It is a file beside the label file too: a copy, unless that lies in another split.
        shared = _shared(_parts(there), root)
        theirs, ours = _split_of(_parts(there)[shared:]), _split_of(root[shared:])
        return Fit.NONE if theirs and ours and theirs != ours else Fit.SURE
    if not is_absolute or agreeing == 0:
        return Fit.NONE
    if _split_of(parts[-agreeing:]):
        return Fit.MOVED
    is_another = os.path.isdir(there) or _split_of(parts) not in (set(), _split_of(root))
    return Fit.NONE if is_another else Fit.MOVED


def has_one_class(table: Table) -> bool:
    """Of the folders that hold images. Such as images_001 and images_002 count as one."""
    if not table.folder_label or not table.length or len(table.files) > 1:
        return False
    if all(map(_PORTION.fullmatch, table.folder_label.classes)):
        return True
    labels = Reader(table, [Output.as_stored("label")], table.length).handle
    first, last = (outputs_of(labels.scan(row, 1)) for row in (0, table.length - 1))
    return first == last


def doubt_about_folders(table: Table) -> str | None:
    """Why the folders' names may be no labels, and what to do."""
    folders = table.folder_label.classes if table.folder_label else []
    others = list(filter(ANNOTATIONS.fullmatch, folders))
    images = [
        name
        for name in folders
        if name not in others and (IMAGES.fullmatch(name) or f"{name}_masks" in others)
    ]
    if table.tables and has_one_class(table):
        unpack = "" if table.format == "folder" else "unpack that, and "
        return (
            f"its images lie in one folder, or in numbered parts, and so have no classes, and "
            f"{table.tables[0]} lies beside them; {unpack}pass it as labels= or metadata="
        )
    if len(images) == 1 and others and len(folders) <= 2 + len(others):
        return (
            f"{images[0]} and {others[0]} look like a sample's parts, and not like classes; pass "
            f'fields=["image", "{others[0]}"], or open {images[0]} alone'
        )
    return None
