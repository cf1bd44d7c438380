"""Images that belong to other images of a folder, as masks do: in a sister folder, or by name."""

from __future__ import annotations

import contextlib
import os
import re
from array import array
from collections.abc import Collection, Sequence

from minimal_dataset._data.labels.folders import IMAGES
from minimal_dataset._data.labels.names import is_image_name
from minimal_dataset._data.metadata.columns import column_of
from minimal_dataset._data.outputs import Output, scan
from minimal_dataset._data.table import Column, Table
from minimal_dataset._errors import StorageError

_ENDING = re.compile(r"[-_.].*")


def _stems(keys: Sequence[str]) -> list[str]:
    return [os.path.splitext(key)[0] for key in keys]


def _trimmed(stems: list[str]) -> list[str]:
    """Without an ending that all have, such as _mask."""
    common = os.path.commonprefix([os.path.basename(stem)[::-1] for stem in stems])[::-1]  # noqa: RUF071
    ending = _ENDING.search(common)
    return [stem.removesuffix(ending[0]) for stem in stems] if ending else stems


def _column(
    name: str, stems: list[str], theirs: list[str], paths: list[str], source: str
) -> Column:
    """The path of each image's companion, among those that have the stems `theirs`."""
    for ours, others in (
        (stems, theirs),
        (stems, _trimmed(theirs)),
        (_trimmed(stems), _trimmed(theirs)),
    ):
        path_of = dict(zip(others, paths, strict=True))
        if any(found := list(map(path_of.get, ours))):
            break
    else:
        raise ValueError(
            f'{source}: no file of "{name}" is named like an image, such as {stems[:1]}'
        )
    if len(path_of) < len(others):
        twin = next(path for stem, path in zip(others, paths, strict=True) if path_of[stem] != path)
        raise ValueError(f'{source}: "{name}" has {twin}, and another of that name; remove one')
    column = column_of(name, lambda: [found])
    return column._replace(
        field=column.field._replace(is_image=True, reason=f'it has no file in "{name}"')
    )


def _main_folder(table: Table, folders: list[str], names: Collection[str]) -> str:
    others = [name for name in folders if name not in names]
    likely = [name for name in others if IMAGES.fullmatch(name)] or others
    if "image" not in names or "image" in folders:
        return "image" if "image" in names else next(name for name in names if name in folders)
    if len(likely) != 1:
        raise ValueError(
            f"{table.name}: its images could be in any of {', '.join(likely or folders)}; name "
            'their folder in fields=, in place of "image"'
        )
    return likely[0]


def _sister(table: Table, name: str) -> Table | None:
    """Beside its folder; or beside that one's, as masks/train is for images/train."""
    if "/" in name or name.startswith(".") or len(table.sources) != 1:
        return None
    parent, own = os.path.split(table.name)
    for url in (f"{parent}/{name}", f"{os.path.dirname(parent)}/{name}/{own}"):
        with contextlib.suppress(StorageError, ValueError):
            return table.reopened(urls=[url], format="folder", has_sidecars=False)
    return None


def with_companions(table: Table, names: Sequence[str]) -> Table:
    """With a field for each of the names that is a folder in it or beside it, or that images' names
    end with. Those images are then no samples."""
    keys: list[str] = scan(table, Output("__key__"), table.length)
    folders = table.folder_label.classes if table.folder_label else []
    inner = [name for name in names if name in folders]
    main = _main_folder(table, folders, names) if inner else None
    prefix = "" if main is None else f"{main}/"
    found: dict[str, tuple[list[str], list[str]]] = {}  # stems, and paths
    root, own = table.name, ""
    for name in (name for name in names if name not in table.fields and name != main):
        if name in inner:
            paths = [key for key in keys if key.startswith(f"{name}/")]
            found[name] = _stems([path.partition("/")[2] for path in paths]), paths
        elif is_image_name(f".{name}") and all(key.lower().endswith(f".{name}") for key in keys):
            table.aliases[name] = "image"  # as in a tar
        elif is_image_name(name):
            paths = [key for key in keys if key.endswith((f".{name}", f"_{name}", f"-{name}"))]
            found |= (
                {name: ([path[len(prefix) : -len(name) - 1] for path in paths], paths)}
                if paths
                else {}
            )
        elif sister := _sister(table, name):
            theirs = scan(sister, Output("__key__"), sister.length)
            found[name] = _stems(theirs), [f"{sister.name}/{key}" for key in theirs]
            shared = os.path.commonprefix([f"{root}/", f"{sister.name}/"])  # noqa: RUF071
            root, own = shared.rpartition("/")[0], f"{table.name}/"
    if not (found or main):
        return table
    taken = {path for _, paths in found.values() for path in paths}
    rows = array(
        "q", (i for i, key in enumerate(keys) if key.startswith(prefix) and key not in taken)
    )
    stems = _stems([keys[row].removeprefix(prefix) for row in rows])
    columns = [
        _column(
            name,
            stems,
            theirs,
            [path if path.startswith(root) else own + path for path in paths],
            table.name,
        )
        for name, (theirs, paths) in found.items()
    ]
    joined = table.join(rows, columns)
    joined.image_root = root
    if main is not None:
        joined.aliases[main] = "image"
        del joined.fields["label"]
    return joined
